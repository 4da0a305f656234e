// recipe: jam i 3; unroll j 2
#include "drive.h"

static void kernel(int n, int m, double a[n + 2][m + 2])
{
    for (int i = 0; i < n; i++)
        for (int j = 1; j < m; j++)
            a[i][j] += a[i][j - 1] * 0.5;
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(double), (n + 2) * (m + 2)));
}
