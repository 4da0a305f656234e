// recipe: in kernel
// model: out[3] = a[2] * b[1] + a[3] * b[3]
#include "drive.h"

static int kernel(int *out, const int *a, const int *b)
{
    if (a[0] < -900)
        return 0;
    out[0] = a[0] * b[0] + a[1] * b[2];
    out[1] = a[0] * b[1] + a[1] * b[3];
    out[2] = a[2] * b[0] + a[3] * b[2];
    out[3] = a[2] * b[1] + a[3] * b[3];
    if (out[3] < 0)
        return -1;
    return out[0] + out[3];
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    note(kernel(own_array(TYPE(int), 4), own_array(TYPE(int), 4), own_array(TYPE(int), 4)));
}
