//! The output is as safe to call as the original, and leaves to it the calls that it would be slow on.

use crate::common::{self, compare};

const PRODUCT: &str = "
__attribute__((noinline)) void kernel(int m, int n, int k, float *c, const float *a, const float *b)
{
    for (int i = 0; i < m; i++)
        for (int l = 0; l < k; l++)
            if (SKIP a[i * k + l] != 0)
                for (int j = 0; j < n; j++)
                    c[i * n + j] += a[i * k + l] * b[l * n + j];
}
#define N 64
static float a[N * N], b[N * N], c[N * N];
";
const PACKED: &str = "tile l=64 j=64; vectorize j; pack b before l";

/// How often the fast path runs. The program must print what it does with the original.
fn fast_runs(source: &str, recipe: &str, flags: &[&str]) -> u64 {
    let output = common::rewrite(&common::analyse_kernel(source), recipe);
    compare(source, &output, &[&["gcc", "-O2"], flags].concat()).unwrap()
}

fn product(headers: &str, main: &str) -> String {
    let includes: String = headers.split(' ').map(|header| format!("#include <{header}.h>\n")).collect();
    format!("#define _GNU_SOURCE\n#include <stdio.h>\n{includes}{}{main}", PRODUCT.replace("SKIP", "1 ||"))
}

#[test]
fn scratch_memory_needs_no_allocator_and_survives_a_jump() {
    let main = r#"
static sigjmp_buf back;
static void leave(int signal) { siglongjmp(back, signal); }
static int is_inside;
void *__real_malloc(size_t);
void *__wrap_malloc(size_t bytes) { if (is_inside) abort(); return __real_malloc(bytes); }
static long pages(void) { long all = 0; FILE *f = fopen("/proc/self/statm", "r"); if (fscanf(f, "%ld", &all) != 1) abort(); fclose(f); return all; }
int main(void)
{
    volatile long before = 0;
    float *locked = mmap(0, sizeof c, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, leave);
    for (volatile int turn = 0; turn <= 300; turn++) {
        before = turn == 1 ? pages() : before;
        is_inside = 1;
        if (!sigsetjmp(back, 1))
            kernel(N, N, N, turn < 300 ? locked : c, a, b);
        is_inside = 0;
    }
    printf("%ld\n", pages() - before);
}"#;
    assert_eq!(fast_runs(&product("setjmp signal stdlib sys/mman", main), PACKED, &["-Wl,--wrap=malloc"]), 1);
}

#[test]
fn scratch_memory_is_seldom_mapped_again_as_the_sizes_grow() {
    let main = r#"
static long faults(void) { struct rusage used; getrusage(RUSAGE_SELF, &used); return used.ru_minflt; }
int main(void)
{
    static float x[4000], y[4000 * 16];
    memset(x, 0, sizeof x), memset(y, 0, sizeof y);
    long before = faults();
    for (int k = 2000; k < 4000; k++)
        kernel(1, 16, k, c, x, y);
    printf("%d\n", faults() - before < 2000);
}"#;
    assert_eq!(fast_runs(&product("string sys/resource", main), "vectorize j; pack b before i; least 1", &[]), 2000);
}

#[test]
fn a_signal_handler_may_call_it_in_the_middle_of_a_call() {
    let main = r#"
static float *locked;
static void mend(int signal) { kernel(N, N, N, c, b, a); mprotect(locked, sizeof c, PROT_READ | PROT_WRITE); }
int main(void)
{
    for (int e = 0; e < N * N; e++)
        a[e] = e % 7, b[e] = e % 11;
    locked = mmap(0, sizeof c, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, mend);
    kernel(N, N, N, locked, a, b);
    printf("%a %a\n", c[N * N - 2], locked[N * N - 2]);
}"#;
    assert_eq!(fast_runs(&product("signal sys/mman", main), PACKED, &[]), 2);
}

#[test]
fn its_frame_is_small() {
    let source = product("stdlib", "int main(void) { kernel(N, N, N, c, a, b); }");
    let recipe = "tile l=48 j=64; vectorize j; pack b before l";
    assert_eq!(fast_runs(&source, recipe, &["-Werror=stack-usage=3000"]), 1);
}

#[test]
fn scratch_memory_stays_in_proportion_to_the_arrays() {
    let main = "int main(void) { static float x[400000], y[400000]; kernel(1, 1, 400000, c, x, y); kernel(N, N, N, c, a, b); }";
    assert_eq!(fast_runs(&product("stdlib", main), "tile j=64; vectorize j; pack b before l", &[]), 1);
}

#[test]
fn small_thin_and_sparse_calls_run_the_original() {
    let main = "
int main(void)
{
    for (int e = 0; e < N * N; e++)
        a[e] = 1, b[e] = e % 50 == 0;
    kernel(4, 8, 4, c, a, b), kernel(N, 7, N, c, a, b), kernel(N, N, N, c, b, a);
    kernel(N, 8, N, c, a, b);
}";
    let source = PRODUCT.replace("SKIP", "") + main;
    let runs = |clauses| fast_runs(&source, &format!("at S2; vectorize j; {clauses}"), &[]);
    assert_eq!(
        ["least 1", "least 129", "least n=8", "dense 20", "least 129; least n=8; dense 20"].map(runs),
        [4, 3, 3, 3, 1]
    );
}

