// recipe: interchange j i; vectorize j
// model: S1: out[i][j] = table[token[i]][j];
// guarded
#include "drive.h"

static void kernel(int n, int m, const int *token, const float *table, float *out)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            out[i * m + j] = table[token[i] * m + j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    int *token = indices(n, n);
    float *table = shared_array(TYPE(float), n * m);
    kernel(n, m, token, table, shared_array(TYPE(float), n * m));
}
