// recipe: at S2; vectorize y; pack in before y
// model: next_last[y][x]
#include "drive.h"

/* The recipe needs no rewrite, and could not pack the reads that the rewritten statement makes under a condition. */
static void kernel(int n, int m, float *out, const float *in)
{
    for (int y = 0; y < m; y++) {
        float last = 0;
        for (int x = 0; x < n; x++) {
            out[y * n + x] = in[y * n + x] - last;
            last = in[y * n + x];
        }
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(float), n * m), own_array(TYPE(float), n * m));
}
