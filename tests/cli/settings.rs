//! A function's compiler settings, as `apply` writes them.

use nestune_transform::{Dialect, Flags};

use super::*;

/// Heads and loops in the shapes that take a pragma or an attribute badly, or not at all.
const AWKWARD: &str = r#"#include <stdio.h>
#define EACH(i, n) for (int i = 0; i < (n); i++)
#define ONCE(statement) do { statement; } while (0)
#define DEFINE(name, ...) static int name##_calls; int name(__VA_ARGS__) { return ++name##_calls; }
#define EXPORT
#ifndef __clang__
#pragma GCC push_options
#pragma GCC optimize("O1")
#pragma GCC pop_options
#endif
DEFINE(generated, void)
#ifndef ABSENT
EXPORT __extension__ static inline
#else
static
#endif
int loops(const int *v, int n)
{
#define TWICE(x) 2 * (x)
    int s = __LINE__, k = n;
    EACH(i, n) ONCE(s += TWICE(v[i]));
    if (n > 1) for (int i = 0; i < n; i++) s ^= v[i]; else s++;
    k++; for (int i = 0; i < n; i++) s++; k--;
    for (;;) if (--k < 0) break;
    do s += k; while (++k < n);
    while (k > 0 && v[k - 1] < 9) k--;
    while (k < n) { s += v[k++] + __LINE__; }
    return s + __LINE__;
}
double shared(int n, const double *a)
{
    double s = 0;
#ifdef _OPENMP
#pragma omp simd collapse(2)
#endif
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            s += a[i] * a[j];
    return s;
}
__attribute__((noinline)) int wraps(int a) { return a + 1 > a; }
#ifndef __clang__
int fixed(void) __attribute__((__optimize__("trapv"), noipa));
#endif
int fixed(void) { return 0; }
int jumps(int a) { static void *to[] = {&&even, &&odd}; goto *to[a & 1]; even: return 0; odd: return 1; }
int main(void)
{
    int v[] = {3, 9, 4, 1, 5};
    double a[] = {0.1, 0.7, 1e-9};
    printf("%d %a %d %d %d\n", loops(v, 5), shared(3, a), wraps(2147483647), generated(), __LINE__);
    return 0;
}
"#;

fn check(dialect: Dialect, compilers: &[&str]) {
    let folder = Folder::with(&[("p.c", AWKWARD)]);
    let printed = |compiler: &str, file: &str| {
        let script = format!("{compiler} -O2 -fwrapv -Wall -Wextra -Werror {file} -o program && ./program");
        let output = Command::new("sh").args(["-c", &script]).current_dir(folder.path("")).output().unwrap();
        assert!(output.status.success(), "{}\n{}", String::from_utf8_lossy(&output.stderr), folder.read(file));
        output.stdout
    };
    // Every value of every parameter, in as few builds as can be.
    let mut sets: Vec<Flags> = Vec::new();
    for flag in Flags::singles(dialect) {
        match sets.iter_mut().find_map(|set| Some((set.union(flag)?, set))) {
            Some((both, set)) => *set = both,
            None => sets.push(flag),
        }
    }
    for flags in sets {
        let recipe = ["loops", "shared", "wraps"].map(|name| format!("compile {name} {flags}")).join("; ");
        folder.json(&format!("apply p.c --recipe '{recipe}' -o out.c"));
        let pragmas =
            folder.read("out.c").lines().filter(|line| line.starts_with("#pragma") && line.contains("unroll")).count();
        assert_eq!(pragmas, if flags.to_string().contains("unroll=") { 2 } else { 0 }, "{flags}");
        compilers
            .iter()
            .for_each(|compiler| assert_eq!(printed(compiler, "out.c"), printed(compiler, "p.c"), "{flags}"));
    }
}

#[test]
fn every_setting_keeps_the_results_the_lines_and_the_builds_flags() {
    check(Dialect::Gcc, &["gcc", "gcc -fopenmp"]);
}

#[test]
#[ignore = "needs clang"]
fn so_do_those_of_clang_and_each_compiler_skips_the_others() {
    check(Dialect::Clang, &["clang", "gcc"]);
    check(Dialect::Gcc, &["clang"]);
}

#[test]
fn a_function_that_cannot_take_settings_is_named() {
    let folder = Folder::with(&[("p.c", AWKWARD)]);
    folder.fails("apply p.c --recipe 'compile generated O3'", 2, "in the middle of a macro");
    folder.fails("apply p.c --recipe 'compile jumps O3 avx2'", 2, "cannot take `avx2`");
    folder.fails("apply p.c --recipe 'compile absent O3'", 2, "no function `absent`");
    folder.fails("apply p.c --recipe 'compile main avx2'", 2, "cannot take `avx2`");
    folder.fails("apply p.c --recipe 'compile fixed peel avx2'", 2, "cannot take `avx2 peel`");
}
