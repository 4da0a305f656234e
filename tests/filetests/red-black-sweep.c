// recipe: at S1; tile i=4 j=4
// model: u[i+1][
#include "drive.h"

static void kernel(int n, float *u)
{
    for (int colour = 0; colour < 2; colour++)
        for (int i = 1; i < n - 1; i++)
            for (int j = 1 + (i + colour) % 2; j < n - 1; j += 2)
                u[i * n + j] = 0.5f * (u[i * n + j - 1] + u[(i + 1) * n + j]);
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), n * n));
}
