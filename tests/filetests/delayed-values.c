// recipe: at S1; vectorize i; at S6; vectorize i
// model: ? in[i-2] : newer)
// model: ? sample[i-1] : state)
#include "drive.h"

static void kernel(int n, float *out, const float *in, float *state)
{
    float newer = state[1], older = state[2];
    for (int i = 0; i < n; i++) {
        float now = in[i];
        out[i] = now + 2 * newer + older;
        older = newer;
        newer = now;
    }
    for (int i = 0; i < n; i++) {
        float sample = out[i];
        out[i] = sample - state[0] / 2;
        state[0] = sample;
    }
    note(newer), note(older);
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, shared_array(TYPE(float), n), shared_array(TYPE(float), n), own_array(TYPE(float), 3));
}
