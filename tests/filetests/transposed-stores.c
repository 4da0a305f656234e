// recipe: at S1; vectorize i; jam i 2; unroll j 8; at S3; vectorize i; unroll j 5
#include "drive.h"

static void kernel(int n, int m, float (*y)[m], short (*level)[m], const float (*x)[m])
{
    for (int i = 0; i < n; i++)
        for (int j = 2; j < m; j++) {
            y[i][j] = x[i][j] + 0.5f * y[i][j - 1] - 0.25f * y[i][j - 2];
            if (y[i][j] > 0)
                y[i][j - 1] += level[i][j] / (j + 1);
        }
    for (int i = 0; i < n; i++)
        for (int j = m - 2; j >= 0; j--)
            y[i][j] -= 0.5f * y[i][j + 1];
}

static void call(int n, int m, UNUSED int p)
{
    void *y = own_array(TYPE(float), n * (m + 1)), *level = own_array(TYPE(short), n * (m + 1));
    kernel(n, m + 1, y, level, own_array(TYPE(float), n * (m + 1)));
}
