/* Times `product` and OpenBLAS in turn, and prints the best GFLOP/s of each. The argument is the side. */
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

#include "clock.h"

#define GEMM _Generic((REAL)0, float: cblas_sgemm, double: cblas_dgemm)
#define FORM(transposed) ((transposed) ? CblasTrans : CblasNoTrans)
enum { ROUNDS = 15 };

void product(int n, REAL C[n][n], REAL A[n][n], REAL B[n][n]);

static void *filled(int n)
{
    REAL *matrix = malloc(sizeof(REAL) * n * n);
    if (!matrix)
        exit(1);
    for (int i = 0; i < n * n; i++)
        matrix[i] = drand48();
    return matrix;
}

int main(int count, char **arguments)
{
    int n = count > 1 ? atoi(arguments[1]) : 1000;
    void *a = filled(n), *b = filled(n), *c = filled(n);
    double ours = 1e9, theirs = 1e9, start, operations = 2e-9 * n * n * n;
    for (int round = 0; round < ROUNDS; round++) {
        start = now();
        product(n, c, a, b);
        keep_best(&ours, start);
        start = now();
        GEMM(CblasRowMajor, FORM(A_TRANSPOSED), FORM(B_TRANSPOSED), n, n, n, 1, a, n, b, n, 1, c, n);
        keep_best(&theirs, start);
    }
    printf("%f %f\n", operations / ours, operations / theirs);
}
