/* C = L B, where L is lower triangular. */
#pragma nestune size(n=700)
void triangular_product(int n, double C[n][n], double L[n][n], double B[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0.0;
            for (int k = 0; k <= i; k++)
                sum += L[i][k] * B[k][j];
            C[i][j] = sum;
        }
}
