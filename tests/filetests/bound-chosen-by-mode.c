// recipe: interchange i j
#include "drive.h"

static void kernel(int n, int m, int mode, int *y)
{
    for (int i = 0; i < (mode == 1 ? n / 2 : n); i++)
        for (int j = 0; j < (mode > 1 ? m : MIN(m, 8)); j++)
            y[i * m + j] += i - j;
}

static void call(int n, int m, int p)
{
    kernel(n, m, p % 3, own_array(TYPE(int), n * m));
}
