// recipe: vectorize i
#include "drive.h"

struct pair { float x, y; } __attribute__((aligned(sizeof(double))));

static void kernel(int n, struct pair *to, const struct pair *from)
{
    for (int i = 0; i < n; i++)
        to[i] = from[i];
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    struct pair *from = own_array(TYPE(float), 2 * n);
    kernel(n, own_array(TYPE(float), 2 * n), from);
}
