/* B becomes the transpose of A. A power-of-two size maps each column to a few cache sets. */
#pragma nestune size(n=2048)
void transpose(int n, double B[n][n], double A[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            B[j][i] = A[i][j];
}
