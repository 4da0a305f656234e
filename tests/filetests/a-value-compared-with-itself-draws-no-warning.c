// recipe: vectorize x 16
// Once the conversions are gone, the test would compare a vector with itself.
#pragma GCC diagnostic error "-Wtautological-compare"
#include <stdio.h>
void kernel(int n, signed char *out, const signed char *in)
{
    for (int x = 0; x < n; x++)
        out[x] = (short)in[x] < in[x] ? 127 : in[x];
}
int main(void)
{
    static signed char out[32], in[32] = {2, 3, 5, -7};
    kernel(32, out, in);
    printf("%d\n", out[3]);
}
