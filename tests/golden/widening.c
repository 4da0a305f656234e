// recipe: target avx2; vectorize i
void kernel(float *y, const float *x, float a)
{
    for (int i = 0; i < 8; i++)
        y[i] += a * x[i];
}
