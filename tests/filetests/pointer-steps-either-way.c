// recipe: vectorize i
#include "drive.h"

static void kernel(int n, int is_reversed, const int *x, int *y)
{
    for (int i = 0; i < n; i++)
        if (is_reversed == 1)
            *y-- = x[i];
        else
            *y++ = x[i];
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m % 2, own_array(TYPE(int), n), (int *)own_array(TYPE(int), n + 1) + m % 2 * n);
}
