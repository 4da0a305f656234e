#ifndef BLUR_H
#define BLUR_H

static inline float weighted(float weight, float pixel) { return weight * pixel; }

/* Convolves an image of n + m - 1 rows and columns with a square of m by m weights, which leaves n by n pixels. */
void blur(int n, int m, float out[n][n], float in[n + m - 1][n + m - 1], float weights[m][m]);

#endif
