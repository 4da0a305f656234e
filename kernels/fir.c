/* A finite impulse response filter. x holds n + taps - 1 samples, the oldest first. */
#pragma nestune size(n=500000, taps=128)
void fir(int n, int taps, float *y, const float *x, const float *h)
{
    for (int i = 0; i < n; i++) {
        float sum = 0.0f;
        for (int t = 0; t < taps; t++)
            sum += h[t] * x[i + taps - 1 - t];
        y[i] = sum;
    }
}
