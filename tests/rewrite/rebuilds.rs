//! One output, built in ways that nestune never saw.

use std::path::Path;

use nestune_transform::settings::{Fp, Isa, Settings};
use nestune_transform::{Program, Selection};

use crate::common::{self, Cpp, compare};

/// Clean under every warning below, as C89 too.
const SOURCE: &str = r#"#include <assert.h>
#include <stdio.h>
#ifndef N
#define N 37
#endif
#ifndef REAL
#define REAL double
#endif
#ifndef STEP
#define STEP(x) (x)
#endif
static REAL a[N][N], b[N][N], c[N][N];

static void kernel(int n, REAL alpha)
{
    int i, j, k;
#ifndef UNSCALED
    REAL scale = 3;
#endif
    for (i = 0; i < n; i++)
        for (j = 0; j < N; j++)
            for (k = 0; k < n; k++) {
#ifdef UNSCALED
                c[i][j] += alpha * a[i][k] * b[STEP(k)][j];
#else
                c[i][j] += scale * alpha * a[i][k] * b[STEP(k)][j];
#endif
            }
    assert(i == n);
}

int main(void)
{
    int i, j;
    for (i = 0; i < N; i++)
        for (j = 0; j < N; j++) {
            a[i][j] = (REAL)(i * 7 % 11 + j) / 3;
            b[i][j] = (REAL)(j * 5 % 13 - i) / 7;
        }
    kernel(N, 2);
    for (i = 0; i < N; i++)
        for (j = 0; j < N; j++)
            printf("%.17g\n", (double)c[i][j]);
    printf("line %d\n", __LINE__);
    return 0;
}
"#;

const RECIPE: &str = "interchange j k; tile k=8 j=16; pad b 3; jam k 2; vectorize j";

fn output() -> Vec<u8> {
    common::rewrite(&common::analyse_kernel(SOURCE), RECIPE)
}

fn fast_runs(output: &[u8], compiler: &str, flags: &[&str]) -> u64 {
    let command = [&[compiler, "-O2", "-Wall", "-Wextra", "-Werror"], flags].concat();
    compare(SOURCE, output, &command).unwrap_or_else(|cause| panic!("{cause}"))
}

#[test]
fn other_sizes_take_the_fast_path() {
    let output = output();
    for size in ["-DN=1", "-DN=16", "-DN=70"] {
        assert_eq!(fast_runs(&output, "gcc", &[size]), 1, "{size}");
    }
}

#[test]
fn other_types_and_macros_take_the_original() {
    let output = output();
    for change in ["-DREAL=float", "-DREAL=int", "-DSTEP(x)=((x)/2)", "-DUNSCALED", "-std=c89", "-funsigned-char"] {
        let is_same_build = change == "-funsigned-char" && !cfg!(target_arch = "x86_64");
        assert_eq!(fast_runs(&output, "gcc", &[change]), u64::from(is_same_build), "{change}");
    }
}

#[test]
fn strict_builds_draw_no_warning() {
    let output = output();
    let strict =
        ["-std=c99", "-pedantic", "-Wshadow", "-Wconversion", "-Wcast-qual", "-Wundef", "-Wmissing-prototypes"];
    for compiler in ["gcc"].into_iter().chain(common::clang()) {
        // Without the counter, whose own text is not that strict.
        common::run(&output, &[&[compiler, "-O2", "-Wall", "-Wextra", "-Werror"][..], &strict].concat()).unwrap();
        for level in ["-O0", "-O3"] {
            assert_eq!(fast_runs(&output, compiler, &["-std=c99", level]), 1);
        }
    }
}

#[test]
fn a_variable_read_only_by_another_build_gets_its_value() {
    let cpp = Cpp(&["gcc", "-DNDEBUG"]);
    let program =
        Program::analyse(Path::new("test.c"), SOURCE.into(), &cpp, &Selection::Functions(vec!["kernel".into()]));
    assert_eq!(fast_runs(&common::rewrite(&program.unwrap(), RECIPE), "gcc", &[]), 1);
}

