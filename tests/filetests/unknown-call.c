// declined: `note`
#include "drive.h"

static void kernel(int n, int m, double a[n + 2][m + 2])
{
    for (int i = 0; i < n; i++)
        note(a[i][m]);
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(double), (n + 2) * (m + 2)));
}
