//! Each vector operation must become the instruction that does it, under plain `-O2`, and compute what C does.
//!
//! A target that this machine cannot run is only compiled, and NEON is skipped without a cross compiler.
#![cfg(target_arch = "x86_64")]

use nestune_transform::codegen::Remark;
use nestune_transform::{Fp, Isa, Program, Recipe, Selection, Settings};

use crate::common::{self, Cpp};

/// The types of `out` and of `a` and `b`, the body of a loop over `i`, and what its assembly must have for SSE2, AVX2,
/// AVX-512 and NEON: words that are all in one line, or none where the compiler goes lane by lane. Portable code is held to SSE2's.
type Row = (&'static str, &'static str, &'static str, [&'static str; 4]);

const U8: &str = "unsigned char";

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("double", "double", "out[i] = a[i] * b[i]", ["mulpd", "vmulpd ymm", "vmulpd zmm", "fmul .2d"]),
    ("short", "short", "out[i] = a[i] * b[i]", ["pmullw", "vpmullw ymm", "vpmullw zmm", "mul .8h"]),
    ("float", "float", "out[i] = fabsf(a[i] - b[i])", ["subps", "vsubps ymm", "vsubps zmm", "v .4s"]),
    ("float", "float", "out[i] = sqrtf(a[i])", ["", "vsqrtps ymm", "vsqrtps zmm", "fsqrt .4s"]),
    ("double", "double", "out[i] = sqrt(a[i])", ["", "vsqrtpd ymm", "vsqrtpd zmm", "fsqrt .2d"]),
    ("float", "float", "out[i] = fmaxf(a[i], b[i])", ["", "vcmpgt_oqps ymm", "vcmp zmm", ""]),
    ("float", "float", "out[i] = a[i] < b[i] ? a[i] : b[i]", ["cmp ps", "vminps ymm", "vminps zmm", "fcmgt .4s"]),
    ("double", "double", "out[i] = a[i] > b[i] ? a[i] : b[i]", ["cmp pd", "vmaxpd ymm", "vmaxpd zmm", "fcmgt .2d"]),
    ("int", "int", "out[i] = a[i] > b[i] ? a[i] : b[i]", ["pcmpgtd", "vpmaxsd ymm", "vpmaxsd zmm", "v .4s"]),
    ("long", "long", "out[i] = a[i] < b[i] ? a[i] : b[i]", ["", "vpcmpgtq ymm", "vpminsq zmm", "cmgt .2d"]),
    (U8, U8, "out[i] = a[i] > b[i] ? a[i] : b[i]", ["pcmpeqb", "vpmaxub ymm", "vpmaxub zmm", "v .16b"]),
    (U8, U8, "out[i] = (3 * a[i] + b[i]) >> 2", ["psraw", "vpsraw ymm", "vpsraw zmm", "shr .8h"]),
    (U8, U8, "int s = a[i] + b[i]; out[i] = s > 255 ? 255 : s", ["paddw", "vpminsw ymm", "vpminsw zmm", "v .8h"]),
    ("int", U8, "out[i] = a[i] + b[i]", ["", "vpmovzxbd ymm", "vpmovzxbd zmm", ""]),
    ("int", "short", "out[i] = a[i] + b[i]", ["paddd", "vpmovsxwd ymm", "vpmovsxwd zmm", "v .4s"]),
    ("double", "float", "out[i] = a[i]", ["", "vcvtps2pd ymm", "vcvtps2pd zmm", ""]),
    ("float", "float", "out[i] = a[n - 1 - i] + b[i]", ["shuf", "vperm ymm", "vperm zmm", "fadd .4s"]),
    ("int", "short", "out[0] += a[i] / 64 * (b[i] / 64)", ["paddd", "vpmaddwd ymm", "vpmaddwd zmm", "v .4s"]),
    ("int", "short", "out[0] += a[i] / 4", ["paddd", "vpmaddwd ymm", "vpmaddwd zmm", "v .4s"]),
    ("int", U8, "out[0] += abs(a[i] - b[i])", ["paddd", "vpsadbw ymm", "vpsadbw zmm", "v .4s"]),
    ("int", U8, "out[0] += a[i]", ["paddd", "vpsadbw ymm", "vpsadbw zmm", "v .4s"]),
    ("float", "float", "if (a[i] > 0) out[i] = a[i]", ["cmp ps", "vpmaskmovd ymm", "vmovdqu32 zmm {%k", "fcmgt .4s"]),
    ("short", "short", "if (a[i] > b[i]) out[i] = a[i]", ["pcmpgtw", "vpcmpgtw ymm", "vmovdqu16 zmm {%k", "cmgt .8h"]),
];

/// Runs each kernel on every pair of bytes, and on wider values that have each byte in turn at the top and the bottom.
const DRIVER: &str = r#"
#define N (65536 + 37)
#define RUN(kernel, T, U) do { \
    static T out[N]; static U a[N], b[N]; \
    unsigned long hash = 0; \
    for (long i = 0; i < N; i++) { \
        const long x = (signed char)i, y = (signed char)(i >> 8), top = (U)0.5 != 0 ? 3 : 1L << 8 * (sizeof(U) - 1); \
        a[i] = (U)(x * top + (top > 1 ? y & 255 : 0)), b[i] = (U)(y * top + (top > 1 ? x & 255 : 0)); \
    } \
    kernel(N, out, a, b); \
    for (long i = 0; i < N; i++) \
        hash = 31 * hash + (out[i] == out[i] ? (unsigned long)(long)((T)0.5 != 0 ? out[i] * 1024 : out[i]) : 1); \
    printf("%s %lu\n", #kernel, hash); \
} while (0)
"#;

