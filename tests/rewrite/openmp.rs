//! Loops that the user's OpenMP threads share.

use std::path::Path;

use nestune_transform::{Program, Selection};

use crate::common::{self, Cpp, compare};

const BUILD: [&str; 6] = ["gcc", "-O2", "-fopenmp", "-Wall", "-Wextra", "-Wshadow"];

fn analyse(source: &str, build: &[&str]) -> Program {
    let selection = Selection::Functions(vec!["kernel".into()]);
    Program::analyse(Path::new("test.c"), source.into(), &Cpp(build), &selection).unwrap()
}

/// How many chunks take the fast path. The program must print what it does with the original.
fn fast_chunks(source: &str, recipe: &str, flags: &[&str]) -> u64 {
    let output = common::rewrite(&analyse(source, &BUILD), recipe);
    compare(source, &output, &[&BUILD, flags].concat()).unwrap_or_else(|cause| panic!("{cause}"))
}

const SCALE: &str = r#"#include <stdio.h>
#ifndef THREADS
#define THREADS 3
#endif
#ifndef CHUNK
#define CHUNK 25
#endif
#ifndef INDEX
#define INDEX int
#endif
static float a[100], b[100];
static void kernel(INDEX n, float *y, const float *x)
{
    int i;
#pragma omp parallel for default(none) shared(n, y, x) num_threads(THREADS) schedule(dynamic, CHUNK)
    for (i = 0; i < (int)(n - 1) + 1; i++) { // A comment, and a directive.
#ifdef TWICE
        y[i] += x[i];
#endif
        y[i] += 0.3f * x[i];
    }
}
int main(void)
{
    int e;
    for (e = 0; e < 100; e++) a[e] = (float)e, b[e] = (float)(e % 7);
    kernel(100, a, b), kernel(0, a, b);
    for (e = 0; e < 100; e++) printf("%a\n", a[e]);
    return 0;
}
"#;

#[test]
fn a_rebuild_changes_the_clauses_or_runs_the_original() {
    let flags = ["-O2", "-DCHUNK=10", "-DINDEX=long", "-DTWICE", "-fno-openmp"];
    assert_eq!(flags.map(|flag| fast_chunks(SCALE, "vectorize i", &[flag])), [4, 10, 4, 0, 0]);
}

#[test]
fn the_site_fits_gnu89() {
    let build = [&BUILD[..], &["-std=gnu89"]].concat();
    assert_eq!(compare(SCALE, &common::rewrite(&analyse(SCALE, &build), "vectorize i"), &build), Ok(4));
}

#[test]
fn threads_whose_guards_disagree_keep_their_own_iterations() {
    // With no barrier, the second loop must find the first one's results on the same thread. It is not tuned.
    let source = r#"#include <omp.h>
#include <stdio.h>
static int owner[1000], moved;
void kernel(int n, int *y, const int *x, int thread)
{
#pragma omp for schedule(static) nowait
    for (int i = 0; i < n; i++)
        y[i] = x[i] * 0 + thread;
#pragma omp for schedule(static) reduction(+ : moved)
    for (int i = 0; i < n; i++)
        moved += y[i] != omp_get_thread_num();
}
int main(void)
{
    static int other[1000];
#pragma omp parallel num_threads(3)
    for (int n = 998; n <= 1000; n++)
        kernel(n, owner, omp_get_thread_num() == 1 ? owner : other, omp_get_thread_num());
    kernel(1000, owner, other, 0);
    printf("%d\n", moved);
    return moved;
}
"#;
    assert_eq!(fast_chunks(source, "vectorize i", &[]), 3 * 2 + 1);
}

