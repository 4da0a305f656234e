// recipe: at S3; order row i; tile o=8; order o.1 block; jam row 4; vectorize o; pack weights before block along o
// model: in[4*block+row][i] * weights[o][i]
#include "drive.h"

static void kernel(int blocks, int outputs, int inputs, float *out, const float *in, const float *weights)
{
    for (int block = 0; block < blocks; block++)
        for (int o = 0; o < outputs; o++) {
            float sums[4];
            for (int row = 0; row < 4; row++)
                sums[row] = 0;
            for (int i = 0; i < inputs; i++) {
                float weight = weights[o * inputs + i];
                for (int row = 0; row < 4; row++)
                    sums[row] += in[(4 * block + row) * inputs + i] * weight;
            }
            for (int row = 0; row < 4; row++)
                out[(4 * block + row) * outputs + o] = sums[row];
        }
}

static void call(int n, int m, int p)
{
    float *out = shared_array(TYPE(float), 4 * n * m), *weights = shared_array(TYPE(float), m * p);
    kernel(n, m, p, out, own_array(TYPE(float), 4 * n * p), weights);
}
