// recipe: unroll x 2
// Once both loads are one variable, gcc would see that the difference is zero, and never above an unsigned value.
#pragma GCC diagnostic error "-Wtype-limits"
#include <stdio.h>
#include <stdlib.h>
void kernel(int n, int *out, const unsigned short *in)
{
    for (int x = 0; x < n; x++) {
        out[2 * x] = abs(in[x + 2] - in[x + 2]) > in[x] ? 1 : x;
        out[2 * x + 1] = (in[x + 1] ^ in[x + 1]) > in[x] ? 1 : x;
    }
}
int main(void)
{
    static unsigned short in[34] = {2, 3, 5, 7};
    static int out[64];
    kernel(32, out, in);
    printf("%d %d\n", out[6], out[7]);
}
