// recipe: tile x@S4=1; align x@S1
// The test that the carried value's loop has a trip would compare `x_tile + 1` with itself.
#pragma GCC diagnostic error "-Wtautological-compare"
#include <stdio.h>
void kernel(int n, float *out, const float *in)
{
    for (int x = 0; x < n; x++) {
        out[4 * x + 1] = out[4 * x] - in[x];
        out[4 * x + 2] = out[4 * x + 1] - in[x];
        out[4 * x + 3] = out[4 * x + 2] - in[x];
        out[4 * x + 4] = out[4 * x + 3] - in[x];
    }
}
int main(void)
{
    static float out[33] = {1}, in[8] = {2, 3, 5, 7};
    kernel(8, out, in);
    printf("%a\n", out[32]);
}
