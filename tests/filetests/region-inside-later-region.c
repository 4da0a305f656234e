// recipe: in kernel; vectorize j
// model: for i from 0 to m - 1
// The whole nest is `kernel#2`. A recipe for its inner loop, which was the only region once, still applies.
#include <string.h>
#include "drive.h"

static int widen(short half)
{
    unsigned short bits;
    memcpy(&bits, &half, sizeof bits);
    return bits;
}

static void kernel(int m, int n, int *out, const short *scale, const int *a)
{
    for (int i = 0; i < m; i++) {
        int sum = 0;
        for (int j = 0; j < n; j++)
            sum += a[i * n + j];
        out[i] = sum + widen(scale[i]);
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(m, n, own_array(TYPE(int), m), own_array(TYPE(short), m), own_array(TYPE(int), n * m));
}
