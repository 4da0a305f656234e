// recipe: in kernel; fuse S1:i S2:i
// The braces of the region must not end before `sizeof`, which would then mean the other `middle`.
#include <stdlib.h>
#include "drive.h"

double middle[7];

static void scale(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] = in[i] * 3; }
static void add(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] += in[i]; }

static void kernel(int n, const float *in, float *out)
{
    scale(n, in, out);
    float middle[40];
    scale(n, out, middle);
    add(n, middle, out);
    out[0] = sizeof middle;
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n);
    kernel(n, in, own_array(TYPE(float), n + 1));
}
