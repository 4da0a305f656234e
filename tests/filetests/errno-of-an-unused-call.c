// The only use of a call is in a branch that the types rule out, but the call still sets errno.
// recipe: unroll i 2
#include "drive.h"

#include <errno.h>
#include <math.h>

APART void kernel(int n, const double *restrict x, double *restrict y, const unsigned char *restrict c)
{
    for (int i = 0; i < n; i++) {
        double angle = acos(x[i] + 100);
        int limit = 300;
        if (c[i] > limit)
            y[i] = angle;
        else
            y[i] = 1;
    }
}

void call(int n, int m, int p)
{
    const double *x = own_array(TYPE(double), n);
    double *y = own_array(TYPE(double), n);
    const unsigned char *c = own_array(TYPE(unsigned char), n);
    (void)m, (void)p;
    errno = 0;
    kernel(n, x, y, c);
#ifndef __clang__
    note(errno);
#endif
}
