// recipe: in kernel; vectorize x
// One call defines two functions through another macro. The line numbers stay as they were.
#include "drive.h"

#define GAIN 3
#define SCALE(NAME, T, STEP)                      \
    static int NAME(T *out, const T *in, int n)   \
    {                                             \
        for (int x = 0; x < n; x++)               \
            out[x] = GAIN * in[STEP * x] -STEP;   \
        return __LINE__;                          \
    }
#define BOTH(STEM, T) SCALE(STEM##nel, T, 2) SCALE(STEM##b, T, 1)

BOTH(ker, short)
SCALE(untouched, int, 1)

static void call(int n, UNUSED int m, UNUSED int p)
{
    note(kernel(own_array(TYPE(short), n), own_array(TYPE(short), 2 * n), n));
    note(kerb(own_array(TYPE(short), n), own_array(TYPE(short), n), n));
    untouched(own_array(TYPE(int), n), own_array(TYPE(int), n), n);
    note(__LINE__);
}
