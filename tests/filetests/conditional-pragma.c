// recipe: interchange j i
#include "drive.h"

static void kernel(int n, int m, float *a)
{
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (int j = 0; j < m; j++)
        for (int i = 1; i < n; i++)
            a[i * m + j] += a[(i - 1) * m + j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(float), n * m));
}
