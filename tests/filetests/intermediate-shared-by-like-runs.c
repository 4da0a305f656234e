// recipe: in kernel; fuse S1:i S2:i; fold middle
// Every run has the same sizes, so none reads what an earlier one stored.
#include <stdlib.h>
#include "drive.h"

static void scale(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] = in[i] * 3; }
static void add(int n, const float *in, float *to) { for (int i = 0; i < n; i++) to[i] += in[i]; }

static void kernel(int used, const float *in, float *out)
{
    float *middle = malloc(sizeof(float) * used);
    for (int frame = 0; frame < 3; frame++) {
        note(frame);
        scale(used, in, middle);
        add(used, middle, out);
    }
    free(middle);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n);
    kernel(n, in, own_array(TYPE(float), n));
}
