// recipe: block rows=4 S1:i S2:i
// refused: is illegal
#include "drive.h"

static void kernel(int n, int m, float *a, float *b)
{
    for (int i = 1; i < n - 1; i++)
        for (int j = 0; j < m; j++)
            b[i * m + j] = a[(i - 1) * m + j] + a[(i + 1) * m + j];
    for (int i = 1; i < n - 1; i++)
        for (int j = 0; j < m; j++)
            a[i * m + j] = b[(i + 1) * m + j] * 0.5f;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * m);
    kernel(n, m, a, own_array(TYPE(float), n * m));
}
