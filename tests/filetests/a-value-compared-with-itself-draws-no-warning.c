// recipe: unroll x 2
// Once the inner choice is folded, the outer one would compare a variable with itself.
#pragma GCC diagnostic error "-Wtautological-compare"
#include <stdio.h>
void kernel(int n, unsigned short *out, const unsigned short *in)
{
    for (int x = 0; x < n; x++)
        out[x] = in[x + 0] < (unsigned short)(in[1 * x] < in[x] ? in[1 * x] : in[x]) ? 1 : in[x];
}
int main(void)
{
    static unsigned short out[4], in[4] = {2, 3, 5, 7};
    kernel(4, out, in);
    printf("%d\n", out[3]);
}
