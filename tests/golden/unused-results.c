// recipe: target avx2; jam i 2
void kernel(float *y, const float *x, const int *m)
{
    for (int i = 0; i < 2; i++) {
        float t = x[i] / 3;
        int unused = m[i];
        if (i > 1)
            y[i] = t + unused;
        else
            y[i] = 0;
        if (i == 0)
            y[i] = t + unused;
    }
}
