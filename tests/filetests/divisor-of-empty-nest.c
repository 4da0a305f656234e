// recipe: tile i=4 j=4
#include "drive.h"

static void kernel(int n, int m, int parts, float *a)
{
    for (int i = 0; i < parts; i++)
        for (int j = 0; j < n / parts; j++)
            a[i * m + j] += 1;
}

static void call(int n, int m, int p)
{
    kernel(n, n + m, p % 3, own_array(TYPE(float), 3 * (n + m)));
}
