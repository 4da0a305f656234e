/* A quantised linear layer: 8-bit activations and weights, summed in 32 bits. */
#include <stdint.h>

#pragma nestune size(tokens=256, inputs=1024, outputs=768)
void linear8(int tokens, int inputs, int outputs, int32_t *y, const int8_t *x, const int8_t *weight)
{
    for (int t = 0; t < tokens; t++)
        for (int o = 0; o < outputs; o++) {
            int32_t sum = 0;
            for (int i = 0; i < inputs; i++)
                sum += x[t * inputs + i] * weight[o * inputs + i];
            y[t * outputs + o] = sum;
        }
}
