// recipe: interchange i j; when n=0..4; unroll i 2; when n=9..20; vectorize j; when m=30..; tile i=4 j=4
#include "drive.h"

static void kernel(unsigned n, int m, float *a, const float *b)
{
    for (long i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            a[i * m + j] += b[j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * m);
    kernel(n, m, a, own_array(TYPE(float), m));
}
