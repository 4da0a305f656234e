// recipe: interchange j i
// model: S1: counts[i][label[i][j]] =
#include "drive.h"

static void kernel(int n, int m, int kinds, int counts[n + 1][kinds], const int *label)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            counts[i][label[i * m + j]] += j;
}

static void call(int n, int m, int p)
{
    int *label = indices(n * m, p + 1);
    kernel(n, m, p + 1, own_array(TYPE(int), (n + 1) * (p + 1)), label);
}
