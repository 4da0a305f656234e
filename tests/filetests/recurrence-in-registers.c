// recipe: at S1; unroll i 2; at S2; unroll j 2
// The second loop's other store may hit the element that its next trip reads.
#include "drive.h"

static void kernel(int n, int k, unsigned *y, const unsigned *x)
{
    for (int i = 1; i < n; i++)
        y[i] = y[i - 1] * 3 + x[i];
    for (int j = 1; j < n; j++) {
        y[j] = y[j - 1] * 5 + x[j];
        y[k] += 1;
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m % (n + 1), shared_array(TYPE(unsigned), n + 1), shared_array(TYPE(unsigned), n));
}