#[test]
fn an_openmp_build_keeps_its_parallel_loop() {
    let source = std::fs::read(common::test_folder("cases/traps/existing-omp-pragma.c")).unwrap();
    let output = common::rewrite(&common::analyse_kernel(&source), "interchange j i");
    assert!(compare(&source, &output, &["gcc", "-O2"]).unwrap() > 0);
    assert_eq!(compare(&source, &output, &["gcc", "-O2", "-fopenmp"]).unwrap(), 0);
}

#[test]
fn a_flag_that_threads_share_is_never_copied() {
    let source = r#"#include "drive.h"
static float a[8][64];
static int kernel(int n)
{
    int found = 0;
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 8; i++) {
        for (int j = 0; j < n; j++)
            if (a[i][j] > 0)
                found = 1;
        if (n < 0)
            note(0);
    }
    return found;
}
int main(void) { a[5][9] = 1; return !kernel(64); }
"#;
    let output = common::rewrite(&common::analyse_kernel(source), "unroll j 2");
    assert_eq!(compare(source, &output, &["gcc", "-O2"]), Ok(8));
    assert_eq!(compare(source, &output, &["gcc", "-O2", "-fopenmp"]), Ok(0));
}

#[test]
fn a_pragma_under_ifdef_stays_with_its_loop() {
    let source = std::fs::read_to_string(common::test_folder("filetests/conditional-pragma.c")).unwrap()
        + "int main(void) { drive(\"call\", call, 9); }";
    let output = common::rewrite(&common::analyse_kernel(&source), "interchange j i");
    assert_eq!(compare(&source, &output, &["gcc", "-O2", "-fopenmp"]), Ok(0));
}

#[test]
fn a_processor_without_the_vector_unit_runs_the_original() {
    if !cfg!(target_arch = "x86_64") || !common::is_installed("qemu-x86_64") {
        return eprintln!("skipped: it needs qemu-x86_64");
    }
    let expected = common::run(SOURCE, &["gcc", "-O2"]).unwrap().printed;
    for (isa, processor, fast_runs) in [("avx512", "Haswell", 0), ("avx2", "Nehalem", 0), ("avx2", "Haswell", 1)] {
        let output = common::rewrite(&common::analyse_kernel(SOURCE), &format!("target {isa}; {RECIPE}"));
        let got =
            common::run_under(&["qemu-x86_64", "-cpu", processor], common::counted(&output), &["gcc", "-O2"]).unwrap();
        assert_eq!((got.total_fast_runs(), &got.printed), (fast_runs, &expected), "{isa} on {processor}");
    }
}

#[test]
fn another_architecture_runs_only_its_own_code() {
    let cross = ["aarch64-linux-gnu-gcc", "-O2", "-Wall", "-Wextra", "-Werror", "-static"];
    if !cfg!(target_arch = "x86_64") || !common::is_installed(cross[0]) || !common::is_installed("qemu-aarch64") {
        return eprintln!("skipped: it needs aarch64-linux-gnu-gcc and qemu-aarch64");
    }
    let selection = Selection::Functions(vec!["kernel".into()]);
    let for_arm = Program::analyse(Path::new("test.c"), SOURCE.into(), &Cpp(&cross[..2]), &selection).unwrap();
    let neon = for_arm.rewrite(&RECIPE.parse().unwrap(), Settings { isa: Isa::Neon, fp: Fp::Exact }).unwrap();
    let expected = common::run(SOURCE, &["gcc", "-O2"]).unwrap().printed;
    for (output, fast_runs) in [(output(), 0), (neon, 1)] {
        let got = common::run_under(&["qemu-aarch64"], common::counted(&output), &cross).unwrap();
        assert_eq!((got.total_fast_runs(), &got.printed), (fast_runs, &expected));
    }
}

