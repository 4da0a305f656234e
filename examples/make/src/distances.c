#include "distances.h"

void distances(int n, int d, float D[n][n], float P[n][d], float Q[n][d])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            D[i][j] = 0;
            for (int k = 0; k < d; k++)
                D[i][j] += square(P[i][k] - Q[j][k]);
        }
}
