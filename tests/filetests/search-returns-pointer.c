// recipe: search
// model: if (p[step] == c) { nt_result = step; nt_exit = 1; break; } step = step + 1L; }
// The bound lies far past the end of the array, as `memchr` allows if the byte is there.
#include "drive.h"

static void *kernel(const void *bytes, int c, size_t n)
{
    const unsigned char *p = bytes;
    while (n--) {
        if (*p == (unsigned char)c)
            return (void *)p;
        p++;
    }
    return 0;
}

static void call(int n, int m, UNUSED int p)
{
    unsigned char *bytes = own_array(TYPE(char), n + 1), *found = kernel(bytes, m, n);
    note(found ? found - bytes : -1);
    note((unsigned char *)kernel(bytes, bytes[n], 1000000) - bytes);
}
