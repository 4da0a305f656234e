// recipe: at S2; jam i 2; vectorize j
// model: S1: sums[i][element] = (float)0;
// model: S3: c[i][element] = sums[i][element];
#include "drive.h"
#include <string.h>

static void kernel(int n, const float *a, const float *b, float *c)
{
    for (int i = 0; i < n; i++) {
        float sums[8];
        memset(sums, 0, sizeof sums);
        for (int k = 0; k < n; k++)
            for (int j = 0; j < 8; j++)
                sums[j] += a[i * n + k] * b[k * 8 + j];
        memcpy(c + i * 32, sums, 8 * sizeof(float));
    }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * n), *b = own_array(TYPE(float), n * 8);
    kernel(n, a, b, own_array(TYPE(float), n * 32));
}
