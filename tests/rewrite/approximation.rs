//! Under `approximate`, the functions of libm keep to their stated error, and leave the rest to the library.

use nestune_transform::{Fp, Program, Recipe, Selection, Settings};

use crate::common::{self, Cpp};

/// In units in the last place, as the manual states it.
const MOST_ERROR: f64 = 4.0;

/// The type, the call, and the ends of the arguments, between which they are spread evenly and near zero.
const FUNCTIONS: [(&str, &str, f64, f64); 11] = [
    ("float", "exp", -87.0, 87.0),
    ("double", "exp", -708.0, 708.0),
    ("float", "log", 0.0, 1e30),
    ("double", "log", 0.0, 1e300),
    ("float", "tanh", -30.0, 30.0),
    ("double", "tanh", -30.0, 30.0),
    ("float", "sin", -8000.0, 8000.0),
    ("double", "sin", -1e6, 1e6),
    ("float", "cos", -8000.0, 8000.0),
    ("double", "cos", -1e6, 1e6),
    ("float", "pow", 0.0, 1e6),
];

/// Prints the greatest error, and whether arguments out of range give what the library does.
const DRIVER: &str = r#"
#define N 40000
#define RUN(kernel, T, own, wide, digits, from, to) do { \
    static T x[N], y[N]; \
    static const T wild[] = {0, -0.0, -1, 1e38, -1e38, 1000, -1000, 1e-42, INFINITY, -INFINITY, NAN}; \
    long double worst = 0; \
    int differ = 0; \
    for (int i = 0; i < N; i++) { \
        const double spread = from + (to - (from)) * (i + 0.5) / N; \
        x[i] = (T)(i % 3 ? i % 3 == 1 ? spread : ldexp(spread, -(i % 120)) : 0.25 + 3.0 * i / N); \
    } \
    kernel(N, y, x); \
    for (int i = 0; i < N; i++) { \
        const long double v = x[i], exact = wide; \
        if (fabsl(exact) > 1e-37L && fabsl(exact) < 1e37L) \
            worst = fmaxl(worst, fabsl(y[i] - exact) / ldexpl(1, ilogbl(exact) + 1 - digits)); \
    } \
    for (unsigned at = 0; at < sizeof wild / sizeof *wild; at++) { \
        for (int i = 0; i < 64; i++) x[i] = i == 21 ? wild[at] : 1; \
        const volatile T v = x[21]; \
        errno = 0, feclearexcept(FE_ALL_EXCEPT); \
        const volatile T expected = own; \
        const int error = errno, raised = fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW); \
        errno = 0, feclearexcept(FE_ALL_EXCEPT); \
        kernel(64, y, x); \
        differ += errno != error || fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) != raised; \
        differ += !(y[21] == expected || fabs(y[21] / expected - 1) < 1e-6 || (isnan(y[21]) && isnan(expected))); \
    } \
    printf("%s %.2Lf %d\n", #own, worst, differ); \
} while (0)
"#;

fn source() -> String {
    let (mut kernels, mut runs) = (String::new(), String::new());
    for (number, (ty, name, from, to)) in FUNCTIONS.iter().enumerate() {
        let ((suffix, digits), more) =
            (if *ty == "float" { ("f", 24) } else { ("", 53) }, if *name == "pow" { ", 5.3f" } else { "" });
        kernels += &format!(
            "APART void f{number}(int n, {ty} *y, const {ty} *x)\n{{\n    \
             for (int i = 0; i < n; i++) y[i] = {name}{suffix}(x[i]{more});\n}}\n"
        );
        runs += &format!(
            "    RUN(f{number}, {ty}, {name}{suffix}(v{more}), {name}l(v{more}), {digits}, {from:e}, {to:e});\n"
        );
    }
    let headers =
        ["<errno.h>", "<fenv.h>", "<math.h>", "<stdio.h>", "\"drive.h\""].map(|name| format!("#include {name}\n"));
    format!("{}{kernels}{DRIVER}int main(void)\n{{\n{runs}}}\n", headers.concat())
}

#[test]
fn approximations_keep_to_their_error_and_their_range() {
    let names = Vec::from_iter((0..FUNCTIONS.len()).map(|number| format!("f{number}")));
    let recipe: Recipe =
        String::from_iter(names.iter().map(|name| format!("in {name}; vectorize i; approximate;"))).parse().unwrap();
    let reordering = ["gcc", "-O2", "-fassociative-math", "-fno-signed-zeros", "-fno-trapping-math"];
    for command in [&reordering[..2], &reordering] {
        let program =
            Program::analyse("test.c".as_ref(), source().into(), &Cpp(command), &Selection::Functions(names.clone()))
                .unwrap();
        let settings = Settings { fp: Fp::Fast, ..common::native() };
        let (output, remarks) = program.rewrite_with_remarks(&recipe, settings).unwrap();
        assert_eq!(remarks, []);
        let printed = common::run(&output, command).unwrap().printed;
        assert_eq!(printed.lines().count(), FUNCTIONS.len());
        for line in printed.lines() {
            let [differences, error] = [0, 1].map(|at| line.rsplit(' ').nth(at).unwrap().parse::<f64>().unwrap());
            assert!(error <= MOST_ERROR && differences == 0.0, "{command:?}:\n{printed}");
        }
        let exact = program.rewrite(&recipe, Settings { fp: Fp::Exact, ..settings }).unwrap();
        assert!(!String::from_utf8(exact).unwrap().contains("barrier"));
    }
}
