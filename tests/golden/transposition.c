// recipe: target sse2; vectorize i; unroll k 2
void kernel(double *y, const double a[2][8])
{
    for (int i = 0; i < 2; i++)
        for (int k = 0; k < 8; k++)
            y[i] += a[i][k];
}
