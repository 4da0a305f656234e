// recipe: target avx2; vectorize i 32
void kernel(short *y, const unsigned char *x)
{
    for (int i = 0; i < 32; i++)
        y[i] = x[2 * i] + 3 * x[2 * i + 1];
}
