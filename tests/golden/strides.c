// recipe: target sse2; vectorize i
void kernel(double *y, const double *a, const double *b)
{
    for (int i = 0; i < 2; i++)
        y[i] = a[9 - i] + b[3 * i];
}
