// recipe: vectorize i
// `scale` has no value when `is_on` is zero, so the guard must not read it then.
#include "drive.h"

static APART void kernel(int n, int is_on, unsigned *y)
{
    int scale;
    { if (!is_on) goto skip; scale = n * is_on; skip:; }
    note(n);
    for (int i = 0; i < n; i++)
        y[i] += is_on ? scale : 1;
}

static void call(int n, int m, UNUSED int p) { kernel(n, m % 2, own_array(TYPE(unsigned), n)); }
