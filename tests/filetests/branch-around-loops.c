// recipe: at S2; vectorize j
// model: S1: taken[i] = a[i][0] > (float)0;
// model: where i >= 3
#include "drive.h"

static void kernel(int n, int m, float *a)
{
    for (int i = 0; i < n; i++) {
        if (a[i * m] > 0)
            for (int j = 0; j < m; j++)
                a[i * m + j] = -a[i * m + j];
        if (i > 2)
            for (int j = 0; j < m; j++)
                a[i * m + j] += a[(i - 3) * m + j];
    }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(float), n * m + 1));
}
