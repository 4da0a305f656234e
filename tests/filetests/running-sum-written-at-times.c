// recipe: vectorize i
// refused: that order would be lost
// In closed form every iteration would store to `*a`, which is read-only in a call where no condition holds.
#include "drive.h"

static void kernel(int n, const unsigned *x, unsigned *a, unsigned *b)
{
    for (int i = 0; i < n; i++) {
        if (x[i] & 1)
            *a += x[i];
        if (x[i] & 2)
            *a -= 3 * x[i];
        *b += *a;
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    unsigned *x = own_array(TYPE(unsigned), n), *a = own_array(TYPE(unsigned), 1);
    kernel(n, x, a, own_array(TYPE(unsigned), 1));
}
