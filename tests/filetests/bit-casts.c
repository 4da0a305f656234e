// recipe: vectorize i
#include <string.h>
#include "drive.h"

struct __attribute__((packed)) header { unsigned char scale[4], tag; };
struct options { unsigned shift : 3; union { int bias; unsigned mask; }; };

static void kernel(int n, const float *x, const struct header *h, const struct options *options, unsigned *y)
{
    for (int i = 0; i < n; i++) {
        static const unsigned char weights[4] = {3, 1, 4, 1};
        union { float f; unsigned u; } cast = {x[i]};
        unsigned scale;
        memcpy(&scale, h[i].scale, sizeof scale);
        y[i] = (cast.u >> options->shift) * scale + (options->mask ^ weights[h[i].tag & 3]);
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n), own_array(TYPE(char), 5 * n), own_array(TYPE(int), 2), own_array(TYPE(int), n));
}
