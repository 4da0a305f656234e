//! Flags, attributes and pragmas that change what C means: told to nestune, or met only in a rebuild.

use std::path::Path;

use nestune_transform::{Fp, Isa, Preprocessor, Program, Selection, Settings};

use crate::common::{self, Cpp, compare};

/// A compiler's command, with what the harness would find out about it.
struct Build<'a>(&'a [&'a str]);

impl Preprocessor for Build<'_> {
    fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, String> {
        Cpp(self.0).preprocess(text)
    }

    fn options(&self) -> Vec<String> {
        self.0.iter().map(|word| word.to_string()).collect()
    }

    fn fuses(&self) -> bool {
        self.0.contains(&"-mfma") && !self.0.contains(&"-ffp-contract=off")
    }
}

/// `before` precedes the function, `first` starts its body, and `statement` is that of its nest.
fn source(before: &str, first: &str, statement: &str) -> String {
    format!(
        r#"#include <math.h>
#include <stdio.h>
#define N 37
static float a[N], b[N], y[N][N];
{before}
void kernel(int n)
{{
{first}
    for (int j = 0; j < n; j++)
        for (int i = 0; i < n; i++)
            {statement}
}}
int main(void)
{{
    void (*volatile call)(int) = kernel;
    int at;
    for (at = 0; at < N; at++) a[at] = 1.0f / (at + 3), b[at] = 1.0f / (at + 7);
    call(N);
    for (at = 0; at < N * N; at++) printf("%a\n", y[at / N][at % N]);
    return 0;
}}
"#
    )
}

const DETERMINANT: &str = "y[i][j] = a[i] * b[j] - a[j] * b[i];";
const RECIPE: &str = "interchange j i; vectorize j";

fn analyse(source: &str, build: &[&str]) -> Program {
    Program::analyse(Path::new("test.c"), source.into(), &Build(build), &Selection::Functions(vec!["kernel".into()]))
        .unwrap()
}

/// As the command line would write it with no `--fp`.
fn rewrite(source: &str, build: &[&str]) -> (Fp, Vec<u8>) {
    let mut program = analyse(source, build);
    let settings = Settings { fp: program.limit_fp_to_build(), ..common::native() };
    let output = program.rewrite(&RECIPE.parse().unwrap(), settings);
    (settings.fp, output.unwrap_or_else(|error| panic!("{error}: {:?}", common::causes(&program))))
}

fn has_fma() -> bool {
    cfg!(target_arch = "x86_64") && common::runnable_isas().contains(&Isa::Avx2)
}

