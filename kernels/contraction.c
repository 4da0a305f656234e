/* The tensor contraction C(a, b, c) += A(a, k, c) B(k, b). */
#pragma nestune size(n=120)
void contraction(int n, double C[n][n][n], double A[n][n][n], double B[n][n])
{
    for (int a = 0; a < n; a++)
        for (int b = 0; b < n; b++)
            for (int c = 0; c < n; c++)
                for (int k = 0; k < n; k++)
                    C[a][b][c] += A[a][k][c] * B[k][b];
}
