// recipe: vectorize i
// refused: `vectorize i` is illegal
// The read of a[i + 1] cannot be made early, since the statement before it writes that.
#include "drive.h"

static void kernel(int n, float *a, float *b)
{
    for (int i = 0; i < n; i++) {
        a[i] = b[i] * 3;
        a[i + 1] = b[i] + 1;
        b[i] = a[i] - a[i + 1];
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n + 1), own_array(TYPE(float), n));
}
