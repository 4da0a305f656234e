// recipe: target avx2; vectorize i
void kernel(float *y, const float *a, const float *b)
{
    for (int i = 0; i < 8; i++)
        if (b[i] != 0)
            y[i] = a[i] / b[i];
}
