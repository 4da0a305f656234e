// recipe: vectorize i
// Every product of special values, in which C's rule recovers the infinities that the plain formula loses.
#include <complex.h>
#include <math.h>
#include "drive.h"

enum { KINDS = 8, COUNT = KINDS * KINDS * KINDS * KINDS };

static APART void kernel(int n, float complex *out, const float complex *a, const float complex *b)
{
    for (int i = 0; i < n; i++)
        out[i] = a[i] * conjf(b[i]);
}

static void call(int n, int m, UNUSED int p)
{
    static const float special[KINDS] = {0, -0.0f, 1.5f, -3e30f, 3e30f, INFINITY, -INFINITY, NAN};
    int count = n == 20 ? COUNT : n;
    float *a = own_array(TYPE(float), 2 * count), *b = own_array(TYPE(float), 2 * count);
    for (int i = 0; i < count; i++) {
        int at = (i + m * 199) % COUNT;
        a[2 * i] = special[at % 8], a[2 * i + 1] = special[at / 8 % 8];
        b[2 * i] = special[at / 64 % 8], b[2 * i + 1] = special[at / 512];
    }
    kernel(count, own_array(TYPE(float), 2 * count), (float complex *)a, (float complex *)b);
}
