// recipe: unroll i 2
#include "drive.h"

static void kernel(int n, const double *a)
{
    double last, sum = 0;
    register int positive = 0;
    for (int i = 0; i < n; i++) {
        last = a[i] * 2;
        sum += last;
        if (last > 0)
            positive++;
    }
    if (n > 0)
        note(last);
    note(sum);
    note(positive);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(double), n));
}
