// recipe: target sse2; vectorize i 8; factors 128
void kernel(short *y, const unsigned char *x, int gain)
{
    for (int i = 0; i < 64; i++)
        y[i] = x[i] * gain >> 4;
}
