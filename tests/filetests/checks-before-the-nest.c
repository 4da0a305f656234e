// recipe: interchange j i
// model: never
// guarded
#include <assert.h>
#include "drive.h"

static int kernel(int n, int m, const int *x, int *y)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            assert(n < 1000);
            if (x[i * m + j] > 995)
                return -1;
            y[i * m + j] += x[i * m + j];
        }
    return 0;
}

static void call(int n, int m, UNUSED int p)
{
    note(kernel(n, m, own_array(TYPE(int), n * m), own_array(TYPE(int), n * m)));
}
