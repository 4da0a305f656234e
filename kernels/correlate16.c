/* The cross-correlation of two 16-bit signals at each lag. x holds n + lags - 1 samples. */
#include <stdint.h>

#pragma nestune size(n=40000, lags=4000)
void correlate16(int n, int lags, int32_t *r, const int16_t *x, const int16_t *y)
{
    for (int lag = 0; lag < lags; lag++) {
        int32_t sum = 0;
        for (int i = 0; i < n; i++)
            sum += x[i + lag] * y[i];
        r[lag] = sum;
    }
}