#[test]
fn what_cannot_be_kept_is_declined_by_name() {
    let helper = "__attribute__((optimize(\"fast-math\"))) static float half(float x) { return x / 2 + 1; }";
    let mut cases = vec![
        ("-ftrapv", "", DETERMINANT, "-ftrapv"),
        ("-fexec-charset=IBM1047", "", DETERMINANT, "-fexec-charset=IBM1047"),
        ("-freciprocal-math", "", "y[i][j] = a[i] / b[j];", "-freciprocal-math"),
        ("-fno-builtin-sqrtf", "", "y[i][j] = sqrt(a[i]);", "may turn `sqrt` into `sqrtf`"),
        ("-fno-builtin-sqrtf", "", "y[i][j] = sqrtl(a[i]);", "may turn `sqrtl` into `sqrtf`"),
        ("-fno-builtin-floor", "", "y[i][j] = floorl(a[i]);", "may turn `floorl` into `floor`"),
        ("-fno-builtin", "", "y[i][j] = __builtin_sqrt(a[i]);", "may turn `sqrt` into `sqrtf`"),
        ("-fno-builtin", "", "{ double d = a[i]; y[i][j] = __builtin_sqrt(d); }", "may turn `sqrt` into `sqrtf`"),
        ("-fno-builtin", "double d, z[N];", "z[j] += __builtin_sqrt(d) * i;", "may turn `sqrt` into `sqrtf`"),
        ("-fno-builtin", "", "y[i][j] = sqrtf(a[i]);", "`sqrtf`, which under -fno-builtin"),
        ("-ffreestanding", "", "y[i][j] = sqrtf(a[i]);", "`sqrtf`, which under -ffreestanding"),
        ("-O2", "float sqrtf(float x) { return x; }", "y[i][j] = sqrtf(a[i]);", "the file defines `sqrtf`"),
        ("-O2", "", "{ float w[2] = {0.9f, 0.3f}; y[i][j] = tanhf(w[1]); }", "sees what `w` holds"),
        ("-fPIC", "float gain(float x) { return x + 1; }", "y[i][j] = gain(a[i]);", "take the place of `gain`"),
        (
            "-fopenmp-simd",
            "",
            "{ _Bool any = 0; _Pragma(\"omp simd reduction(+:any)\") for (int k = 0; k < n; k++) any += k & 7; y[i][j] = any; }",
            "adds to the `_Bool` `any`",
        ),
        ("-fpack-struct", "struct { char c; float f; } s[N];", "y[i][j] = s[i].f;", "packed"),
        ("-ffast-math", "__attribute__((optimize(\"no-fast-math\")))", DETERMINANT, "`optimize(\"no-fast-math\")`"),
        ("-Ofast", "#pragma GCC optimize(\"O3\")", DETERMINANT, "`#pragma GCC optimize"),
        ("-O2", "__attribute__((optimize(0))) void kernel(int);", DETERMINANT, "`optimize(\"0\")` on `kernel`"),
        ("-O2", helper, "y[i][j] = half(a[i]) * b[j];", "`optimize(\"fast-math\")` gives part of the nest"),
    ];
    if cfg!(target_arch = "x86_64") {
        cases.extend([
            ("-mfpmath=387", "", DETERMINANT, "-mfpmath=387"),
            ("-mgeneral-regs-only", "", DETERMINANT, "-mgeneral-regs-only"),
            ("-O2", "__attribute__((target(\"fpmath=387\")))", DETERMINANT, "`target(\"fpmath=387\")`"),
            ("-mfma", "#pragma STDC FP_CONTRACT OFF", DETERMINANT, "ignores `#pragma STDC FP_CONTRACT OFF`"),
        ]);
    }
    for (flag, before, statement, cause) in cases {
        let program = analyse(&source(before, "", statement), &["gcc", "-O2", flag]);
        let causes = common::causes(&program).join("\n");
        assert!(program.regions().is_empty() && causes.contains(cause), "{flag} {before}: {causes}");
    }
}

#[test]
fn clang_keeps_a_function_that_reads_the_floating_point_environment() {
    let source = source("", "#pragma STDC FENV_ACCESS ON", DETERMINANT);
    let (_, output) = rewrite(&source, &["gcc", "-O2"]);
    assert_eq!(compare(&source, &output, &["gcc", "-O2"]), Ok(1));
    let Some(clang) = common::clang() else { return };
    assert_eq!(compare(&source, &output, &[clang, "-O2"]), Ok(0));
    assert!(common::causes(&analyse(&source, &[clang, "-O2"]))[0].contains("FENV_ACCESS"));
}

#[test]
fn clang_may_reorder_the_sums_of_a_loop_that_it_is_told_to_vectorize() {
    let mode = |compiler, pragma: &str| {
        let sum =
            format!("{{ float s = 0;\n#pragma {pragma}\nfor (int k = 0; k < n; k++) s += a[k] * b[i]; y[i][j] = s; }}");
        analyse(&source("", "", &sum), &[compiler, "-O2", "-fopenmp-simd"]).limit_fp_to_build()
    };
    let pragmas =
        ["clang loop vectorize(enable)", "clang loop vectorize_width(4)", "omp simd", "clang loop unroll(full)"];
    assert_eq!(pragmas.map(|pragma| mode("gcc", pragma)), [Fp::Exact; 4]);
    let Some(clang) = common::clang() else { return };
    assert_eq!(pragmas.map(|pragma| mode(clang, pragma)), [Fp::Fast, Fp::Fast, Fp::Fast, Fp::Exact]);
}

#[test]
fn the_default_of_contraction_is_the_commands() {
    let Some(clang) = common::clang().filter(|_| has_fma()) else { return };
    let source = source("#pragma STDC FP_CONTRACT OFF\n#pragma STDC FP_CONTRACT DEFAULT", "", DETERMINANT);
    assert_eq!(rewrite(&source, &[clang, "-O2", "-mfma", "-ffp-contract=off"]).0, Fp::Exact);
    assert_eq!(rewrite(&source, &[clang, "-O2", "-mfma"]).0, Fp::Fma);
}

