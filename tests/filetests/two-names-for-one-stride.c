// recipe: in kernel#2; at S4; vectorize j
// model: ==
// guarded
// The struct is read after a jump may have left the loop, but the function has followed its pointer already.
#include "drive.h"

struct matrix { int columns; unsigned *data; };

static void kernel(int n, const struct matrix *a)
{
    unsigned *cells = a->data;
    for (int i = 1; i < n; i++) {
        if (cells[(i - 1) * n] % 17 == 0)
            return;
        for (int j = 0; j < n; j++)
            a->data[i * a->columns + j] += cells[(i - 1) * n + j];
    }
}

static void call(int n, int m, UNUSED int p)
{
    kernel(n, &(struct matrix){n + m % 2, own_array(TYPE(int), n * (n + 1))});
}
