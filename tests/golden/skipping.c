// recipe: target avx2; vectorize i
void kernel(int n, int a[n][8], const int *wanted)
{
    for (int i = 0; i < 8; i++)
        if (wanted[i] > 0)
            for (int k = 0; k < n; k++)
                a[k][i] = k;
}
