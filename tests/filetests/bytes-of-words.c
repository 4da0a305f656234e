// recipe: vectorize e
#include <string.h>
#include "drive.h"

static void kernel(int n, const unsigned char *x, int *y)
{
    unsigned words[3];
    const signed char *scales = (const signed char *)&words[1];
    for (int i = 0; i < n; i++) {
        memcpy(words, x + 12 * i, 12);
        words[1] ^= words[0] >> 3;
        for (int e = 0; e < 8; e++)
            y[8 * i + e] += scales[e];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(char), 12 * n), own_array(TYPE(int), 8 * n));
}
