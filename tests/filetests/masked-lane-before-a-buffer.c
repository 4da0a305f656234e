// recipe: at S2; vectorize j
// The first lane reads nothing, and its address lies before the local array.
#include "drive.h"

static void kernel(int n, const unsigned *a, unsigned *y)
{
    for (int i = 0; i < n; i++) {
        unsigned row[16];
        for (int k = 0; k < 16; k++) row[k] = a[k] * i;
        for (int j = 0; j < 16; j++)
            if (j >= 5 && a[j] % 4) y[i * 16 + j] += row[j - 5];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    unsigned *a = own_array(TYPE(unsigned), 16);
    kernel(n, a, own_array(TYPE(unsigned), 16 * n));
}
