// Two conditions around a loop differ only in the type that they convert to.
// recipe: unroll i 2
#include "drive.h"

void kernel(int n, int t, int *restrict a, int *restrict b)
{
    for (int i = 0; i < n; i++) {
        if ((unsigned char)t)
            a[i] += 1;
        if ((unsigned short)t)
            b[i] += 1;
    }
}

void call(int n, int m, int p)
{
    (void)p;
    kernel(n, 256 * m, own_array(TYPE(int), n), own_array(TYPE(int), n));
}
