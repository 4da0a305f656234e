// recipe: vectorize x; align x
// The arrays end where the conditions do, and `spare` is null unless some element needs it.
#include "drive.h"

static APART void kernel(int n, int m, float *out, const float *in, const signed char *gate, const float *spare)
{
    for (int y = 0; y < m; y++)
        for (int x = 0; x < n; x++) {
            float sum = (x > 0 ? in[y * n + x - 1] : 0.5f) + (x + 2 < n ? in[y * n + x + 2] : 2.0f);
            if (gate[x] > 100)
                sum *= *spare;
            sum += gate[x] > 110 ? in[y * n + x] * *spare : 1.0f;
            if (gate[x] & 1)
                out[y * n + x] = sum;
        }
}

static void call(int n, int m, UNUSED int p)
{
    signed char *gate = own_array(TYPE(signed char), n);
    float *spare = NULL;
    for (int x = 0; x < n; x++)
        if (gate[x] > 100)
            spare = own_array(TYPE(float), 1);
    float *in = own_array(TYPE(float), n * m);
    kernel(n, m, own_array(TYPE(float), n * m), in, gate, spare);
}
