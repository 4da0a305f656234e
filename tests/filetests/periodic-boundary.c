// recipe: interchange j i; vectorize j
#include "drive.h"

static void kernel(int n, int m, const float *a, float *b)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            for (int d = -1; d <= 1; d++)
                b[i * m + j] += a[(i + d + n) % n * m + (j + 1) % m];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * m);
    kernel(n, m, a, own_array(TYPE(float), n * m));
}
