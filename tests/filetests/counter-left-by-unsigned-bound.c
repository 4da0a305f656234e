// recipe: unroll k 2
#include "drive.h"

static void kernel(unsigned n, unsigned m, unsigned p, unsigned *total)
{
    int i = -1, j = -2, k = -3;
    for (i = n; i-- > 0;)
        for (j = i; j < (long)m; j++)
            for (k = p; k-- > 0;)
                total[j] += k;
    note(i), note(j), note(k);
}

static void call(int n, int m, int p)
{
    kernel(n, m, p, own_array(TYPE(unsigned), m));
}
