// recipe: vectorize i@S1; unroll i@S2 2
#include "drive.h"

static void kernel(int steps, int n, float *now, float *next)
{
    for (int t = 0; t < steps; t++) {
        for (int i = 1; i < n - 1; i++)
            next[i] = (now[i - 1] + now[i + 1]) * 0.5f;
        float *old = now;
        now = next;
        next = old;
    }
    note(now[n / 2]);
    note(next[n / 2]);
}

static void call(int n, int m, UNUSED int p)
{
    float *now = own_array(TYPE(float), n + 1);
    kernel(m, n, now, own_array(TYPE(float), n + 1));
}
