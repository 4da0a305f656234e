/* The lower triangle of the Gram matrix: the inner product of each pair of rows of A. */
#pragma nestune size(n=600, m=500)
void gram(int n, int m, double G[n][n], double A[n][m])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) {
            G[i][j] = 0.0;
            for (int k = 0; k < m; k++)
                G[i][j] += A[i][k] * A[j][k];
        }
}