#[test]
fn a_remainder_has_no_idle_lanes_to_divide_by() {
    let source = source("#include <fenv.h>", "", "y[j][i] = a[j] / b[i] * 0.1;")
        .replace("call(N);", "call(N - 2); printf(\"%d\\n\", fetestexcept(FE_DIVBYZERO | FE_INVALID));");
    let output = analyse(&source, &["gcc", "-O2"]).rewrite(&"vectorize i".parse().unwrap(), common::native()).unwrap();
    for compiler in ["gcc"].into_iter().chain(common::clang()) {
        assert_eq!(compare(&source, &output, &[compiler, "-O2"]), Ok(1), "{compiler}");
    }
}

#[test]
fn the_output_draws_no_warning_of_style() {
    let source =
        source("", "", "if (a[i] > b[j]) y[i][j] = a[i];").replace("), b[at]", "); for (at = 0; at < N; at++) b[at]");
    let strict = ["gcc", "-O2", "-Wc++-compat", "-Werror"];
    let output = rewrite(&source, &strict).1;
    assert_eq!(compare(&source, &output, &strict), Ok(1));
    for clang in common::clang().into_iter() {
        assert_eq!(compare(&source, &output, &[clang, "-O2", "-Werror=comma"]), Ok(1));
    }
}

#[test]
fn a_comparison_with_an_arm_of_its_own_choice_draws_no_warning() {
    let source = r#"#include <stdio.h>
static unsigned char x[40] = {9, 200, 7}, y[40] = {1, 2, 99};
unsigned kernel(int n, const unsigned char *a, const unsigned char *b)
{
    unsigned total = 0;
    for (int i = 0; i < n; i++)
        total -= i + 3 < n && b[i + 1] / 8 > 9 ? b[0] : (b[i + 2] < b[i] ? a[i] : a[i + 1]) <= a[i + 1] ? 1 : a[i + 2];
    return total;
}
int main(void) { printf("%u\n", kernel(37, x, y)); }
"#;
    let build = ["gcc", "-O2", "-Wall", "-Werror"];
    let output = analyse(source, &build).rewrite(&"vectorize i 16".parse().unwrap(), common::native()).unwrap();
    assert_eq!(compare(source, &output, &build), Ok(1));
}

#[test]
fn a_comparison_outside_the_range_of_its_operand_draws_no_new_warning() {
    let source = r#"#include <stdio.h>
#include <stdlib.h>
static unsigned char x[40] = {9, 200, 7}, y[40] = {1, 2, 99};
static unsigned short z[40];
void kernel(int n, unsigned short *out, const unsigned char *a, const unsigned char *b)
{
    for (int i = 0; i < n; i++) {
        int v = a[i];
        if (b[i + 1] * 129 != 1) v = 0;
        out[i] = abs(b[i] - v) <= -128 ? 3 : v;
    }
}
int main(void) { kernel(37, z, x, y); printf("%d %d\n", z[0], z[1]); }
"#;
    let build = ["gcc", "-O2", "-Wall", "-Wextra", "-Werror"];
    let output = analyse(source, &build).rewrite(&"unroll i 2".parse().unwrap(), common::native()).unwrap();
    assert_eq!(compare(source, &output, &build), Ok(1));
}

#[test]
fn lanes_that_are_not_yet_set_draw_no_warning() {
    let least = "static double d[N]; static inline float least(float x, float z) { return x < z ? x : z; }";
    let statement = "{ unsigned s = 0; if (i % 2 == 0) \
        y[i][i] -= least(d[i], s) > 0 && least(d[i], s) < 1 ? (int)(least(d[i], s) * 100) : 7; }";
    let (source, build) = (source(least, "", statement), ["gcc", "-O2", "-fno-trapping-math", "-Wall", "-Werror"]);
    let output = analyse(&source, &build).rewrite(&"vectorize i".parse().unwrap(), common::native()).unwrap();
    assert_eq!(compare(&source, &output, &build), Ok(1));
}

