// recipe: vectorize i
// model: private_t.re[i][1] =
#include "drive.h"

static void kernel(int n, float *x)
{
    struct { float re, im; } t[3] = {{1, 2}, {3, 4}, {5, 6}};
    for (int i = 0; i < n; i++) {
        for (int k = 0; k < 2; k++)
            t[k].im = x[i] + k;
        t[0].re = t[0].im * t[1].im;
        t[1].re = t[0].re - t[1].im;
        x[i] = t[0].re * t[1].re;
    }
    for (int k = 0; k < 3; k++)
        note(t[k].re), note(t[k].im);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n));
}
