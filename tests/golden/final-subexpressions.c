// recipe: target avx2; vectorize i
void kernel(float *y, const float *x)
{
    for (int i = 0; i < 8; i++)
        y[i] = i > 2 ? x[i] : i;
}
