// recipe: at S1; vectorize lane; at S5; vectorize i_lane
// model: for lane from 0 to 3
// model: for i_lane from 0 to 2 * n - 1
#include "drive.h"

#define STEP(c) chain[i][c] = chain[i - 1][0] * x[4 * i + c] + chain[i - 1][c] / 4
#define CLIP(k) { float t = x[2 * i + k] * 3; y[2 * i + k] = t < 1 ? t : 1; }

static void kernel(int n, float (*chain)[4], const float *x, float *y)
{
    for (int i = 1; i < n; i++)
        STEP(0), STEP(1), STEP(2), STEP(3);
    for (int i = 0; i < n; i++) {
        CLIP(0) CLIP(1)
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), 4 * n), own_array(TYPE(float), 4 * n), own_array(TYPE(float), 2 * n));
}
