// recipe: interchange j i
#include "drive.h"

struct point {
    float x, y;
};

static struct point moved(struct point from, float by)
{
    return (struct point){from.x + by, .y = from.x - from.y};
}

static void kernel(int n, int m, struct point *all, const float *by)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            all[i * m + j] = moved(all[i * m + j], by[j]);
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    void *all = own_array(TYPE(float), 2 * n * m);
    kernel(n, m, all, own_array(TYPE(float), m));
}
