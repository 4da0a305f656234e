// recipe: target sse2; skew j i 1; vectorize i
void kernel(double d[3][9])
{
    for (int i = 1; i < 3; i++)
        for (int j = 1; j < 9; j++)
            d[i][j] = d[i - 1][j] + d[i][j - 1];
}
