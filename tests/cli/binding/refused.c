/* Each function but the first is refused, with the words that follow it. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
typedef float wide __attribute__((aligned(32)));
struct matrix { int n; float *data; };
struct shape { int n; };
struct __attribute__((packed)) tight { char c; int i; };
float total; const float table[4]; void elsewhere(float *);
void fine(float *x) { *x = 0; }
void gather(int n, const int *at, const float *x, float *y) { for (int i = 0; i < n; i++) y[i] = x[at[i]]; } // `at[i]`
void far(const uint32_t *at, float *x) { x[*at] = 0; } // past the end of its array: it depends on `*at`
void shifted(int k, const int *at, float *x) { x[(long)*at + k] = 0; } // depends on `*at`
void half_tested(int n, const int *at, float *x) { int k = *at; if (k < n) x[k] = 0; } // before the start
void tested_once(int n, int *at, float *x) { if (*at >= 0 && *at < n) x[*at] = 0; } // depends on `*at`
void sparse(const int *start, float *x) { for (int k = start[0]; k < start[1]; k++) x[k] = 0; } // `start[0]`
void member(const struct shape *s, float *x) { for (int i = 0; i < s->n; i++) x[i] = 0; } // `s->n`
void from_float(float f, float *x) { x[(int)f] = 0; } // depends on `(int)f`
void text(char *s) { while (*s) *s++ = 1; } // depends on `*s`
void doubling(int n, float *x) { for (int i = 1; i < n; i = i * 2 - 3) x[i] = 0; } // depends on `i`
void skipping(int n, float *x) { int k = 0; for (int i = 0; i < n; i++) { x[k] = 0; k += i; } } // depends on `k`
void never_negative(size_t n, float *x) { for (size_t i = n; i >= 0; i--) x[i] = 0; } // `i >= 0`
void halo(int n, float *x) { for (int i = 0; i < n; i++) x[i] = x[i - 1]; } // `x[i - 1]` may fall before the start
void past_row(float A[4][4]) { A[0][4] = 0; } // past the end
void past_table(float *x) { *x = table[4]; } // past the end
void below(int n, float *x) { for (float *p = x + n - 1; p >= x; p--) *p = 0; } // before the start
void rows(int n, float **a) { a[n][0] = 0; } // `a` points to a pointer
void inside(struct matrix *m) { m->data[0] = 0; } // `data` is a pointer
void untyped(void *p) { *(float *)p = 0; } // `p` points to `void`
void packed(struct tight *t) { t->c = 0; } // layout is not known
void extended(long double *x) { *x = 0; } // `long double`
void punned(char *p) { *(float *)p = 0; } // another type than its own
void invented(long address) { *(float *)address = 0; } // not known which array
void maybe_null(int k, float *x) { float *p = k ? x : NULL; *p = 0; } // not known which array
void two_arrays(float *x, float *end) { while (x < end) *x++ = 0; } // different arrays
void dangling(float *x) { float *p; { float t[1] = {0}; p = t; } *x = *p; } // block has ended
void constant(void) { *(float *)table = 1; } // the constant `table` is written
void flags(int n, _Bool *b) { memset(b, 2, n); } // no value of their type
void onto_itself(float *x) { memcpy(x, x + 1, 8); } // onto its own source
float *escapes(float *x) { return x; } // it returns a pointer
void global(float *x) { total += *x; } // `total` is shared
int counter(void) { static int calls; return calls++; } // `calls` is shared
void calls(float *x) { elsewhere(x); } // it calls `elsewhere`
void frees(float *x) { free(x); } // it calls `free`
int recursive(int n) { return n ? recursive(n - 1) : 0; } // recursive
void jumps(float *x) { again: if (*x++ > 0) goto again; } // `goto`
void chooses(int k, float *x) { switch (k) { case 1: x[9] = 0; } } // `switch`
void assembly(float *x) { __asm__("" : : "r"(x)); } // inline assembly
void divides(int *x, const int *by) { *x /= *by; } // divide by zero: it depends on `*by`
void traps(int *x, const int *by) { int d = *by; if (d) *x /= d; } // may overflow
void shifts(int *x, const int *by) { *x >>= *by; } // shift by more than its width
void stack(const int *n) { float t[*n]; t[0] = 0; } // depends on `*n`
void large(void) { float t[1 << 20]; t[0] = 0; } // too much of the stack
int unset(int n) { int k; if (n) k = 1; return k; } // `k` may be read before
_Bool unset_flag(void) { _Bool b[1]; return b[0]; } // a `_Bool` in `b`
int silent(int n) { if (n) return 1; } // without returning a value
void unordered(int i, float *x) { x[i] = x[i++]; } // no fixed order
void aligned(wide *x) { *x = 0; } // promises an alignment
void cast(float *x) { *(float (__attribute__((aligned(64))) *))x = 0; } // promises an alignment
void größe(float *x) { *x = 0; } // not ASCII
void assumed(float *x) { x = __builtin_assume_aligned(x, 32); *x = 0; } // `__builtin_assume_aligned`
void renamed(float *x) __asm__("other");
void renamed(float *x) { *x = 0; } // an asm label
void variadic(int n, ...) {} // `...`
void old(x) float x; {} // old-style
static void hidden(float *x);
void hidden(float *x) { *x = 0; } // it is `static`
inline void absent_here(float *x) { *x = 0; } // it is `inline`
