// recipe: in kernel; block rows=16 S1:i..i+1 S2:i; fold middle
#include "drive.h"

enum { LENGTH = 100 };
static float middle[LENGTH];
static void scale(const float *in);

static void scale(const float *in) { for (int i = 0; i < LENGTH; i++) middle[i] = in[i] * 3; }
static void add(float *to) { for (int i = 1; i < LENGTH; i++) to[i] += middle[i] - middle[i - 1]; }

static void kernel(const float *in, float *out)
{
    scale(in);
    add(out);
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), LENGTH), *out = own_array(TYPE(float), LENGTH);
    kernel(in, out);
}
