// recipe: target avx2; distribute i
void kernel(float *y, const float *x)
{
    for (int i = 0; i < 8; i++) {
        float square = x[i] * x[i];
        y[i] = square + square;
    }
}