/// On AArch64, gcc 12 misrounds the original too.
#[cfg(target_arch = "x86_64")]
#[test]
fn a_truncated_zero_has_no_sign_without_traps() {
    let (statement, flag) = ("y[i][j] = (float)(int)(a[i] - b[j]);", ["gcc", "-O2", "-fno-trapping-math"]);
    let own = ["__attribute__((optimize(\"no-trapping-math\")))", "#pragma GCC optimize(\"no-trapping-math\")"];
    for (before, build) in [("", &flag[..]), (own[0], &flag[..2]), (own[1], &flag[..2])] {
        let source = source(before, "", statement);
        for recipe in ["interchange j i", "compile kernel avx2"] {
            let output = analyse(&source, build).rewrite(&recipe.parse().unwrap(), common::native()).unwrap();
            compare(&source, &output, build).unwrap_or_else(|error| panic!("{before} {recipe}: {error}"));
        }
    }
}

#[test]
fn flags_that_change_types_are_followed() {
    let enumeration = "static enum level { LOW, HIGH = 200 } levels[N] = {HIGH, LOW, HIGH};";
    for (flag, before, statement) in [
        ("-fsingle-precision-constant", "", "y[i][j] = a[i] * 0.1 + 0.3 * b[j];"),
        ("-fshort-enums", enumeration, "y[i][j] = a[i] * (levels[j] - 1) + (enum level)(i * 9);"),
        ("-fno-builtin", "", "y[i][j] = __builtin_sqrtf(a[i]) * b[j];"),
        ("-fno-builtin-sqrtl", "", "y[i][j] = sqrtf(a[i]) * b[j];"),
    ] {
        let (source, told, plain) = (source(before, "", statement), ["gcc", "-O2", flag], ["gcc", "-O2"]);
        assert_eq!(compare(&source, &rewrite(&source, &told).1, &told), Ok(1), "{flag}");
        compare(&source, &rewrite(&source, &told).1, &plain).unwrap();
        compare(&source, &rewrite(&source, &plain).1, &told).unwrap();
    }
}

#[test]
fn a_rebuild_with_other_arithmetic_runs_the_original() {
    let source = source("", "", "y[i][j] = sqrtf(a[i]) / 3 + (double)b[j] / 7;");
    let (_, output) = rewrite(&source, &["gcc", "-O2"]);
    let x86 = ["-mfpmath=387", "-mfpmath=both", "-mno-sse2"].into_iter().filter(|_| cfg!(target_arch = "x86_64"));
    for flag in ["-ffast-math", "-freciprocal-math", "-fno-builtin", "-fno-builtin-sqrtf"].into_iter().chain(x86) {
        // glibc's functions take their arguments in SSE registers.
        let mode = if flag == "-mno-sse2" { "-fno-math-errno" } else { "-O2" };
        assert_eq!(compare(&source, &output, &["gcc", "-O2", mode, flag]), Ok(0), "{flag}");
    }
    for clang in common::clang().into_iter() {
        assert_eq!(compare(&source, &output, &[clang, "-O2", "-fno-builtin"]), Ok(0));
    }
    let (fp, reordered) = rewrite(&source, &["gcc", "-O2", "-ffast-math"]);
    assert_eq!((fp, compare(&source, &reordered, &["gcc", "-O2"])), (Fp::Fast, Ok(0)));
}

#[test]
fn a_function_that_forbids_fusing_keeps_its_bits() {
    let attribute = "__attribute__((optimize(\"fp-contract=off\")))";
    let mut cases = vec![("gcc", attribute, ""), ("gcc", "#pragma GCC optimize \"O3,fp-contract=off\"", "")];
    cases.extend(common::clang().into_iter().flat_map(|clang| {
        [(clang, "#pragma STDC FP_CONTRACT OFF", ""), (clang, "", "#pragma clang fp contract(off)")]
    }));
    for (compiler, before, first) in cases.into_iter().filter(|_| has_fma()) {
        let (source, build) = (source(before, first, DETERMINANT), [compiler, "-O2", "-mfma"]);
        let asked = analyse(&source, &build).rewrite(&format!("fp fast; {RECIPE}").parse().unwrap(), common::native());
        assert_eq!(rewrite(&source, &build).0, Fp::Exact);
        assert_eq!(compare(&source, &asked.unwrap(), &build), Ok(1), "{before}{first}");
    }
}

