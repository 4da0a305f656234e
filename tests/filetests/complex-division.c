// declined: divides by a complex number
#include <complex.h>

void kernel(int n, double complex *a, const double complex *b)
{
    for (int i = 0; i < n; i++)
        a[i] /= b[i];
}
