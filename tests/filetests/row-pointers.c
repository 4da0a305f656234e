// recipe: interchange j i; vectorize j
// guarded
#include "drive.h"

static void kernel(int n, int m, double **a, double **b)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i][j] = a[i][j] * 0.5 + b[i][j];
}

static void call(int n, int m, UNUSED int p)
{
    double **a = row_table(TYPE(double), n, m);
    kernel(n, m, a, row_table(TYPE(double), n, m));
}
