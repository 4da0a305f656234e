#include <time.h>

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

/* Lowers `*best` to the time since `start`, if that is less. */
static void keep_best(double *best, double start)
{
    double seconds = now() - start;
    *best = seconds < *best ? seconds : *best;
}
