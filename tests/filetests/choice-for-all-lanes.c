// One condition chooses between two vectors, whatever their size.
// recipe: vectorize i
#include "drive.h"

void kernel(int n, float t, int *restrict a, signed char *restrict c, long *restrict wide)
{
    for (int i = 0; i < n; i++) {
        a[i] = t > 0 ? i : 0;
        c[i] = t > 1 ? (signed char)i : (signed char)7;
        wide[i] += 1;
    }
}

void call(int n, int m, int p)
{
    kernel(n, m - p, own_array(TYPE(int), n), own_array(TYPE(signed char), n), own_array(TYPE(long), n));
}
