/* Ways in which kernels are written. A function whose name ends in `_at_most` may use less than its wrapper asks for. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define ROWS 6
#define COLUMNS 7

static const int radius = 2;
static const float weights[5] = {1, 4, 6, 4, 1};

static inline int clamp(int v, int lo, int hi) { return v < lo ? lo : v > hi ? hi : v; }

static void scale_row(int n, int m, double A[n][m], int row, double by)
{
    for (int j = 0; j < m; j++)
        A[row][j] *= by;
}

void gemm(int m, int n, int k, float alpha, const float *restrict a, int lda, const float *b, int ldb, float *c, int ldc)
{
    int i, j, p;
    if (m <= 0 || n <= 0)
        return;
    for (i = 0; i < m; i++)
        for (j = 0; j < n; j++) {
            float dot = 0;
            for (p = 0; p < k; p++)
                dot += a[i * lda + p] * b[p * ldb + j];
            c[i * ldc + j] += alpha * dot;
        }
}

double dot(size_t n, const double *x, const double *y)
{
    double sum = 0;
    for (size_t i = 0; i < n; ++i)
        sum += x[i] * y[i];
    return sum;
}

void axpy(int n, float a, const float *x, int incx, float *y, int incy)
{
    int ix = incx < 0 ? (1 - n) * incx : 0, iy = incy < 0 ? (1 - n) * incy : 0;
    for (int i = 0; i < n; i++, ix += incx, iy += incy)
        y[iy] += a * x[ix];
}

void ends(long n, const float *x, float *y, float *total)
{
    y[0] = x[n];
    for (long i = 1; i < n; i++)
        y[i] = x[i - 1];
    y[n + 2] = *total;
    *total = sqrtf(y[0]);
}

void fixed(int rows, double A[ROWS][COLUMNS], int columns)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            A[i][j] += 1;
}

void tiled(int n, int m, float *b, const float *a)
{
    for (int ii = 0; ii < n; ii += 4)
        for (int jj = 0; jj < m; jj += 3)
            for (int i = ii; i < MIN(ii + 4, n); i++)
                for (int j = jj; j < jj + 3 && j < m; j++)
                    b[j * n + i] = a[i * m + j];
}

void blocks(int n, int block, float *x)
{
    for (int start = 0; start < n; start += block)
        for (int i = start; i < MIN(start + block, n); i++)
            x[i] = 0;
}

void unrolled(int n, float *y, const float *x)
{
    int i = 0;
    for (; i + 3 < n; i += 4) {
        y[i] = x[i] + x[i + 1];
        y[i + 2] = x[i + 2] + x[i + 3];
    }
    for (; i < n; i++)
        y[i] = x[i];
}

void whole_groups(unsigned n, float *y)
{
    for (unsigned i = 0; i < (n & ~3u); i++)
        y[i] = 0;
}

void bumped(int rows, int n, int pitch, int16_t *out, const int16_t *in)
{
    if (n < 1)
        return;
    while (rows--) {
        for (const int16_t *p = in, *end = in + n; p != end;)
            *out++ = *p++;
        in += pitch;
    }
}

void backwards(size_t n, double *x)
{
    for (size_t i = n; i-- > 1;)
        x[i] -= x[i - 1];
}

void differences(size_t n, float *d, const float *x)
{
    for (size_t i = 0; i < n - 1; i++)
        d[i] = x[i + 1] - x[i];
}

void at_least_once(unsigned char n, uint8_t *p)
{
    do
        *p++ = 0;
    while (--n);
}

void halved(int h, int w, float *big, const float *small)
{
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            big[y * w + x] = small[y / 2 * ((w + 1) / 2) + (x >> 1)];
}

void strided(int n, int taps, int step, float *y, const float *x)
{
    int outputs = (n - taps) / step + 1;
    for (int o = 0; o < outputs; o++)
        for (int t = 0; t < taps; t++)
            y[o] += x[o * step + t];
}

void clamped(int n, float *y, const float *x)
{
    for (int i = 0; i < n; i++)
        for (int d = -radius; d <= radius; d++)
            y[i] += weights[d + radius] * x[clamp(i + d, 0, n - 1)];
}

void padded(int h, int w, float *out, const float *in)
{
    for (int y = 0; y < h; y++)
        for (int x = 0; x < w; x++)
            for (int dy = -1; dy <= 1; dy++)
                for (int dx = -1; dx <= 1; dx++) {
                    if (y + dy < 0 || y + dy >= h || (unsigned)(x + dx) >= (unsigned)w)
                        continue;
                    out[y * w + x] += in[(y + dy) * w + x + dx];
                }
}

void banded(int n, int band, float *y, const float *a)
{
    for (int i = 0; i < n; i++)
        for (int j = MAX(0, i - band); j <= MIN(n - 1, i + band); j++)
            y[i] += a[i * n + j];
}

void periodic(int n, float *y, const float *x)
{
    for (int i = 0; i < n; i++)
        y[i] = x[(i + 1) % n] + x[(i + n - 1) % n];
}

void packed(int n, float *lower)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++)
            lower[i * (i + 1) / 2 + j] = 1;
}

void swapped_at_most(int n, int steps, float *now, float *next)
{
    for (int t = 0; t < steps; t++) {
        for (int i = 1; i < n - 1; i++)
            next[i] = now[i - 1] + now[i + 1];
        float *old = now;
        now = next;
        next = old;
    }
}

void rows_copied(int m, int n, float *to, const float *from, float *zeros)
{
    memset(zeros, 0, sizeof(float) * m * n);
    for (int i = 0; i < m; i++)
        memcpy(to + i * n, from + i, n * sizeof *to);
}

void through_helper(int n, int m, double A[n][m], int row)
{
    scale_row(n, m, A, row, 2);
}

void viewed(int n, int m, float *flat)
{
    float (*A)[m] = (void *)flat;
    for (int i = 0; i < n; i++)
        A[i][m - 1] = 0;
}

void buffered(int n, float *x)
{
    float few[5], all[n];
    for (int i = 0; i < n; i++)
        few[i] = all[i] = x[i];
    for (int i = 0; i < n; i++)
        x[i] = few[n - 1 - i] + all[i];
}

void histogram_at_most(int n, const uint8_t *pixel, uint32_t *count)
{
    for (int i = 0; i < n; i++)
        count[pixel[i]]++;
}

void gather_at_most(int n, int size, const int *index, const float *table, float *out)
{
    for (int i = 0; i < n; i++) {
        int k = index[i];
        out[i] = k >= 0 && k < size ? table[k] : 0;
    }
}

int kept_at_most(int n, const float *x, float *out)
{
    int k = 0;
    for (int i = 0; i < n; i++)
        if (x[i] > 0)
            out[k++] = x[i];
    return k;
}

void vote_at_most(int n, const float *score, int *votes)
{
    int best = 0;
    for (int j = 1; j < n; j++)
        if (score[j] > score[best])
            best = j;
    votes[best]++;
}

int find_at_most(int n, const int *x, int wanted)
{
    for (int i = 0; i < n; i++)
        if (x[i] == wanted)
            return i;
    return -1;
}

void settle_at_most(int n, float *x)
{
    float change;
    do {
        change = 0;
        for (int i = 0; i < n; i++)
            change += fabsf(x[i] /= 2);
    } while (change > 1);
}

void quotients(int n, int by, int shift, int *x)
{
    for (int i = 0; i < n; i++)
        x[i] = x[i] / by >> shift;
}

void promised_at_most(float x[static 8], int n)
{
    x[n] = 0;
}

typedef struct {
    float position[3];
    uint8_t tag;
    double mass;
} body_t;

void nudged(int n, int axis, body_t *body, const body_t *by)
{
    for (int i = 0; i < n; i++)
        body[i].position[axis] += (float)by->mass;
}

/* The step is never worked out if there are no parts. */
void chunks(int n, int parts, const float *x, float *o)
{
    int at = 0;
    for (int p = 0; p < parts; p++) {
        o[p] = x[at];
        at += n / parts;
    }
    o[parts] = x[at];
}

