// recipe: assume squash=ramp; vectorize i
// guarded
#include "drive.h"

static float ramp(float x) { return x > 0 ? x : 0; }
static float half(float x) { return x / 2; }

static void kernel(int n, float (*squash)(float), float *y)
{
    for (int i = 0; i < n; i++)
        y[i] = squash(y[i]);
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m & 1 ? ramp : half, own_array(TYPE(float), n));
}
