// recipe: target sse2; vectorize i 8
void kernel(short *y, const short *a, const short *b)
{
    for (int i = 0; i < 8; i++)
        y[i] = a[i] > b[i] ? (a[i] - b[i]) >> 1 : 0;
}
