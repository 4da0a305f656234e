// recipe: block steps=4 S1:t S2:t; block cells=8 modulo 50 S1:2t+i S2:2t+i+1; vectorize i@S2
#include "drive.h"

static void kernel(int steps, unsigned *a, unsigned *b)
{
    for (int t = 0; t < steps; t++) {
        for (int i = 0; i < 50; i++)
            b[i] = a[(i + 49) % 50] + 3 * a[(i + 1) % 50];
        for (int i = 0; i < 50; i++)
            a[i] = b[i ? i - 1 : 49] - b[i];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    unsigned *a = own_array(TYPE(unsigned), 50);
    kernel(n, a, own_array(TYPE(unsigned), 50));
}
