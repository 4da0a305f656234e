// recipe: unroll k 16
#include <math.h>

#include "drive.h"

static void kernel(int n, float *y, const float *x)
{
    for (int i = 0; i < n; i++) {
        /* Or clang would unroll the original, and fold its calls. */
#pragma GCC unroll 1
        for (int k = 0; k < 16; k++)
            y[i * 16 + k] = x[i] * tanhf(k * 0.137f);
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), 16 * n), own_array(TYPE(float), n));
}
