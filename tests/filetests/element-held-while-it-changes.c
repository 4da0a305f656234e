// recipe: at S2; vectorize j
// model: a[i][j] * pivot[i]
#include "drive.h"

static void kernel(int n, int m, double *a)
{
    for (int i = 0; i < n; i++) {
        double pivot = a[i * m];
        for (int j = 0; j < m; j++)
            a[i * m + j] = a[i * m + j] * pivot;
    }
}

static void call(int n, int m, int p)
{
    kernel(n, m + 1, own_array(TYPE(double), n * (m + 1) + p));
}
