// recipe: target avx2; parallel i 2
#include <math.h>
void kernel(double *y, const double *x)
{
    for (int i = 0; i < 8; i++)
        y[i] = log(x[i]);
}