void strides_at_most(int n, int kind, float *x)
{
    int at = 0;
    for (int i = 0; i < n; i++) {
        if (kind == 1)
            at += 1;
        else if (kind == 2)
            at += 3;
        else
            break;
    }
    x[at + 4] = 1;
}

void padded_at_most(int width, int outputs, int taps, int stride, int pad, const float *x, const float *w, float *y)
{
    for (int o = 0; o < outputs; o++)
        for (int t = 0; t < taps; t++) {
            int at = o * stride + t - pad;
            if (at >= 0 && at < width)
                y[o] += x[at] * w[t];
        }
}

#define LESSER(a, b) ((a) < (b) ? (a) : (b))
void blocked(size_t m, size_t n, size_t k, const float *a, size_t lda, const float *b, float *c)
{
    if (!m || !n || !k)
        return;
    for (size_t ii = 0; ii < m; ii += 2)
        for (size_t jj = 0; jj < n; jj += 2)
            for (size_t kk = 0; kk < k; kk += 2)
                for (size_t i = ii; i < LESSER(ii + 2, m); i++)
                    for (size_t j = jj; j < LESSER(jj + 2, n); j++)
                        for (size_t p = kk; p < LESSER(kk + 2, k); p++)
                            c[i * n + j] += a[i * lda + p] * b[p * n + j];
}
