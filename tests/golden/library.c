// recipe: target avx2; vectorize i
#include <math.h>
void kernel(float *y, const float *x)
{
    for (int i = 0; i < 8; i++)
        y[i] = sqrtf(x[i]);
}
