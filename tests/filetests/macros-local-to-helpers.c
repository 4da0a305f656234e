// recipe: vectorize i
// Each helper has its own `AT`, and the loop sees neither.
#include "drive.h"

static int sum(const int *p)
{
#define AT(k) p[k]
    return AT(0) + AT(1);
#undef AT
}

#ifdef WIDE
#define AT(k) 3 * p[k]
#else
#define AT(k) 2 * p[k]
#endif
static int difference(const int *p) { return AT(0) - AT(1); }
#undef AT

static void kernel(int n, int *out, const int *a)
{
    for (int i = 0; i < n; i++)
        out[i] = sum(a + i) ^ difference(a + i);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(int), n), own_array(TYPE(int), n + 1));
}
