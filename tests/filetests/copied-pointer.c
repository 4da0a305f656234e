// recipe: in kernel#2; at S2; vectorize i
// Both loops walk one block, so the guard must not ask that `p` and `block` be apart.
#include "drive.h"

static void kernel(int *block, int n)
{
    int *p = block;
    for (int i = 0; i < n; i++, p += 2)
        p[0] += p[1];
    p = block;
    for (int i = 0; i < n; i++, p++)
        p[0] -= 3;
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(own_array(TYPE(int), 2 * n), n);
}
