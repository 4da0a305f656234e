// recipe: unroll i 4
// guarded
#include "drive.h"

static void kernel(const int *count, int *a)
{
    for (int i = 0; i < *count; i++)
        a[i] = 2;
}

static void call(int n, int m, UNUSED int p)
{
    int *a = own_array(TYPE(int), n + 3);
    a[1] = n;
    kernel(m % 2 ? &a[1] : &n, a);
}
