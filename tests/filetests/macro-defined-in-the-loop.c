// recipe: vectorize i
#include "drive.h"

#if !defined SKIP_KERNEL && !defined HAS_KERNEL
#define HAS_KERNEL
static void kernel(int n, float *y, const float *x)
{
    for (int i = 0; i < n; i++) {
#define TAP(k) (x[i + k] * (k + 1))
        y[i] = TAP(0) + TAP(1) + TAP(2);
    }
}
#endif

static void call(int n, int m, int p)
{
    kernel(n, own_array(TYPE(float), n + m), own_array(TYPE(float), n + p + 2));
}
