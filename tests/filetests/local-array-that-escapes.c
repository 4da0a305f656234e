// recipe: at S1; vectorize i
// guarded
// A local array needs no test of overlap only if nothing takes its address.
#include "drive.h"

static void kernel(int n, int *other, int is_aliased)
{
    int own[64] = {1, 2, 3};
    const int *from = is_aliased ? &own[0] : other;
    for (int i = 0; i < n; i++)
        own[i + 1] = from[i] + 1;
    for (int i = 0; i <= n; i++)
        note(own[i]);
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(int), n), m % 2);
}
