// recipe: interchange k i
// model: ring[k+i-32*floor(k+i,32)]
#include "drive.h"

static void kernel(int n, int m, const float *ring, float *y)
{
    for (int k = 0; k < m; k++)
        for (int i = 0; i < n; i++)
            y[i] += ring[(k + i) & 31];
}

static void call(int n, int m, UNUSED int p)
{
    float *ring = own_array(TYPE(float), 32);
    kernel(n, m, ring, own_array(TYPE(float), n));
}
