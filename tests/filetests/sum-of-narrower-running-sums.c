// recipe: vectorize i
// refused: illegal
#include "drive.h"

static void kernel(int n, const unsigned char *x)
{
    unsigned char sum = 1;
    unsigned total = 0;
    for (int i = 0; i < n; i++) {
        sum += x[i];
        total += sum;
    }
    note(total);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(unsigned char), n));
}
