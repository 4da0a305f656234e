// recipe: interchange i j
#include "drive.h"

static void kernel(int n, int m, double a[n + 2][m + 2])
{
    if (n % 3)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < m; j++)
                a[i][j] += i;
    else
        note(n);
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(double), (n + 2) * (m + 2)));
}
