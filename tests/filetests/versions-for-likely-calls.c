// recipe: in kernel; assume step=1; assume y-x=0; vectorize i; in kernel; assume step=2; unroll i 2
// guarded
#include "drive.h"

static void kernel(int n, int step, const int *x, int *y)
{
    for (int i = 0; i < n; i++)
        y[i * step] = x[i * step] * 3 + 1;
}

static void call(int n, int m, int p)
{
    int *x = own_array(TYPE(int), 3 * n + 1);
    kernel(n, 1 + m % 3, x, p & 1 ? x : own_array(TYPE(int), 3 * n));
}
