// recipe: vectorize i
// guarded
#include "drive.h"

static void kernel(int n, unsigned start, float *a)
{
    for (unsigned i = 0; i < (unsigned)n; i++)
        a[start + i + 40] += 1;
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m % 2 ? 0u : -20u, own_array(TYPE(float), n + 40));
}
