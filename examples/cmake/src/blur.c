#include "blur.h"

void blur(int n, int m, float out[n][n], float in[n + m - 1][n + m - 1], float weights[m][m])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            out[i][j] = 0;
            for (int p = 0; p < m; p++)
                for (int q = 0; q < m; q++)
                    out[i][j] += weighted(weights[p][q], in[i + p][j + q]);
        }
}
