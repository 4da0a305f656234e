// recipe: interchange j i; vectorize j
#include "drive.h"

static void kernel(int n, int m, int mode, const unsigned *x, unsigned *y)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            unsigned v = x[i * m + j];
            switch (v & 3) {
            case 0: v += 5; __attribute__((fallthrough));
            case 1: v *= 3; break;
            case 2: continue;
            default: if (mode > 4) goto store;
            }
            v ^= 9;
        store:
            y[i * m + j] = v;
        }
}

static void call(int n, int m, int p)
{
    kernel(n, m, p, own_array(TYPE(int), n * m), own_array(TYPE(int), n * m));
}
