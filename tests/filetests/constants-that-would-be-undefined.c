// Constants reach a shift and a division that never run, and the compiler must not warn of them.
// recipe: unroll i 2
#include "drive.h"

void kernel(int n, const unsigned char *restrict a, int *restrict b, int *restrict c, int never)
{
    for (int i = 0; i < n; i++) {
        int minus = -1;
        float zero = 0;
        b[i] = a[i] > never ? minus << a[i] : 0;
        c[i] = a[i] > never ? a[i] / (int)zero : 1;
    }
}

void call(int n, int m, int p)
{
    kernel(n, own_array(TYPE(unsigned char), n), own_array(TYPE(int), n), own_array(TYPE(int), n), 255 + m + p);
}
