/* Prints one core's peak GFLOP/s in double, and the GB/s at which it streams three arrays through memory. */
#include <stdio.h>

#include "clock.h"

#if defined __AVX512F__
enum { LANES = 8 };
#elif defined __AVX__
enum { LANES = 4 };
#else
enum { LANES = 2 };
#endif
enum { CHAINS = 12, STEPS = 10000000, LENGTH = 1 << 24, ROUNDS = 9 };
typedef double vector __attribute__((vector_size(8 * LANES)));

static double a[LENGTH], b[LENGTH], c[LENGTH];
static volatile double unknown = 0.5;

static void multiply_add(void)
{
    vector chains[CHAINS], factor = (vector){0} + unknown;
    for (int i = 0; i < CHAINS; i++)
        chains[i] = factor + (double)i;
    for (int step = 0; step < STEPS; step++)
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * factor + factor;
    for (int i = 1; i < CHAINS; i++)
        chains[0] += chains[i];
    unknown = chains[0][0] / (2 * CHAINS);
}

static void triad(void)
{
    double factor = unknown;
    for (int i = 0; i < LENGTH; i++)
        a[i] = b[i] + factor * c[i];
    __asm__ volatile("" : : "r"(a) : "memory");
}

int main(void)
{
    double arithmetic = 1e9, memory = 1e9, start;
    for (int i = 0; i < LENGTH; i++)
        b[i] = c[i] = i;
    for (int round = 0; round < ROUNDS; round++) {
        start = now();
        multiply_add();
        keep_best(&arithmetic, start);
        start = now();
        triad();
        keep_best(&memory, start);
    }
    printf("%f %f\n", 2e-9 * LANES * CHAINS * STEPS / arithmetic, 1e-9 * 3 * sizeof a / memory);
}
