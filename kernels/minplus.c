/* The min-plus product: D[i][j] falls to the shortest way from i to j by one edge of A and then one of B. */
#pragma nestune size(n=400)
void minplus(int n, float D[n][n], float A[n][n], float B[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) {
                float through = A[i][k] + B[k][j];
                D[i][j] = through < D[i][j] ? through : D[i][j];
            }
}
