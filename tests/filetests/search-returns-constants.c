// recipe: search
// The constants take the function's type, so nothing draws a warning.
#include "drive.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wconversion"
static unsigned char kernel(int n, const char *p)
{
    for (int i = 0; i < n; i++) {
        if (!p[i])
            return 1;
        if (p[i] == 3)
            return 2;
    }
    return 0;
}
#pragma GCC diagnostic pop

static void call(int n, UNUSED int m, UNUSED int p)
{
    note(kernel(n, own_array(TYPE(char), n)));
}
