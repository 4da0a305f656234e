// recipe: vectorize j
#include "drive.h"

// The test of `i` is alike in every lane, and must still hold in the masked last vector.
static void kernel(int n, int m, const float *edge, float *out)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            if (i > 0 && j + 1 < m)
                out[i * m + j] += edge[j + 1];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *edge = shared_array(TYPE(float), m);
    kernel(n, m, edge, shared_array(TYPE(float), n * m));
}
