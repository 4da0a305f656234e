// recipe: interchange j i
#include "drive.h"

static void kernel(int n, int m, int limit, float **a, float **b)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i][j] += b[MIN(i, limit)][j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float **a = row_table(TYPE(float), n, m);
    kernel(n, m, 2 * p, a, row_table(TYPE(float), n, m));
}
