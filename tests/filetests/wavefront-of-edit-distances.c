// recipe: skew j i 1; vectorize i; unroll j 4
#include "drive.h"

static void kernel(int n, int m, int table[][m + 1], const unsigned char *a, const unsigned char *b)
{
    for (int i = 1; i <= n; i++)
        for (int j = 1; j <= m; j++) {
            int replaced = table[i - 1][j - 1] + (a[i - 1] % 4 != b[j - 1] % 4);
            table[i][j] = MIN(replaced, MIN(table[i - 1][j], table[i][j - 1]) + 1);
        }
}

static void call(int n, int m, UNUSED int p)
{
    unsigned char *a = own_array(TYPE(unsigned char), n + 20), *b = own_array(TYPE(unsigned char), m + 20);
    kernel(n + 20, m + 20, (void *)indices((n + 21) * (m + 21), 100), a, b);
}
