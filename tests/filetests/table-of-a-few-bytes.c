// recipe: vectorize i 16
// One table has only the entries that the data picks, and ends at a page that is not there.
#include "drive.h"

static void kernel(int n, signed char *out, const unsigned char *codes, const signed char *table)
{
    for (int i = 0; i < n; i++)
        out[i] = (signed char)(table[codes[i] & 15] - table[codes[i] >> 4]);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    unsigned char *codes = own_array(TYPE(unsigned char), n);
    kernel(n, own_array(TYPE(signed char), n), codes, own_array(TYPE(signed char), 16));
    for (int i = 0; i < n; i++)
        codes[i] &= 0x33;
    kernel(n, own_array(TYPE(signed char), n), codes, own_array(TYPE(signed char), 4));
}
