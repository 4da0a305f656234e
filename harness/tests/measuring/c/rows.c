/* Updates a matrix whose rows have gaps between them. Macros choose how it behaves. */
#include "probes.h"

#ifndef MAIN
#define MAIN update(20, a, x)
#endif
#ifndef SEED
#define SEED 1
#endif
#ifndef GUARD
#define GUARD 1
#endif
#ifndef TUNED
#define TUNED 0
#endif
#ifndef NEST
#define NEST
#endif
#ifndef STRIDE
#define STRIDE 24
#endif

struct arguments {
    long n, stride;
    double *a, *x;
};

/* The nest uses up a global and a local, so it can only be repeated if both are restored. */
static int row;

static int update(long n, double *a, double *x)
{
    volatile long left = n;
    row = 0;
    if (nestune_enter(0) && GUARD) {
        struct arguments arguments = {n, STRIDE, a, x};
        nestune_parameter(3, n);
        nestune_array("a", 'f', 8, 1, a, 2, DIMS(0, n - 1, STRIDE * 8, 0, 0, n - 1, 8, 0));
        nestune_array("x", 'f', 8, 0, x, 1, DIMS(0, n - 1, 8, 0));
        nestune_state(&row, sizeof row);
        nestune_accept(&arguments, sizeof arguments);
    }
    int is_tuned = nestune_begin(0) && TUNED;
    if (!is_tuned) {
        NEST;
    }
    for (; left > 0; left--, row++)
        for (long j = 0; j < n; j++)
            a[row * STRIDE + j] += x[j] * x[row];
    if (is_tuned && TUNED == 2)
        a[STRIDE + 2] = 7;
    nestune_end(0);
    return 0;
}

static void log_run(const char *path)
{
    FILE *log = fopen(path, "a");
    fputc('.', log);
    fclose(log);
}

int main(int argc, char **argv)
{
    double *x = malloc(20 * sizeof *x), *a = calloc(20 * STRIDE, sizeof *a);
    for (int i = 0; i < 20; i++)
        x[i] = (i + SEED) / 7.0;
    a[5] = NAN;
    puts("the program's own output");
    MAIN;
    return 0;
}
