// recipe: in kernel#2; order i k j; vectorize j
// model: for k from 0 to n - 1
#include "drive.h"

static void kernel(int n, int size, const double *a, const double *b, double *c)
{
    for (int ii = 0; ii < n; ii += size)
        for (int jj = 0; jj < n; jj += size)
            for (int kk = 0; kk < n; kk += size)
                for (int i = ii; i < MIN(ii + size, n); i++)
                    for (int j = jj; j < MIN(jj + size, n); j++) {
                        double sum = c[i * n + j];
                        for (int k = kk; k < MIN(kk + size, n); k++)
                            sum += a[i * n + k] * b[k * n + j];
                        c[i * n + j] = sum;
                    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m + 1, own_array(TYPE(double), n * n), own_array(TYPE(double), n * n), own_array(TYPE(double), n * n));
}
