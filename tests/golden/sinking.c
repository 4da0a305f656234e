// recipe: target avx2; vectorize i
void kernel(float *y, const float *x)
{
    for (int i = 0; i < 8; i++)
        if (x[i] > 0)
            y[i] = x[i];
        else
            y[i] = -1;
}
