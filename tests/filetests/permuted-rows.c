// recipe: interchange i j
// guarded
// The rows are in too many rising runs to merge at once. In the second call, two of them overlap.
#include <stdio.h>

enum { ROWS = 101, LENGTH = 400 };

__attribute__((noinline)) void kernel(int n, int m, unsigned **row)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++)
            row[i][j] = row[i][j] * 3 + i;
}

int main(void)
{
    static unsigned cells[(ROWS + 1) * LENGTH];
    unsigned *row[ROWS], digest = 0;
    for (int i = 0; i < ROWS; i++)
        row[i] = cells + i * 37 % ROWS * LENGTH;
    kernel(ROWS, LENGTH, row);
    row[70] = row[20] + 1;
    kernel(ROWS, LENGTH, row);
    for (int e = 0; e < (ROWS + 1) * LENGTH; e++)
        digest = digest * 31 + cells[e];
    printf("%u\n", digest);
}
