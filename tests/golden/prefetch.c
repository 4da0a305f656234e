// recipe: target avx2; prefetch i 64
void kernel(int n, float *y, const float *x)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i];
}
