// recipe: interchange j i; vectorize j
// model: S1: a[i][m-j-1] = a[i][m-j-1] + a[i+n][j];
#include "drive.h"

static void kernel(int n, int m, float *a)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i * m + m - 1 - j] += a[(n + i) * m + j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(float), 2 * n * m));
}
