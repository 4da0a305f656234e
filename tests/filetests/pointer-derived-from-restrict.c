// recipe: interchange j i
// guarded
#include "drive.h"

static void kernel(int n, int m, int shift, float *restrict a)
{
    const float *later = a + shift;
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[i * m + j] += later[i * m + j];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    int shift = p % 2 ? n * m : MAX(m - 1, 0);
    kernel(n, m, shift, own_array(TYPE(float), n * m + shift));
}
