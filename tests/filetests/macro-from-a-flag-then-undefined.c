// declined: is not the same as at the loop
// A rebuild with -DGAIN=3 would leave no trace at the loop.
#ifndef GAIN
#define GAIN 2
#endif
static int scaled(int x) { return GAIN * x; }
#undef GAIN

void kernel(int n, int *a)
{
    for (int i = 0; i < n; i++)
        a[i] = scaled(a[i]);
}
