// recipe: distribute i
// refused: `distribute i` is illegal
#include "drive.h"

static void kernel(int n, int m, double a[n + 2][m + 2])
{
    for (int i = 1; i < n; i++) {
        a[i][0] = a[i - 1][1] + 1;
        for (int j = 1; j < m + 2; j++)
            a[i][j] = a[i][0] * 0.5;
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(double), (n + 2) * (m + 2)));
}