#[test]
fn a_collapsed_nest_keeps_the_whole_team_busy() {
    let source = r#"#include <stdio.h>
static int a[2][9];
void kernel(int m, int n)
{
    int i, j;
#pragma omp parallel for collapse(2) num_threads(6) lastprivate(i, j)
    for (i = 0; i < m; i++)
        for (j = n - 1; j >= 0; j--)
            a[i][j] += i * 10 + j;
    printf("%d %d %d %d\n", i, j, a[0][8], a[1][0]);
}
int main(void) { kernel(2, 9); }
"#;
    assert_eq!(fast_chunks(source, "unroll j 2", &[]), 6);
}

#[test]
fn a_team_in_a_team_runs_the_tuned_code() {
    let source = r#"#include <omp.h>
#include <stdio.h>
static float a[2][64];
void kernel(int n)
{
#pragma omp parallel for num_threads(2)
    for (int t = 0; t < 2; t++) {
#pragma omp parallel for num_threads(2)
        for (int i = 0; i < n; i++)
            a[t][i] += (float)i;
    }
}
int main(void) { kernel(64), omp_set_max_active_levels(2), kernel(64); printf("%a %a\n", a[0][63], a[1][31]); }
"#;
    assert_eq!(fast_chunks(source, "vectorize i", &[]), 2 + 4);
}

#[test]
fn the_copy_of_a_simd_loop_is_scalar_if_each_lane_needs_an_array() {
    for (clause, declaration, keeps_simd) in [("private(t)", "", false), ("", "float t[2];", false), ("", "", true)] {
        let work = if keeps_simd { "y[i] -= x[i];" } else { "t[0] = x[i]; t[1] = 2; y[i] -= t[i & 1];" };
        let source = format!(
            r#"#include <stdio.h>
static float a[100];
void kernel(int n, float *y, const float *x)
{{
    float t[2] __attribute__((unused));
#pragma omp parallel for simd num_threads(2) {clause}
    for (int i = 0; i < n; i++) {{ {declaration} {work} }}
}}
int main(void)
{{
    for (int e = 0; e < 100; e++) a[e] = (float)e;
    kernel(50, a, a + 50), kernel(100, a, a);
    for (int e = 0; e < 100; e++) printf("%a\n", a[e]);
}}
"#
        );
        let output = common::rewrite(&analyse(&source, &BUILD), "unroll i 2");
        assert_eq!(String::from_utf8_lossy(&output).contains("#pragma omp simd"), keeps_simd, "{source}");
        compare(&source, &output, &BUILD[..3]).unwrap_or_else(|cause| panic!("{cause}"));
    }
}

/// The number of regions, and why the rest is declined.
fn outcome(directive: &str, nest: &str) -> (usize, String) {
    let source = format!(
        "#define VARIABLES s\n#define SHARED _Pragma(\"omp parallel for\")\nfloat gain;\n\
         static float scaled(float x) {{ return gain * x; }}\n\
         float kernel(int n, float (*a)[64]) {{\nfloat s = 0; int k = 0;\n{directive}\n{nest}\nreturn s + k; }}\n"
    );
    let program = analyse(&source, &BUILD);
    (program.regions().len(), common::causes(&program).join("\n"))
}

