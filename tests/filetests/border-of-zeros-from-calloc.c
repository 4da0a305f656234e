// recipe: in kernel; fold middle.data; block rows=4 S1:element_row-1..element_row+1 S2:y-1..y+1 S3:y
// The second pass reads the first and last column, which only `calloc` has written.
#include <stdlib.h>
#include "drive.h"

typedef struct { int w, h; float *data; } image;

static image blank(int w, int h)
{
    image made = {w, h, calloc((size_t)w * h, sizeof(float))};
    return made;
}

static void across(image in, image to)
{
    for (int y = 0; y < in.h; y++)
        for (int x = 1; x < in.w - 1; x++) to.data[y * in.w + x] = in.data[y * in.w + x - 1] + in.data[y * in.w + x + 1];
}

static void down(image in, image to)
{
    for (int y = 1; y < in.h - 1; y++)
        for (int x = 0; x < in.w; x++) to.data[y * in.w + x] = in.data[(y - 1) * in.w + x] - in.data[(y + 1) * in.w + x];
}

static void kernel(image in, image out)
{
    image middle = blank(in.w, in.h);
    across(in, middle);
    down(middle, out);
    free(middle.data);
}

static void call(int n, int m, UNUSED int p)
{
    image in = {m, n, own_array(TYPE(float), n * m)}, out = {m, n, own_array(TYPE(float), n * m)};
    kernel(in, out);
}
