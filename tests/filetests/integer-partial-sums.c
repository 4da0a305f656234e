// recipe: vectorize j; jam j 2
#include "drive.h"

static void kernel(int n, int m, const short *a, int *sums, int *peaks)
{
    for (int i = 0; i < n; i++) {
        int sum = i, peak = -5;
        for (int j = 0; j < m; j++) {
            sum += a[i * m + j];
            peak = MAX(peak, a[i * m + j]);
        }
        sums[i] = sum;
        peaks[i] = peak;
    }
}

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    short *a = own_array(TYPE(short), n * m);
    int *sums = own_array(TYPE(int), n);
    kernel(n, m, a, sums, own_array(TYPE(int), n));
}
