/* The matrix product C = C + A B, as the definition gives it. */
#pragma nestune size(n=512)
void matmul(int n, double C[n][n], double A[n][n], double B[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                C[i][j] += A[i][k] * B[k][j];
}
