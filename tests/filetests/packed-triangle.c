// recipe: vectorize j
// model: S1: packed[j+k] = packed[j+k] + x[i] * x[j];
#include "drive.h"

static void kernel(int n, float *packed, const float *x)
{
    int k = 0;
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            packed[k++] += x[i] * x[j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *x = own_array(TYPE(float), n);
    kernel(n, own_array(TYPE(float), n * (n + 1) / 2), x);
}
