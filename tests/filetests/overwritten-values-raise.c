// recipe: at S1; vectorize i; at S4; unroll j 2
// Only the last iteration's quotient is kept, but each division must still raise its exception.
#include <fenv.h>
#include <stdio.h>
__attribute__((noinline)) void kernel(int n, const float *a, const float *b, float *y, float *t, float *last)
{
    for (int i = 0; i < n; i++) {
        t[0] = a[i] + 1;
        t[1] = 1 / a[i];
        y[i] = t[0];
    }
    for (int j = 0; j < n; j++)
        *last = b[j] * b[j];
}
int main(void)
{
    static float a[64], b[64] = {1e30f}, y[64], t[2], last;
    for (int e = 1; e < 64; e++)
        a[e] = b[e] = e;
    feclearexcept(FE_ALL_EXCEPT);
    void (*volatile call)(int, const float *, const float *, float *, float *, float *) = kernel;
    call(64, a, b, y, t, &last);
#ifndef __clang__
    printf("%d %d\n", !!fetestexcept(FE_DIVBYZERO), !!fetestexcept(FE_OVERFLOW));
#endif
    printf("%a %a %a\n", y[3], t[1], last);
}
