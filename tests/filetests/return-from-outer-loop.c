// recipe: in kernel#2; vectorize j
// The test reads what earlier iterations wrote, so it stays in the loops.
#include "drive.h"

static int kernel(int n, int m, unsigned *a)
{
    for (int i = 1; i < n; i++) {
        if (a[(i - 1) * m] % 13 == 0)
            return i;
        for (int j = 0; j < m; j++)
            a[i * m + j] += a[(i - 1) * m + j];
    }
    return 0;
}

static void call(int n, int m, UNUSED int p)
{
    note(kernel(n, m + 1, own_array(TYPE(int), n * (m + 1))));
}
