/* Solves L X = B by forward substitution. X replaces B. */
#pragma nestune size(n=600, columns=600)
void forward_solve(int n, int columns, double L[n][n], double B[n][columns])
{
    for (int i = 0; i < n; i++)
        for (int c = 0; c < columns; c++) {
            for (int k = 0; k < i; k++)
                B[i][c] -= L[i][k] * B[k][c];
            B[i][c] /= L[i][i];
        }
}
