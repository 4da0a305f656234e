/* The factor L of A = L L', a column at a time, in the lower triangle of A. */
#include <math.h>

#pragma nestune size(n=1000)
void cholesky(int n, double A[n][n])
{
    for (int j = 0; j < n; j++) {
        for (int k = 0; k < j; k++)
            A[j][j] -= A[j][k] * A[j][k];
        A[j][j] = sqrt(A[j][j]);
        for (int i = j + 1; i < n; i++) {
            for (int k = 0; k < j; k++)
                A[i][j] -= A[i][k] * A[j][k];
            A[i][j] /= A[j][j];
        }
    }
}
