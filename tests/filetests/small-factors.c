// recipe: vectorize x 16; factors 64
// The weight is inside the tested range in some calls, and on each side of it in others.
#include "drive.h"

static void kernel(int n, unsigned char *out, const unsigned char *a, const unsigned char *b, int weight)
{
    for (int x = 0; x < n; x++) {
        int v = (a[x] * weight + b[x] * (64 - weight) + 32) >> 6;
        out[x] = (unsigned char)(v < 0 ? 0 : v > 255 ? 255 : v);
    }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    static const int weights[] = {-65, -64, -1, 0, 20, 64, 65, 128, 129, 65536};
    const struct drive_type byte = TYPE(unsigned char);
    choose_data(WITH_EXTREMES);
    for (int at = 0; at < 10; at++)
        kernel(n, own_array(byte, n), own_array(byte, n), own_array(byte, n), weights[at]);
}
