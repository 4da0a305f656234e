// recipe: in kernel#2; vectorize i
// model: x0[i][k] = x[2*i+k]
#include "drive.h"

static void kernel(int n, int taps, const float *x, const float *h, float *y)
{
    for (int i = 0; i + 2 <= n; i += 2) {
        float sum0 = 0, sum1 = 0, x0 = x[i];
        for (int k = 0; k < taps; k++) {
            float x1 = x[i + k + 1];
            sum0 += x0 * h[k];
            sum1 += x1 * h[k];
            x0 = x1;
        }
        y[i] = sum0;
        y[i + 1] = sum1;
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(float), n + m), own_array(TYPE(float), m), own_array(TYPE(float), n));
}
