// recipe: interchange j i
// guarded
#include "drive.h"

struct body {
    float x, y, z;
};

static void kernel(int n, int m, struct body **bodies, const float *pull)
{
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++)
            bodies[i]->z = bodies[i]->z * pull[j] + bodies[i]->x;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    void *bodies = row_table(TYPE(float), n, 3);
    kernel(n, m, bodies, own_array(TYPE(float), m));
}