#[test]
fn a_rebuild_without_restrict_runs_the_original() {
    let source = r#"#include <stdio.h>
#ifndef RESTRICT
#define RESTRICT restrict
#define X b
#endif
static float a[37 * 37], b[37 * 37];
void kernel(int n, float *RESTRICT y, const float *RESTRICT x)
{
    for (int i = 0; i < n; i++)
        for (int j = 1; j < n; j++)
            y[i * n + j] += 0.3f * x[i * n + j - 1];
}
int main(void)
{
    for (int e = 0; e < 37 * 37; e++) a[e] = e % 13, b[e] = e % 5;
    kernel(37, a, X);
    for (int e = 0; e < 37 * 37; e++) printf("%a\n", a[e]);
}
"#;
    let output = common::rewrite(&common::analyse_kernel(source), "vectorize j");
    for compiler in ["gcc"].into_iter().chain(common::clang()) {
        assert_eq!(compare(source, &output, &[compiler, "-O2"]), Ok(1));
        assert_eq!(compare(source, &output, &[compiler, "-O2", "-DRESTRICT=", "-DX=a"]), Ok(0));
    }
    assert_eq!(compare(source, &output, &["gcc", "-O2", "-DRESTRICT=restrict", "-Drestrict=", "-DX=a"]), Ok(0));
}

#[test]
fn a_rebuild_that_redefines_a_type_runs_the_original() {
    let source = r#"int printf(const char *, ...);
struct unused;
#ifdef SINGLE
#define double float
#endif
void kernel(int n, double a[37][37], const double *x)
{
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            a[i][j] = x[i] / x[j];
}
int main(void)
{
    static double a[37][37], x[37];
    for (int e = 0; e < 37; e++) x[e] = e + 3;
    kernel(37, a, x);
    for (int e = 0; e < 37 * 37; e++) printf("%a\n", a[e / 37][e % 37]);
}
"#;
    let output = common::rewrite(&common::analyse_kernel(source), "interchange j i; vectorize j");
    for (flag, runs) in [("-O2", 1), ("-DSINGLE", 0), ("-Ddouble=float", 0)] {
        assert_eq!(compare(source, &output, &["gcc", "-O2", flag]), Ok(runs), "{flag}");
    }
}

/// A program whose `kernel` is defined by a call, of `DEFINE` unless the call says otherwise.
fn with_defining_call(call: &str) -> String {
    let macros = r#"#include <stdio.h>
#define TEXT(x) #x
#define SIZE 64
enum { step_MODE = 1, step_fast = 2 };
#define PASTE(name, k) int name(int *a) { for (int i = 0; i < 64; i++) a[i] += step_##k; return __LINE__; }
#define DEFINE(name, k) PASTE(name, k)
#define SPELL(name, N) int name(int *a) { for (int i = 0; i < N; i++) a[i] += i; return puts(TEXT(N)); }
"#;
    let main =
        r#"int main(void) { static int a[64]; int line = kernel(a); printf("%d %d %d\n", line, a[9], __LINE__); }"#;
    format!("{macros}{call}\n{main}\n")
}

#[test]
fn a_rebuild_that_makes_a_macro_of_an_argument_gets_the_defining_call() {
    let source = with_defining_call("DEFINE(kernel, MODE)");
    let output = common::rewrite(&common::analyse_kernel(&source), "vectorize i");
    for (flag, runs) in [("-O2", 1), ("-DMODE=fast", 0)] {
        assert_eq!(compare(&source, &output, &["gcc", "-O2", "-Wall", "-Werror", flag]), Ok(runs), "{flag}");
    }
}

#[test]
fn a_defining_call_that_its_expansion_cannot_stand_for_is_left_alone() {
    for call in ["SPELL(kernel, SIZE)", "DEFINE(kernel,\n    fast\n)"] {
        let (source, selection) = (with_defining_call(call), Selection::Functions(vec!["kernel".into()]));
        let program = Program::analyse(Path::new("test.c"), source.into(), &Cpp(&["gcc"]), &selection);
        assert_eq!(program.unwrap().regions().len(), 0, "{call}");
    }
}
