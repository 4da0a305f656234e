// recipe: target avx2; vectorize i
void kernel(double *y, const float *x, double a, double b)
{
    for (int i = 0; i < 4; i++)
        y[i] = (x[i] > 0 ? a : b) * (x[i] > 0 ? b : 2);
}