#[test]
fn a_pragma_ends_with_its_block_or_its_pop() {
    let ended = "#pragma GCC push_options\n#pragma GCC optimize(\"fast-math\")\nvoid other(void) {\n\
                 #pragma STDC FENV_ACCESS ON\n}\n#pragma GCC pop_options";
    assert_eq!(rewrite(&source(ended, "", DETERMINANT), &["gcc", "-O2"]).0, Fp::Exact);
    assert_eq!(rewrite(&source("#pragma GCC optimize(\"Ofast\")", "", DETERMINANT), &["gcc", "-O2"]).0, Fp::Fast);
    if has_fma() {
        let fusing = source("__attribute__((target(\"arch=haswell\")))", "", DETERMINANT);
        let (fp, output) = rewrite(&fusing, &["gcc", "-O2"]);
        assert_eq!(fp, Fp::Fma);
        assert_eq!(common::run(common::counted(&output), &["gcc", "-O2"]).unwrap().total_fast_runs(), 1);
    }
}

#[test]
fn clang_never_fuses_what_the_original_keeps_apart() {
    let Some(clang) = common::clang().filter(|_| has_fma()) else {
        return eprintln!("skipped: it needs clang and FMA");
    };
    let source = source("", "", DETERMINANT);
    for steps in [RECIPE, "parallel j 2"] {
        let recipe = format!("fp fma; exact; {steps}").parse().unwrap();
        let output = analyse(&source, &[clang, "-O2"]).rewrite(&recipe, common::native()).unwrap();
        assert_eq!(compare(&source, &output, &[clang, "-O2"]), Ok(1));
        assert_eq!(compare(&source, &output, &[clang, "-O2", "-ffp-contract=fast"]), Ok(0));
    }
}

#[test]
fn clang_keeps_a_subtracted_product_under_directed_rounding() {
    let Some(clang) = common::clang().filter(|_| cfg!(target_arch = "x86_64")) else {
        return eprintln!("skipped: it needs clang and a target without FMA");
    };
    let build = [clang, "-O2", "-frounding-math"];
    for statement in [DETERMINANT, "y[i][j] -= a[i] * b[j];", "y[i][j] = -(a[i] * b[j]) + a[j];"] {
        let source = source("", "", statement);
        assert!(common::causes(&analyse(&source, &build))[0].contains("-frounding-math"), "{statement}");
        assert_eq!(rewrite(&source, &[clang, "-O2", "-frounding-math", "-ffp-contract=off"]).0, Fp::Exact);
    }
    assert_eq!(rewrite(&source("", "", "y[i][j] = a[i] * b[j] + a[j];"), &build).0, Fp::Exact);
}

#[test]
fn support_code_stays_out_of_another_functions_target() {
    if !cfg!(target_arch = "x86_64") || !common::is_installed("qemu-x86_64") {
        return eprintln!("skipped: it needs qemu-x86_64");
    }
    let wide = "#pragma GCC push_options\n#pragma GCC target(\"avx512f\")\n\
                void wide(float *p) { p[0] *= 2; }\n#pragma GCC pop_options";
    let source = source(wide, "", DETERMINANT);
    let output = common::rewrite(&analyse(&source, &["gcc", "-O2"]), &format!("target sse2; {RECIPE}"));
    let got =
        common::run_under(&["qemu-x86_64", "-cpu", "Nehalem"], common::counted(&output), &["gcc", "-O2"]).unwrap();
    assert_eq!((got.total_fast_runs(), got.printed), (1, common::run(&source, &["gcc", "-O2"]).unwrap().printed));
}

#[test]
fn an_older_gcc_keeps_its_flags_in_the_added_code() {
    let Some(old) = ["gcc-11", "gcc-10", "gcc-9"].into_iter().find(|name| common::is_installed(name)) else {
        return eprintln!("skipped: it needs gcc 9, 10 or 11");
    };
    let source = source("", "    b[3] = NAN;", "y[i][j] = b[j] != b[j] ? a[i] : 2;");
    let build = [old, "-Ofast", "-fno-finite-math-only"];
    let output = common::rewrite(&analyse(&source, &build), "interchange j i");
    assert_eq!(compare(&source, &output, &build), Ok(1));
}

