// recipe: in kernel; assume made-used=0; fold middle
// refused: is no intermediate
// inapplicable
// The second run fails the guard, and its original loops read what the first run stored.
#include <stdlib.h>
#include "drive.h"

static void scale(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] = in[i] * 3; }
static void add(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] += in[i]; }

static void kernel(int used, const float *in, float *out)
{
    float *middle = malloc(sizeof(float) * used);
    for (int made = used; made > 0; made /= 2) {
        note(made);
        scale(made, in, middle);
        add(used, middle, out);
    }
    free(middle);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n);
    kernel(n, in, own_array(TYPE(float), n));
}