#[test]
fn what_cannot_be_kept_is_declined_by_name_and_the_loops_inside_are_tried() {
    let rows = |body: &str| format!("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) {{ {body} }}");
    let (plain, triangle) =
        (rows("a[i][j] = 1;"), "for (int i = 0; i < n; i++) for (int j = 0; j < i; j++) a[i][j] = 1;");
    for (clauses, nest, regions, cause) in [
        ("ordered", plain.as_str(), 1, "clause `ordered` is not"),
        ("linear(k : 2)", &plain, 1, "clause `linear(k : 2)` is not"),
        ("order(concurrent)", &plain, 1, "clause `order(concurrent)` is not"),
        ("default(firstprivate)", &plain, 1, "clause `default(firstprivate)` is not"),
        ("lastprivate(conditional : s)", &plain, 1, "clause `lastprivate(conditional : s)` is not"),
        ("reduction(task, + : s)", &plain, 1, "clause `reduction(task, + : s)` is not"),
        ("schedule(simd : static)", &plain, 1, "clause `schedule(simd : static)` is not"),
        ("private(VARIABLES)", &plain, 1, "through the macro `VARIABLES`"),
        ("collapse(2)", triangle, 0, "depends on `i`"),
        ("", &rows("if (a[i][j] > 0) s = 1;"), 0, "assigns `s`, which OpenMP's threads share"),
        ("", &rows("_Pragma(\"omp atomic\") s += a[i][j];"), 0, "holds `#pragma omp atomic`"),
        ("", &rows("a[i][j] = __LINE__;"), 1, "it has `__LINE__`"),
        ("firstprivate(gain)", &rows("a[i][j] = scaled(a[i][j]);"), 0, "`gain` is used"),
        ("", "for (float *p = a[0]; p < a[1]; p++) *p = 1;", 0, "with an integer counter"),
        ("collapse(2)", &rows("unknown(); for (int l = 0; l < n; l++) a[i][l] = 1;"), 1, "calls `unknown`"),
    ] {
        let (found, causes) = outcome(&format!("#pragma omp parallel for {clauses}"), nest);
        assert!(found == regions && causes.contains(cause), "{clauses} {nest}: {found} regions, {causes}");
    }
    let (found, causes) = outcome("SHARED", &plain);
    assert!(found == 1 && causes.contains("comes from a macro"), "{found} regions, {causes}");
}

const STEPS: &str = r#"#include <omp.h>
#include <stdio.h>
static unsigned a[300], b[300];
static void sweep(int n, const unsigned *from, unsigned *to)
{
    int i;
#pragma omp parallel for schedule(static)
    for (i = 1; i < n - 1; i++) to[i] = from[i - 1] + 3 * from[i + 1];
}
static void kernel(int n, int steps, unsigned *x, unsigned *y)
{
    for (int t = 0; t < steps; t++) { sweep(n, x, y); sweep(n, y, x); }
}
int main(void)
{
    omp_set_num_threads(TEAM);
    for (int e = 0; e < 300; e++) a[e] = e * e;
    kernel(300, 11, a, b);
    for (int e = 0; e < 300; e++) printf("%u\n", a[e]);
    return 0;
}
"#;

#[test]
fn time_tiles_run_on_the_users_team_unless_that_is_larger_than_theirs() {
    let recipe = "in kernel; block steps=2 S1:t S2:t; block cells=16 S1:2t+i S2:2t+i+1
        skew cells steps 1; interchange steps cells; parallel steps 3";
    let output = common::rewrite(&analyse(STEPS, &[&BUILD[..], &["-DTEAM=2"]].concat()), recipe);
    assert!(!String::from_utf8_lossy(&output).contains(" num_threads("));
    let runs =
        ["-DTEAM=1", "-DTEAM=3", "-DTEAM=4"].map(|team| compare(STEPS, &output, &[&BUILD[..], &[team]].concat()));
    assert_eq!(runs, [Ok(1), Ok(1), Ok(0)]);
}

#[test]
fn passes_whose_clauses_change_a_result_are_not_joined() {
    let is_joined = |source: String| {
        let program = analyse(&source, &[&BUILD[..], &["-DTEAM=2"]].concat());
        program.regions().iter().any(|region| region.spans_calls())
    };
    assert!(is_joined(STEPS.replace("schedule(static)", "private(i) firstprivate(n)")));
    for (old, new) in [
        ("schedule(static)", "num_threads(2)"),
        ("schedule(static)", "reduction(+ : to[:300])"),
        ("from[i + 1];", "from[i + 1];\n    to[0] = i;"),
        ("parallel for", "for"),
        (
            "sweep(n, y, x);",
            "unsigned w = 1;\n#pragma omp parallel for private(w)\nfor (int i = 0; i < n; i++) w = y[i], x[i] = w;\nx[0] = w;",
        ),
    ] {
        assert!(!is_joined(STEPS.replace("int i;", "int i = 0;").replace(old, new)), "{new}");
    }
}
