/* The naive product C = C + A B, for the type REAL, with either operand transposed. */
#if A_TRANSPOSED
#define LEFT(i, k) A[k][i]
#else
#define LEFT(i, k) A[i][k]
#endif
#if B_TRANSPOSED
#define RIGHT(k, j) B[j][k]
#else
#define RIGHT(k, j) B[k][j]
#endif

void product(int n, REAL C[n][n], REAL A[n][n], REAL B[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                C[i][j] += LEFT(i, k) * RIGHT(k, j);
}
