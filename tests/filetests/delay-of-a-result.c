// recipe: vectorize i
// refused: illegal
#include "drive.h"

static void kernel(int n, float *out, const float *in)
{
    float newer = 1, older = 2;
    for (int i = 0; i < n; i++) {
        float now = in[i] + older / 2;
        out[i] = now;
        older = newer;
        newer = now;
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n), own_array(TYPE(float), n));
}
