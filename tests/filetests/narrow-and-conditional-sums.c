// recipe: vectorize i; jam i 2
#include "drive.h"

static void kernel(int n, const short *level, const unsigned char *bytes)
{
    short peak = -7, low = 9;
    unsigned char parity = 3, total = 200;
    int positive = 0, gated = 5;
    for (int i = 0; i < n; i++) {
        if (level[i] > peak)
            peak = level[i];
        low = level[i] < low ? level[i] : low;
        parity ^= bytes[i];
        total -= level[i];
        if (level[i] > 0)
            positive++;
        if (bytes[i] & 1)
            gated += level[i];
    }
    note(peak), note(low), note(parity), note(total), note(positive), note(gated);
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n * m, own_array(TYPE(short), n * m), own_array(TYPE(unsigned char), n * m));
}
