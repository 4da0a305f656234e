// recipe: interchange i j
#include "drive.h"

struct image { int width; float *pixels; };

static void kernel(int n, struct image *image)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < image->width; j++)
            image->pixels[i * image->width + j] *= 0.5f;
}

static void call(int n, int m, UNUSED int p)
{
    struct image image = {m, own_array(TYPE(float), n * m)};
    kernel(n, n ? &image : NULL);
}
