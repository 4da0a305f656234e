// recipe: vectorize i; unroll j 4
#include "drive.h"

static void kernel(int n, int m, const float *a, const float *x, float *y)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            y[i] += a[i * m + j] * x[j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * m), *x = own_array(TYPE(float), m);
    kernel(n, m, a, x, own_array(TYPE(float), n));
}
