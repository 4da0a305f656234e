// recipe: vectorize i
#include "drive.h"

static void kernel(int n, unsigned char key, const unsigned char *table, unsigned char *y)
{
    for (int i = 0; i < n; i++) {
#define STEP 37
        y[i] ^= table[key];
        key += STEP;
#undef STEP
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m * 11, own_array(TYPE(char), 256), own_array(TYPE(char), n));
}
