// recipe: interchange j i; vectorize j
#include "drive.h"

static void kernel(int n, int m, const unsigned long *a, const unsigned *b, unsigned *out)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            __builtin_prefetch(a + i, 0);
            out[i * m + j] = __builtin_popcountll(a[i] ^ b[j]) + __builtin_bswap32(b[j]) + (b[j] & 3 ? __builtin_ctz(b[j] & 3) : 9);
        }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    unsigned long *a = own_array(TYPE(long), n);
    unsigned *b = own_array(TYPE(int), m);
    kernel(n, m, a, b, own_array(TYPE(int), n * m));
}
