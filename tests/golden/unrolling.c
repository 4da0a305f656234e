// recipe: target avx2; unroll i 2
void kernel(float *y, const float *x)
{
    for (int i = 0; i < 8; i++)
        y[i] = x[i];
}
