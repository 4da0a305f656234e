// recipe: in kernel; at S1; interchange j i
// guarded
#include "drive.h"

static void kernel(int n, int m, int p, int across, int down, float *a)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            a[j * across + i * down] = a[j * across + i * down] * 0.5f + i;
    for (int j = 0; j < m; j++)
        for (int i = 0; i < p; i++)
            a[j * across + i * down] += 1;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    int across = 2 * row_stride(MAX(n, p));
    kernel(n, m, p, across, 2, own_array(TYPE(float), m * across + 2 * MAX(n, p)));
}
