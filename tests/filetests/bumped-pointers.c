// recipe: at S2; jam left_step 2
// model: S2: sum[left_step] = sum[left_step] + in[
// model: S3: out[left_step] = sum[left_step];
#include "drive.h"

static void kernel(unsigned left, unsigned taps, const float *in, const float *weights, float *out)
{
    while (left--) {
        const float *sample = in++, *weight = weights;
        float sum = 0;
        for (unsigned pairs = taps >> 1; pairs > 0; pairs--) {
            sum += *sample++ * *weight;
            weight += 2;
        }
        *out++ = sum;
    }
    note(out[0]);
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *in = own_array(TYPE(float), n + m), *weights = own_array(TYPE(float), m);
    kernel(n, m, in, weights, own_array(TYPE(float), n + 1));
}
