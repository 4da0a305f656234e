// recipe: distribute j; distribute i; at S2; tile i=8 j=32 k=8; pack b before i; jam i 2; vectorize j
#include "drive.h"

static void kernel(int n, int m, int p, double *c, const double *a, const double *b)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            double sum = 0;
            for (int k = 0; k < p; k++)
                sum += a[i * p + k] * b[k * m + j];
            c[i * m + j] = sum;
        }
}

static void call(int n, int m, int p)
{
    double *c = shared_array(TYPE(double), n * m), *a = shared_array(TYPE(double), n * p);
    kernel(n, m, p, c, a, own_array(TYPE(double), p * m));
}
