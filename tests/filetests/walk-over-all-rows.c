// recipe: interchange j i
#include "drive.h"

static float grid[40][40];

static void kernel(int n, int m)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            (&grid[0][0])[i * m + j] += i - j;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, m);
    for (int i = 0; i < 40; i++)
        note(grid[i][i]);
}
