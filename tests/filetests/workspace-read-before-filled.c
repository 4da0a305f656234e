// recipe: at S1; jam y 2
// refused: is illegal
#include "drive.h"

static void kernel(int n, int m, float *image, float *row)
{
    for (int y = 0; y < m; y++)
        for (int x = 0; x < n; x++) {
            row[x] = image[y * n + x];
            image[y * n + x] += row[n - 1 - x];
        }
}

static void call(int n, int m, UNUSED int p)
{
    float *image = own_array(TYPE(float), n * m);
    kernel(n, m, image, own_array(TYPE(float), n));
}
