// recipe: vectorize i
#include "drive.h"

typedef int wide_int __attribute__((aligned(8)));
struct __attribute__((aligned(16))) before { int x, y; };
struct after { int x, y, z; } __attribute__((aligned(16)));
struct first { _Alignas(16) int x; int y; };
struct later { int x; int y __attribute__((aligned(8))); int z; };
struct computed { int x, y; } __attribute__((aligned(2 * sizeof(long))));
struct named { int x; wide_int y; };
struct both { _Alignas(16) int x, y; };
struct holder { int x; struct before inner; };

static void kernel(int n, int *out, const struct before *a, const struct after *b, const struct first *c,
                   const struct later *d, const struct computed *e, const struct named *f, const struct holder *g,
                   const struct both *h)
{
    for (int i = 0; i < n; i++)
        out[i] = a[i].y ^ b[i].z ^ c[i].y ^ d[i].y ^ e[i].y ^ f[i].y ^ g[i].inner.y ^ h[i].y;
}

#define STRUCTS(name) own_array(TYPE(int), n * sizeof(struct name) / sizeof(int))

static void call(UNUSED int n, UNUSED int m, UNUSED int p)
{
    kernel(n, own_array(TYPE(int), n), STRUCTS(before), STRUCTS(after), STRUCTS(first), STRUCTS(later),
           STRUCTS(computed), STRUCTS(named), STRUCTS(holder), STRUCTS(both));
}
