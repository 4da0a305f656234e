// recipe: tile i=4 j=4
// refused: `tile i=4 j=4` is illegal
#include "drive.h"

static void kernel(int n, int m, double a[n + 2][m + 2])
{
    for (int i = 1; i < n; i++)
        for (int j = 0; j < m; j++)
            a[i][j] = a[i - 1][j + 1] * 0.5 + 1;
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(double), (n + 2) * (m + 2)));
}
