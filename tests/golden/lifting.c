// recipe: target sse2; vectorize i 8
void kernel(unsigned char *y, const short *x)
{
    for (int i = 0; i < 8; i++)
        y[i] = x[i] & ~255 ? -x[i] >> 31 : x[i];
}
