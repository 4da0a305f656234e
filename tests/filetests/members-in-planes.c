// recipe: deinterleave cells; at S1; vectorize i; at S2; vectorize i
#include "drive.h"

struct cell { float place, speed, spare; };

static void push(int n, const float *force, struct cell *all) { for (int i = 0; i < n; i++) all[i].speed += force[i]; }
static void move(int n, struct cell *all) { for (int i = 0; i < n; i++) all[i].place += all[i].speed; }

static void kernel(int n, int steps, const float *force, struct cell *cells)
{
    for (int t = 0; t < steps; t++) {
        push(n, force, cells);
        move(n, cells);
    }
}

static void call(int n, int m, UNUSED int p)
{
    float *force = own_array(TYPE(float), n);
    kernel(n, m, force, own_array(TYPE(float), 3 * n));
}
