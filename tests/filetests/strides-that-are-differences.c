// recipe: interchange c x
// model: S1: out[c][y][x] = in[c][y][x] + in[c][y+k-1][x+k-1];
#include "drive.h"

static void kernel(int planes, int h, int w, int k, const float *in, float *out)
{
    for (int c = 0; c < planes; c++)
        for (int y = 0; y < h - k + 1; y++)
            for (int x = 0; x < w - k + 1; x++)
                out[(c * (h - k + 1) + y) * (w - k + 1) + x] = in[(c * h + y) * w + x] + in[(c * h + y + k - 1) * w + x + k - 1];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n * m * p);
    kernel(n, m, p, 1 + n % 3, in, own_array(TYPE(float), n * m * p));
}
