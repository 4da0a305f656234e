// recipe: vectorize j; split j
#include "drive.h"

static void kernel(int n, float *d)
{
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++)
                d[i * n + j] = MIN(d[i * n + j], d[i * n + k] + d[k * n + j] * 0.125f);
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n * n));
}
