/* Gauss-Seidel sweeps for Poisson's equation: each point uses the neighbours that this sweep has already updated. */
#pragma nestune size(n=800, sweeps=40)
void relaxation(int n, int sweeps, double u[n][n], double f[n][n])
{
    for (int t = 0; t < sweeps; t++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1; j < n - 1; j++)
                u[i][j] = 0.25 * (u[i - 1][j] + u[i][j - 1] + u[i][j + 1] + u[i + 1][j] + f[i][j]);
}
