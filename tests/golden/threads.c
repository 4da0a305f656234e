// recipe: target avx2; parallel i 2
void kernel(int n, float *y)
{
    for (int i = 0; i < n; i++)
        y[i] = 0;
}
