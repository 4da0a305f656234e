// recipe: in kernel; fuse S2:i S4:i; at S2; vectorize i
#include "drive.h"

static void step(int n, float by, const float *along, float *x) { for (int i = 0; i < n; i++) x[i] -= by * along[i]; }

static float norm(int n, const float *x)
{
    float sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    return sum;
}

static float kernel(int n, const float *along, float *x)
{
    float length;
    step(n, 0.3f, along, x);
    length = norm(n, x);
    return length;
}

static void call(int n, UNUSED int m, UNUSED int p)
{
    float *along = own_array(TYPE(float), n);
    note(kernel(n, along, own_array(TYPE(float), n)));
}
