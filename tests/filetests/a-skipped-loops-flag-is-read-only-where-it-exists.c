// recipe: in kernel; fuse S1:y S2:r+1; fuse S1:x S2:s+2; block b=4 inside x S1:0 S2:0 S3:d S4:0; block rows=8 S1:y S2:y+1 S3:y+2 S4:y+3
// The fused loops start a row before the first flag, which lies at the start of the scratch memory.
#include "drive.h"
void kernel(int h, int w, const int *mask, int (*grid)[3], int *spare)
{
#pragma scop
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            spare[y * w + x] = grid[y * w + x][0] / 2;
    for (int r = 0; r < h; r++)
        for (int s = 0; s < w; s++)
            if (mask[r * w + s])
                for (int d = 0; d < 3; d++)
                    grid[r * w + s][d] = spare[r * w + s] - d;
            else
                grid[r * w + s][1] = 1;
#pragma endscop
}
static void call(int n, int m, UNUSED int p)
{
    void *grid = own_array(TYPE(int), 3 * n * m), *spare = own_array(TYPE(int), n * m);
    int *mask = indices(n * m, 2);
    begin_call(0);
    kernel(n, m, mask, grid, spare);
    end_call();
}