#[test]
fn only_the_variable_of_a_live_reduction_clause_is_reordered() {
    let source = r#"#include <stdio.h>
static float x[8][301], named[8], other[8];
__attribute__((noinline)) void kernel(int n)
{
    for (int i = 0; i < 8; i++) {
        float s = 0, t = 0;
#pragma omp simd reduction(+ : s)
        for (int j = 0; j < n; j++)
            s += x[i][j];
        for (int k = 0; k < n; k++)
            t += x[i][k];
        named[i] = s, other[i] = t;
    }
}
int main(void)
{
    for (int e = 0; e < 8 * 301; e++) x[e / 301][e % 301] = 1.0f / (e + 3);
    kernel(301);
    for (int i = 0; i < 8; i++) printf("%a %a\n", named[i], other[i]);
}
"#;
    let in_order = common::run(source, &["gcc", "-O2"]).unwrap().printed;
    let column =
        |text: &str, at| text.lines().map(|line| line.split(' ').nth(at).unwrap().to_owned()).collect::<Vec<_>>();
    assert_eq!(analyse(source, &["gcc", "-O2"]).limit_fp_to_build(), Fp::Exact);
    let build = ["gcc", "-O2", "-fopenmp-simd"];
    let mut program = analyse(source, &build);
    let settings = Settings { fp: program.limit_fp_to_build(), ..common::native() };
    assert_eq!((settings.fp, program.recipe(settings, Vec::new()).fp), (Fp::Fast, None));
    let output = program.rewrite(&"vectorize j; vectorize k".parse().unwrap(), settings).unwrap();
    let got = common::run(common::counted(&output), &build).unwrap();
    assert_eq!((got.total_fast_runs(), column(&got.printed, 1)), (1, column(&in_order, 1)));
    assert_ne!(column(&got.printed, 0), column(&in_order, 0));
}

#[test]
fn gnu89_gets_code_that_it_can_compile() {
    let source = r#"#include <stdio.h>
static float cells[20][37], *rows[20];
void kernel(int n, int m, float **y)
{
    int i, j;
    for (j = 0; j < m; j++)
        for (i = 0; i < n; i++)
            y[i][j] += i * 0.3f + j;
}
int main(void)
{
    int at;
    for (at = 0; at < 20; at++) rows[at] = cells[at];
    kernel(20, 37, rows);
    for (at = 0; at < 20 * 37; at++) printf("%g\n", cells[at / 37][at % 37]);
    return 0;
}
"#;
    let build = ["gcc", "-O2", "-std=gnu89", "-Wall", "-Wextra", "-fopenmp"];
    for recipe in ["interchange j i; tile i=4; vectorize j", "interchange j i; parallel i 2"] {
        assert_eq!(compare(source, &common::rewrite(&analyse(source, &build), recipe), &build), Ok(1), "{recipe}");
    }
    assert!(common::causes(&analyse(source, &["gcc", "-ansi"]))[0].contains("C89"));
}

#[test]
fn a_rebuild_that_forbids_fusing_runs_the_original() {
    let pragma = "#ifdef STRICT\n#pragma GCC optimize(\"fp-contract=off\")\n#endif";
    let attribute = "#ifdef STRICT\n#define CAREFUL __attribute__((optimize(\"fp-contract=off\")))\n\
                     #else\n#define CAREFUL\n#endif\nCAREFUL";
    for before in [pragma, attribute].into_iter().filter(|_| has_fma()) {
        let source = source(before, "", DETERMINANT);
        let (fp, output) = rewrite(&source, &["gcc", "-O2", "-mfma"]);
        let runs = common::run(common::counted(&output), &["gcc", "-O2", "-mfma"]).unwrap().total_fast_runs();
        assert_eq!((fp, runs), (Fp::Fma, 1));
        assert_eq!(compare(&source, &output, &["gcc", "-O2", "-mfma", "-DSTRICT"]), Ok(0), "{before}");
    }
}

#[test]
fn the_compilers_vectorizer_leaves_an_ordered_sum_alone() {
    let source = r#"#include <math.h>
#include <stdio.h>
__attribute__((noinline)) double kernel(int n, double *a, const double *b)
{
    double total = 1;
    for (int i = n; i-- > 0;)
        for (int j = n - 1; j >= 0; j--)
            SUM, a[i] = 0;
    return total;
}
int main(void)
{
    static double a[40], b[80];
    for (int at = 0; at < 80; at++) b[at] = at * at;
    for (volatile int n = 30; n < 34; n++) printf("%a\n", kernel(n, a, b));
}
"#;
    let unrolled = "unroll j 2; autovectorize";
    for (statement, steps, level) in [
        ("total += fmax(b[j + 2], 1)", unrolled, "-O2"),
        ("total += fmax(b[j + 2], 1)", "fp fma; unroll j 2", "-O3"),
        ("total = total + fmax(b[j + 1], 1) + fmax(b[j], 1)", unrolled, "-O2"),
    ] {
        let source = source.replace("SUM", statement);
        let output = common::rewrite(&common::analyse_kernel(&source), &format!("target portable; {steps}"));
        assert_eq!(compare(&source, &output, &["gcc", level]), Ok(4), "{statement}; {steps}");
    }
}

