// recipe: tile i=4
#include "drive.h"

static void kernel(int n, double *a)
{
    for (int i = 0; i < n; i++) {
        double t = a[i];
        t = (double)t;
        a[i] = t + 1;
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(double), n));
}