#[test]
fn rows_are_compared_only_where_the_loops_repay_it() {
    let source = "
__attribute__((noinline)) void kernel(int m, int n, float **y, float **x)
{
    for (int i = 0; i < m; i++)
        for (int j = 0; j < n; j++)
            y[i][j] += x[i][j];
}
int main(void)
{
    static float cells[128][600], *rising[128], *mixed[128];
    for (int i = 0; i < 128; i++)
        rising[i] = cells[i], mixed[i] = cells[i * 37 % 128];
    kernel(64, 3, rising, rising + 64), kernel(64, 60, rising, rising + 64);
    kernel(64, 60, mixed, mixed + 64), kernel(64, 600, mixed, mixed + 64);
}";
    assert_eq!(["vectorize j", "vectorize j; least 1"].map(|recipe| fast_runs(source, recipe, &[])), [4, 2]);
}

#[test]
fn rows_between_their_own_tables_need_no_sorting() {
    let source = r#"
#include <stdio.h>
__attribute__((noinline)) void kernel(int n, long ***y)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < 32; k++)
                y[i][j][k] = 3 * y[i][j][k] + k;
}
int main(void)
{
    static struct { long *rows[8], cells[8][32]; } planes[8];
    long **y[8];
    for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++)
            y[i] = planes[i].rows, y[i][j] = planes[i].cells[j];
    kernel(8, y);
    y[5][3] = y[5][2] + 1, kernel(8, y);
    y[5][3] = y[2][2] + 1, kernel(8, y);
    printf("%ld %ld\n", y[5][2][9], y[2][2][9]);
}"#;
    assert_eq!(fast_runs(source, "vectorize k; least 1", &[]), 1);
}

#[test]
fn a_rebuild_with_wrapping_integers_stays_right() {
    let source = r#"
#include <limits.h>
#include <stdio.h>
__attribute__((noinline)) void kernel(int n, int base, int stride, int *out, const int *table)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < 16; j++)
            out[i * 16 + j] = (base + j < 0 ? -1 : (base + j) / 4) + table[i * stride * stride + j];
}
int main(void)
{
    static int out[32], table[32] = {1, 2, 3};
    static volatile int calls[][2] = {{5, 4}, {INT_MAX - 7, 4}, {5, 65536}};
    for (int at = 0; at < 3; at++) {
        kernel(2, calls[at][0], calls[at][1], out, table);
        printf("%d %d %d\n", out[0], out[15], out[17]);
    }
}"#;
    assert_eq!(fast_runs(source, "vectorize j", &["-fwrapv"]), 1);
}

#[test]
fn workers_share_the_callers_modes_flags_and_errno() {
    let source = r#"
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#define N 400
__attribute__((noinline)) void kernel(int n, float (*y)[N], float (*x)[N])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            y[i][j] = 1 / sqrtf(x[i][j]);
}
int main(void)
{
    static float x[N][N], y[N][N];
    for (int turn = 0; turn < 40; turn++) {
        for (int e = 0; e < N * N; e++)
            x[e / N][e % N] = e + 1;
        x[turn * 10][5] = turn % 3 - 1;
        fesetround(turn % 2 ? FE_UPWARD : FE_TONEAREST);
        feclearexcept(FE_ALL_EXCEPT), errno = 0;
        kernel(N, y, x);
        printf("%d %d ", errno, fetestexcept(FE_INVALID | FE_DIVBYZERO));
        unsigned hash = 0;
        for (int e = 0; e < N * N; e++)
            hash = 31 * hash + (union { float real; unsigned bits; }){y[e / N][e % N]}.bits;
        printf("%x\n", hash);
    }
}"#;
    assert_eq!(fast_runs(source, "parallel i 2; vectorize j", &["-fopenmp"]), 40);
}

#[test]
fn a_worker_may_assign_a_scalar_that_outlives_its_loop() {
    let source = r#"
#include <stdio.h>
void kernel(int n, int *y, const int *x)
{
    for (int t = 0; t < 3; t++) {
        int middle = 0, gain = x[t];
        for (int i = 0; i < n; i++) {
            y[i] += gain;
            if (i == 4)
                middle = y[i];
        }
        y[n + t] = middle;
    }
}
int main(void) { int y[12] = {0}, x[] = {2, 3, 4}; kernel(9, y, x); printf("%d %d\n", y[9], y[11]); }"#;
    assert_eq!(fast_runs(source, "parallel i 2", &["-fopenmp"]), 1);
}

#[test]
fn a_parallel_step_does_not_copy_a_flag_that_a_team_shares() {
    let source = r#"
#include <stdio.h>
int kernel(int n, int (*y)[8][8])
{
    int found = 0;
#pragma omp parallel for
    for (int t = 0; t < 2; t++) {
        fflush(stdout);
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) {
                y[t][i][j]++;
                if (y[t][i][j] > 5)
                    found = 1;
            }
    }
    return found;
}
int main(void) { static int y[2][8][8] = {{{9}}}; printf("%d\n", kernel(8, y)); }"#;
    let recipe = "distribute j; distribute i; at S1; parallel i 2";
    assert_eq!([&[][..], &["-fopenmp"]].map(|flags| fast_runs(source, recipe, flags)), [2, 0]);
}