#[test]
fn a_subscript_that_is_set_only_where_it_is_used_draws_no_warning() {
    let source = "
void kernel(int n, int m, int stride, unsigned char *a, int has, const unsigned char *extra, const int *first)
{
    int offset;
    if (has) offset = *first;
    for (int i = 0; i < n; i++)
        for (int j = 0; j < m; j++) {
            if (has > 0) a[i * stride + j] = extra[j + offset];
            for (int q = 0; q < 2 * has; q++) a[i * stride + j] = extra[j + *first];
        }
}
int main(void) { return 0; }
";
    let output = common::rewrite(&common::analyse_kernel(source), "unroll j 2");
    for level in ["-O2", "-O3"] {
        assert_eq!(compare(source, &output, &["gcc", level, "-Wall", "-Werror"]), Ok(0));
    }
}

#[test]
fn macros_and_returned_pointers_draw_no_new_warning() {
    let source = r#"#include <stdio.h>
#define W 2
#define AT(i) p[W * (i)]
static int get(const int *p) { return AT(1); }
#undef AT
#undef W
#define W 7
#define INNER(name, mode) static void name(int n, const int *a, int *b) { \
    for (int i = 0; i < n; i++) { if ((mode == 1)) b[i] = a[i] + (n == n); } }
#define OUTER(name) INNER(name, n)
  OUTER(copy)
#define PART(name) void name(int n, int *b) { for (int i = 0; i < n; i++) b[i] += n == n; } extern int name##_end
#ifndef EXPORTED
static
#endif
PART(step);
static void add(int n, const int *a, int *b) { for (int i = 0; i < n; i++) b[i] += get(a + i) + W; }
static const int *find(int n, const int *a) { for (int i = 0; i < n; i++) if (a[i] > 50) return a + i; return 0; }
int main(void)
{
    static int a[80], b[64];
    for (int i = 0; i < 80; i++) a[i] = i * i;
    copy(1, a, b), step(9, b), add(64, a, b);
    printf("%d %d\n", b[0], *find(64, a));
    return 0;
}"#;
    let recipe = "compile copy O3; in copy; unroll i 2; in step; unroll i 2; in add; vectorize i; in find; search"
        .parse()
        .unwrap();
    let selection = Selection::Functions(["copy", "step", "add", "find"].map(String::from).into());
    for compiler in ["gcc"].into_iter().chain(common::clang()) {
        let build = [compiler, "-O2", "-Wall", "-Wc++-compat", "-Wunused-macros", "-Werror"];
        let program = Program::analyse("test.c".as_ref(), source.into(), &Cpp(&[compiler]), &selection).unwrap();
        common::run(program.rewrite(&recipe, common::native()).unwrap(), &build).unwrap();
    }
}

/// gcc 12 miscompiles it if it vectorizes the unrolled loop, whose order it must keep.
#[test]
fn a_backward_sum_is_right_where_only_the_recipe_may_reorder_it() {
    let source = r#"#include "drive.h"
        static float d[40][40];
        APART float kernel(int n, int m) {
            float total = 1;
            for (int i = 0; i < n; i++)
                for (int j = m - 1; j >= 0; j--)
                    total += i * d[i + 2][j];
            return total;
        }
        static void call(int n, int m, UNUSED int p) {
            for (int at = 0; at < 1600; at++)
                d[at / 40][at % 40] = random_int() % 8;
            note(kernel(n, m));
        }
        int main(void) { drive("call", call, 37); }"#;
    let program = common::analyse_kernel(source);
    for recipe in ["fp fast; unroll j 4", "fp fast; unroll j 8; autovectorize"] {
        assert!(compare(source, &common::rewrite(&program, recipe), &["gcc", "-O2"]).unwrap() > 0, "{recipe}");
    }
}
