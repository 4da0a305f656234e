// recipe: in kernel; fold middle
// refused: is no intermediate
// inapplicable
#ifdef DEBUG
#define free(block) (note(block[0]), free(block))
#endif
#include <stdlib.h>
#include "drive.h"

static void scale(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] = in[i] * 3; }
static void add(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] += in[i]; }

static void kernel(int n, const float *in, float *out)
{
    float *middle = malloc(n * sizeof(float));
    scale(n, in, middle);
    add(n, middle, out);
    free(middle);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n);
    kernel(n, in, own_array(TYPE(float), n));
}
