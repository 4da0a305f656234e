// recipe: least 1
// The body's only `return` is not always reached.
#include "drive.h"

static void kernel(const int *x, int *y)
{
    y[0] = x[0] * 3;
    if (x[1] & 1)
        goto second;
    return;
second:
    y[1] = x[1] * 3;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(own_array(TYPE(int), 2), own_array(TYPE(int), 2));
}
