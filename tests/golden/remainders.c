// recipe: target avx2; jam i 2
void kernel(int n, float a[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            a[i][j] = 0;
}
