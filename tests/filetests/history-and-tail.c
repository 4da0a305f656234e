// recipe: distribute i; at S3; vectorize i
// model: bytes(window - tail)
#include "drive.h"

static void kernel(int n, int taps, const int *x, int *window, int *y)
{
    int *tail = window + taps - 1;
    for (int i = 0; i < n; i++) {
        *tail++ = x[i];
        y[i] = 0;
        for (int k = 0; k < taps; k++)
            y[i] += window[i + k] * k;
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m + 1, own_array(TYPE(int), n), own_array(TYPE(int), n + m), own_array(TYPE(int), n));
}
