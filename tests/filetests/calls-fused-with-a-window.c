// recipe: in kernel; fuse S1:y S2:y+1; fold middle; at S1; vectorize x; at S2; vectorize x
#include <stdlib.h>
#include "drive.h"

static void spread(int h, int w, const float *in, float *to)
{
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++) to[y * w + x] = in[y * w + x] * 3;
}

static void blur(int h, int w, const float *in, float *to)
{
    for (int y = 1; y < h - 1; y++)
        for (int x = 0; x < w; x++) to[y * w + x] = in[(y - 1) * w + x] + in[(y + 1) * w + x];
}

static void kernel(int h, int w, const float *in, float *out)
{
    float *middle = malloc(sizeof(float) * h * w);
    spread(h, w, in, middle);
    blur(h, w, middle, out);
    free(middle);
}

static void call(int n, int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n * m);
    kernel(n, m, in, own_array(TYPE(float), n * m));
}
