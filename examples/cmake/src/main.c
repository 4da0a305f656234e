#include <stdio.h>

#include "blur.h"

enum { SIDE = 256, WINDOW = 7, PADDED = SIDE + WINDOW - 1 };

static float out[SIDE][SIDE], in[PADDED][PADDED], weights[WINDOW][WINDOW];

int main(void)
{
    for (int i = 0; i < PADDED; i++)
        for (int j = 0; j < PADDED; j++)
            in[i][j] = (i * 7 + j * 3) % 101 / 101.0f;
    for (int p = 0; p < WINDOW; p++)
        for (int q = 0; q < WINDOW; q++)
            weights[p][q] = 1.0f / (WINDOW * WINDOW);
    blur(SIDE, WINDOW, out, in, weights);

    double total = 0;
    for (int i = 0; i < SIDE; i++)
        for (int j = 0; j < SIDE; j++)
            total += out[i][j];
    printf("mean brightness: %.17g\n", total / (SIDE * SIDE));
    return 0;
}
