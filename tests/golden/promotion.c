// recipe: target avx2; vectorize i
void kernel(int n, float *y, const float a[n][8])
{
    for (int i = 0; i < 8; i++)
        for (int k = 0; k < n; k++)
            y[i] += a[k][i];
}
