// recipe: vectorize i
// refused: illegal
#include "drive.h"

static void kernel(int n, unsigned *x)
{
    for (int i = 0; i < n; i++) {
        x[4 * i + 1] += x[4 * i];
        x[4 * i + 2] += x[4 * i + 1];
        x[4 * i + 3] += x[4 * i + 2];
        x[4 * i + 4] += x[4 * i + 3];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(unsigned), 4 * n + 1));
}
