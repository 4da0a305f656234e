// recipe: target avx2; jam i 4
void kernel(float *y, const float *scale)
{
    for (int i = 0; i < 64; i++)
        y[i] *= scale[(i + 1) / 2];
}
