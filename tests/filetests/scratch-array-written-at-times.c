// recipe: vectorize i
// refused: illegal
#include "drive.h"

static void kernel(int n, int *x)
{
    int t[2] = {1, 2};
    for (int i = 0; i < n; i++) {
        t[0] = x[i] / 2;
        if (x[i] & 1)
            t[1] = x[i] / 4;
        x[i] = t[0] + t[1];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(int), n));
}
