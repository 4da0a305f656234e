// recipe: target sse2; vectorize i 16
void kernel(short *y, const unsigned char *x)
{
    for (int i = 0; i < 16; i++)
        y[i] = x[i];
}
