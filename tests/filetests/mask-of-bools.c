// recipe: vectorize i
#include <stdbool.h>

#include "drive.h"

static void kernel(int n, float *y, const float *x, const bool *wanted)
{
    for (int i = 0; i < n; i++)
        if (wanted[i])
            y[i] = x[i];
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    bool wanted[n + 1];
    for (int i = 0; i <= n; i++)
        wanted[i] = random_int() % 2;
    kernel(n, own_array(TYPE(float), n), own_array(TYPE(float), n), wanted);
}
