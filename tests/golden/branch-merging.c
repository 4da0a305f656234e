// recipe: target sse2; vectorize i
void kernel(float *y, float *z, const float *x)
{
    for (int i = 0; i < 4; i++)
        if (x[i] > 0) {
            z[i] = 1;
            y[i] = x[i];
        } else {
            y[i] = -x[i];
        }
}
