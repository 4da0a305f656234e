// recipe: vectorize i
// model: total = total + ((n - i) *
#include "drive.h"

/* The first two terms times their weights do not fit an `int`, though each of the original's sums does. */
static void kernel(int n, const int *x, int sum, int total)
{
    for (int i = 0; i < n; i++) {
        sum += x[i];
        total += sum;
    }
    note(sum), note(total);
}

static void call(int n, int m, int p)
{
    int *x = indices(n + 2, 1000);
    x[0] = 2000000000, x[1] = -2000000000;
    kernel(n, x, m, p);
}
