// recipe: sequence S2 S1; vectorize i
#include "drive.h"

static void kernel(int n, float *a, float *b)
{
    for (int i = 1; i < n; i++) {
        a[i] = b[i - 1] + 1;
        b[i] = b[i + 1] - 2;
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n), own_array(TYPE(float), n + 1));
}
