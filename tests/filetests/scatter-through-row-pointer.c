// recipe: interchange j i; vectorize j
// model: bins overlaps nothing
// guarded
#include "drive.h"

static void kernel(int n, int m, const int *label, float *bins, const float *x)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            float *bin = bins + label[i] * m;
            bin[j] += x[i * m + j];
        }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    int *label = indices(n, n);
    float *bins = shared_array(TYPE(float), n * m);
    kernel(n, m, label, bins, shared_array(TYPE(float), n * m));
}
