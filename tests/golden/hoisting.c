// recipe: target sse2; vectorize i; unroll t 2
void kernel(int n, short *y, const short *x, const short *taps)
{
    for (int i = 0; i < 8 * n; i++)
        for (int t = 0; t < 2; t++)
            y[i] += taps[t] * x[i + t];
}
