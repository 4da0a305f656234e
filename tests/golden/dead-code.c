// recipe: target avx2; vectorize i
void kernel(short *y, const short *x)
{
    for (int i = 0; i < 16; i++)
        y[i] = x[i] < 0 ? -x[i] : x[i];
}
