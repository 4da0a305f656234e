// declined: which of them the loops use is not known
#include "drive.h"

static void kernel(int n, int m, float **a, const float *wanted)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            if (wanted[i] > 0)
                a[i][j] = 1;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float **a = row_table(TYPE(float), n, m);
    kernel(n, m, a, own_array(TYPE(float), n));
}
