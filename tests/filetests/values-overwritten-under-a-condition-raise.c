// recipe: in tested; vectorize i; in chosen; unroll i 2; in copied; vectorize i
// Nothing keeps the quotient by zero, but it must still raise its exception.
#include <fenv.h>
#include <stdio.h>
void tested(int n, float *y, float *z, const float *x)
{
    for (int i = 0; i < n; i++) {
        y[i] = 1 / x[i];
        if (n > 3)
            y[i] = z[i];
    }
}
void chosen(int n, float *y, float *z, const float *x)
{
    for (int i = 0; i < n; i++) {
        y[i] = 1 / x[i];
        y[i] = z[i] > 5 ? y[i] : z[i];
    }
}
void copied(int n, float *y, float *z, const float *x)
{
    for (int i = 0; i < n; i++) {
        y[0] = 1 / x[i];
        z[0] = y[0];
    }
}
int main(void)
{
    static float x[64], y[64], z[64];
    static void (*volatile kernels[])(int, float *, float *, const float *) = {tested, chosen, copied};
    for (int e = 0; e < 64; e++)
        x[e] = e - 4;
    for (int k = 0; k < 3; k++) {
        feclearexcept(FE_ALL_EXCEPT);
        kernels[k](64, y, z, x);
#ifndef __clang__
        printf("%d\n", !!fetestexcept(FE_DIVBYZERO));
#endif
        printf("%a %a\n", y[0], z[0]);
    }
}
