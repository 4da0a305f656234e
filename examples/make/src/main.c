#include <stdio.h>

#include "distances.h"

enum { POINTS = 256, DIMENSIONS = 64 };

static float D[POINTS][POINTS], P[POINTS][DIMENSIONS], Q[POINTS][DIMENSIONS];

int main(void)
{
    for (int i = 0; i < POINTS; i++)
        for (int k = 0; k < DIMENSIONS; k++) {
            P[i][k] = (i * 7 + k * 3) % 101 / 101.0f;
            Q[i][k] = (i * 5 + k * 11) % 103 / 103.0f;
        }
    distances(POINTS, DIMENSIONS, D, P, Q);

    double total = 0;
    for (int i = 0; i < POINTS; i++)
        for (int j = 0; j < POINTS; j++)
            total += D[i][j];
    printf("mean squared distance: %.17g\n", total / (POINTS * POINTS));
    return 0;
}
