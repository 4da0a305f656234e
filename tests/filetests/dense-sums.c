// recipe: vectorize i@S2; jam i@S2 2; vectorize i@S4; vectorize i@S6
#include <stdlib.h>
#include "drive.h"

static void kernel(int n, int m, unsigned *out, const short *x, const unsigned char *a, const unsigned char *b)
{
    for (int r = 0; r < m; r++) {
        unsigned products = 1;
        for (int i = 0; i < n; i++)
            products -= x[i + r] * x[i];
        int distances = 2;
        for (int i = 0; i < n; i++)
            distances += abs(a[i + r] - b[i]);
        int bytes = 3;
        for (int i = 0; i < n; i++)
            bytes += a[i];
        out[r] = products ^ distances ^ bytes;
    }
}

static void call(int n, int m, int p)
{
    unsigned *out = own_array(TYPE(unsigned), p);
    short *x = own_array(TYPE(short), n * m + p);
    unsigned char *a = own_array(TYPE(unsigned char), n * m + p);
    kernel(n * m, p, out, x, a, own_array(TYPE(unsigned char), n * m));
}
