// recipe: interchange j i
// guarded
#include "drive.h"

static void kernel(int n, int m, double **a, double *y)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            y[i] += a[i][j];
}

static void call(int n, int m, int p)
{
    double **a = row_table(TYPE(double), n + 1, n + m);
    kernel(n, m, a, p % 2 ? a[n / 2] : own_array(TYPE(double), n));
}
