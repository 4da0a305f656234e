// recipe: target sse2; vectorize i
void kernel(double *restrict y, const double *restrict x, const int *restrict at)
{
    for (int i = 0; i < 2; i++)
        y[i] = x[at[i]];
}
