// recipe: target avx2; vectorize i
void kernel(unsigned char *y, const unsigned char *a, const unsigned char *b)
{
    for (int i = 0; i < 32; i++)
        y[i] = a[i] ^ b[i];
}
