// recipe: target portable; vectorize i 16
#include <stdlib.h>
void kernel(unsigned char *y, const signed char *x)
{
    for (int i = 0; i < 16; i++)
        y[i] = abs(-128 - (x[i] < 3));
}
