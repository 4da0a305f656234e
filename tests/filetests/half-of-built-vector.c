// recipe: target portable; vectorize x 16
// gcc 12 crashed on the halves of a vector that was built from its lanes and then cast.
#include "drive.h"

void kernel(int n, short *out, const unsigned short *a, const unsigned char *b)
{
    for (int x = 0; x < n; x++)
        out[x] = (short)a[8 * x] * b[x] >> 9;
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n * m, own_array(TYPE(short), n * m), own_array(TYPE(unsigned short), 8 * n * m),
           own_array(TYPE(unsigned char), n * m));
}