fn source() -> String {
    let kernel = |(number, (result, operand, body, _)): (usize, &Row)| {
        let parameters = format!("int n, {result} *out, const {operand} *a, const {operand} *b");
        format!(
            "APART void f{number}({parameters})\n{{\n    (void)b;\n    for (int i = 0; i < n; i++) {{ {body}; }}\n}}\n"
        )
    };
    let run = |(number, (result, operand, ..)): (usize, &Row)| format!("    RUN(f{number}, {result}, {operand});\n");
    let [kernels, runs]: [String; 2] =
        [ROWS.iter().enumerate().map(kernel).collect(), ROWS.iter().enumerate().map(run).collect()];
    let headers =
        ["<math.h>", "<stdio.h>", "<stdlib.h>", "\"drive.h\""].map(|name| format!("#include {name}\n")).concat();
    format!("{headers}{kernels}{DRIVER}int main(void)\n{{\n{runs}}}\n")
}

fn assembly(text: &[u8], command: &[&str]) -> String {
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    let built = common::succeeded(common::compiler(command).args(["-S", "-o", "-"]).arg(file.path())).unwrap();
    String::from_utf8(built.stdout).unwrap()
}

fn check(isa: Isa, column: usize, command: &[&str], can_run: bool) {
    let (source, names) = (source(), Vec::from_iter((0..ROWS.len()).map(|number| format!("f{number}"))));
    let selection = Selection::Functions(names.clone());
    let program = Program::analyse("test.c".as_ref(), source.clone().into(), &Cpp(command), &selection).unwrap();
    let recipe: Recipe =
        names.iter().map(|name| format!("in {name}; vectorize i;")).collect::<String>().parse().unwrap();
    let (output, remarks) = program.rewrite_with_remarks(&recipe, Settings { isa, fp: Fp::Exact }).unwrap();
    assert!(remarks.iter().all(|Remark { message, .. }| !message.contains("stays scalar")), "{isa}: {remarks:?}");
    let text = assembly(&output, command);
    let lacking = names.iter().zip(ROWS).filter_map(|(name, (.., body, expected))| {
        let function = text.split(&format!("\nnt_{name}_1_fast")).nth(1).unwrap().split(".cfi_endproc").next().unwrap();
        let has_it = function.lines().any(|line| expected[column].split(' ').all(|word| line.contains(word)));
        (!has_it).then(|| format!("`{body}` for {isa} has no `{}`:\n{function}", expected[column]))
    });
    assert!(lacking.clone().next().is_none(), "{}", lacking.collect::<String>());
    if can_run {
        common::compare(&source, &output, command).unwrap_or_else(|cause| panic!("{isa}: {cause}"));
    }
}

#[test]
fn operations_become_x86_instructions() {
    for (isa, column) in [(Isa::Portable, 0), (Isa::Sse2, 0), (Isa::Avx2, 1), (Isa::Avx512, 2)] {
        check(isa, column, &["gcc", "-O2", "-Wall", "-Wextra", "-Werror"], common::runnable_isas().contains(&isa));
    }
}

#[test]
fn operations_become_neon_instructions() {
    match common::neon_compiler() {
        Some(command) => check(Isa::Neon, 3, &command, true),
        None => eprintln!("skipped: it needs aarch64-linux-gnu-gcc and qemu-aarch64"),
    }
}

fn assembly_for(source: &str, recipe: &str) -> String {
    assembly(&common::rewrite(&common::analyse_kernel(source), recipe), &["gcc", "-O2"])
}

#[test]
fn products_fuse_only_when_allowed() {
    let source = "void kernel(int n, double *c, const double *a) { for (int i = 0; i < n; i++) c[i] += a[i] * a[i]; }";
    for target in ["avx2", "avx512"] {
        for (fp, fuses) in [("exact", false), ("fma", true)] {
            let text = assembly_for(source, &format!("target {target}; fp {fp}; vectorize i"));
            assert_eq!(text.contains("vfmadd"), fuses, "{target}, {fp}");
        }
    }
}

#[test]
fn complex_products_keep_their_bits() {
    let source = "void kernel(int n, double *restrict c, const double *a, const double *b) {
        for (int i = 0; i < n; i++) {
            double p = a[2 * i], q = a[2 * i + 1], r = b[2 * i], s = b[2 * i + 1];
            c[2 * i] = p * r - q * s;
            c[2 * i + 1] = p * s + q * r;
        }
    }";
    for settings in ["target avx512", "target avx2", "target avx2; fp fma; exact"] {
        for steps in ["unroll i 2", "vectorize i", "autovectorize", "vectorize i; autovectorize"] {
            let text = assembly_for(source, &format!("{settings}; {steps}"));
            assert!(!text.contains("vfm"), "{settings}; {steps}:\n{text}");
        }
    }
    assert!(assembly_for(source, "target avx512; autovectorize").contains("vmulpd"));
}

#[test]
fn a_register_tile_stays_in_registers() {
    let source = "void kernel(int n, float c[n][n], float a[n][n], float b[n][n]) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) for (int k = 0; k < n; k++) c[i][j] += a[i][k] * b[k][j];
    }";
    let text = assembly_for(source, "target avx2; fp fma; jam i 4; jam j 2; vectorize j");
    let widest = text.split("\n.L").max_by_key(|block| block.matches("vfmadd").count()).unwrap();
    let trip = widest.split("\tj").next().unwrap();
    assert_eq!((trip.matches("vfmadd").count(), trip.matches("vbroadcastss").count()), (8, 4), "{trip}");
    assert_eq!(trip.matches("vmov").count(), 2, "only `b` is loaded, and nothing is stored:\n{trip}");
}
