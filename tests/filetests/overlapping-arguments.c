// recipe: interchange j i; vectorize j
// guarded
#include "drive.h"

static void kernel(int n, int m, float *to, const float *from)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            to[i * m + j] = from[i * m + j] + 1;
}

static void call(int n, int m, UNUSED int p)
{
    float *to = shared_array(TYPE(float), n * m);
    kernel(n, m, to, shared_array(TYPE(float), n * m));
}
