// recipe: unroll j 2
// model: for jj from
// A block reads what the next one has yet to write, so the loop over blocks stays.
#include "drive.h"

static void kernel(int n, int m, unsigned *a)
{
    for (int jj = 0; jj < m; jj += 4)
        for (int t = 0; t < n; t++)
            for (int j = jj; j < MIN(jj + 4, m); j++)
                a[j] = a[j] * 3 + a[j + 1];
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(int), m + 1));
}
