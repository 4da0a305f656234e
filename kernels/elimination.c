/* Gaussian elimination with no pivoting. The multipliers replace the entries that they remove. */
#pragma nestune size(n=900)
void elimination(int n, double A[n][n])
{
    for (int k = 0; k < n; k++)
        for (int i = k + 1; i < n; i++) {
            A[i][k] /= A[k][k];
            for (int j = k + 1; j < n; j++)
                A[i][j] -= A[i][k] * A[k][j];
        }
}
