// recipe: block terms=4 inside i S1:j S2:k
// refused: is illegal
#include "drive.h"

static void kernel(int n, unsigned best[][n + 1])
{
    for (int i = n - 1; i >= 0; i--)
        for (int j = i + 1; j < n; j++) {
            best[i][j] = MIN(best[i][j], best[i][j - 1] + 1);
            for (int k = i + 1; k < j; k++)
                best[i][j] = MAX(best[i][j], best[i][k] + best[k + 1][j]);
        }
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(unsigned), (n + 1) * (n + 1)));
}
