// recipe: interchange j i
// guarded
#include "drive.h"

static void kernel(int n, int m, int stride, double *a)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i * stride + j] = a[i * stride + j] * 0.5 + i;
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, row_stride(m), own_array(TYPE(double), (n + 1) * (m + 2)));
}
