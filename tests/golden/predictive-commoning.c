// recipe: target sse2; least 1
void kernel(int n, float *y, const float *x)
{
    for (int i = 1; i < n; i++)
        y[i] = y[i - 1] * x[i];
}
