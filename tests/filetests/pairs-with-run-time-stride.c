// recipe: vectorize i
#include "drive.h"

struct pair {
    float re, im;
};

// The stride may be zero or negative, and `a[i * step].im` is followed by another struct's `re`.
static void kernel(int n, int step, const struct pair *a, const int *b, const double *c, float *y)
{
    for (int i = 0; i < n; i++) {
        float across = a[i * step].im * a[i * step + 1].re;
        int four = b[i * step] - (b[i * step + 1] ^ b[i * step + 2]) / 2 + b[i * step + 3] % 5;
        y[i] = a[2 * i * step].re - a[2 * i * step].im * across + four + (float)(c[i * step + 1] - c[i * step]);
    }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    int step = m % 7 - 3, reach = n ? (n - 1) * (step < 0 ? -step : step) : 0, back = step < 0 ? reach : 0;
    struct pair *a = own_array(TYPE(float), 4 * reach + 4);
    int *b = own_array(TYPE(int), reach + 4);
    double *c = own_array(TYPE(double), reach + 2);
    kernel(n, step, a + 2 * back, b + back, c + back, own_array(TYPE(float), n));
}
