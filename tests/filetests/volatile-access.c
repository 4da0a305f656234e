// declined: volatile
#include "drive.h"

static void kernel(int n, volatile float *port)
{
    for (int i = 0; i < n; i++)
        *port = i;
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(float), 1));
}
