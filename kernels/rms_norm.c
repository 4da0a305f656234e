/* Divides each row by its root mean square, and scales each column by a gain. */
#include <math.h>

#pragma nestune size(rows=2000, width=1000)
void rms_norm(int rows, int width, float *y, const float *x, const float *gain)
{
    for (int r = 0; r < rows; r++) {
        float squares = 0.0f;
        for (int i = 0; i < width; i++)
            squares += x[r * width + i] * x[r * width + i];
        float scale = 1.0f / sqrtf(squares / (float)width + 1e-6f);
        for (int i = 0; i < width; i++)
            y[r * width + i] = x[r * width + i] * scale * gain[i];
    }
}
