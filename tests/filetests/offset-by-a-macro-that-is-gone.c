// recipe: unroll j 2
#include "drive.h"

static void kernel(int n, float *buffer, const float *taps)
{
#define HISTORY 32
    float *tail = buffer + HISTORY;
#undef HISTORY
    for (int i = 0; i < n; i++)
        for (int j = 0; j < 8; j++)
            tail[i] += buffer[i + j] * taps[j];
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    float *buffer = own_array(TYPE(float), 64);
    kernel(n % 16, buffer, own_array(TYPE(float), 8));
}
