// recipe: target avx2; vectorize i
void kernel(int *sum, const short *a, const short *b)
{
    for (int i = 0; i < 64; i++)
        *sum += a[i] * b[i];
}
