// recipe: vectorize i
// model: old_a[i] = a[i+1]
#include "drive.h"

static void kernel(int n, float *a, float *b)
{
    for (int i = 0; i < n; i++) {
        a[i] = b[i] * 3;
        b[i] = a[i] - a[i + 1];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, shared_array(TYPE(float), n + 1), shared_array(TYPE(float), n));
}
