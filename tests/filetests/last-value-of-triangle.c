// recipe: in kernel; interchange j i; in kernel#2; unroll i 2
// model: t[j][i] = a[i][j];
#include "drive.h"

static void kernel(int n, int m, float *a)
{
    float t = 7;
    for (int j = 0; j < m; j++)
        for (int i = 0; i < n; i++) {
            t = a[i * m + j];
            a[i * m + j] = t * t;
        }
    note(t);
    for (int j = 0; j < m; j++)
        for (int i = j; i < n; i++) {
            t = a[i * m + j];
            a[i * m + j] = t - 1;
        }
    note(t);
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, m, own_array(TYPE(float), n * m));
}
