// recipe: at S1; jam y 3; vectorize x
// model: S4: where y + 1 >= m: row[x] = private_row[y][x];
#include "drive.h"

static void kernel(int n, int m, float *image, float *row, const float *weights)
{
    for (int y = 0; y < m; y++) {
        for (int x = 0; x < n; x++) {
            row[x] = 0;
            for (int k = 0; k < n; k++)
                row[x] += image[y * n + k] * weights[k * n + x];
        }
        for (int x = 0; x < n; x++)
            image[y * n + x] = row[n - 1 - x];
    }
}

static void call(int n, int m, UNUSED int p)
{
    float *image = shared_array(TYPE(float), n * m), *row = shared_array(TYPE(float), n);
    kernel(n, m, image, row, own_array(TYPE(float), n * n));
}
