// recipe: tile i=4 j=16; pack b before i; vectorize j
#include "drive.h"

#define i_tile )
#define j_tile )
#define b_packed )
#define arguments )
#define unused )

static void kernel(int n, int m, float *a, const float *b)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            a[i * m + j] += b[j * n + i];
}

#undef unused

static void call(int n, int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * m);
    kernel(n, m, a, own_array(TYPE(float), n * m));
}
