// recipe: at S1; interchange i element; at S2; vectorize element
#include "drive.h"
#include <string.h>

static void kernel(int n, int m, float *a, const float *first, unsigned char *marks)
{
    for (int i = 0; i < n; i++) {
        memcpy(a + i * m, first, m * sizeof a[i * m]);
        unsigned char *row = marks + i * m;
        memset(row, i * 37, m * sizeof *row);
    }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    float *a = own_array(TYPE(float), n * m), *first = own_array(TYPE(float), m);
    kernel(n, m, a, first, own_array(TYPE(char), n * m));
}
