// recipe: target sse2; block b=3 S1:x S2:x+3; pack out before x@S2; vectorize x@S1 4
// No vector fits the packed copy, and the compiler must not be shown one that would.
#include "drive.h"

static void kernel(int n, float *out, float *in)
{
    for (int x = 0; x < n; x++) {
        in[x] = in[x] * 2;
        in[n + x] = out[x] / 3;
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n), own_array(TYPE(float), 2 * n));
}
