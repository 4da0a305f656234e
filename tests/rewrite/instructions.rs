//! Each vector operation must become the instruction that does it, under plain `-O2`, and compute what C does.
//!
//! A target that this machine cannot run is only compiled, and NEON is skipped without a cross compiler.
#![cfg(target_arch = "x86_64")]

use nestune_transform::codegen::Remark;
use nestune_transform::{Fp, Isa, Program, Recipe, Selection, Settings};

use crate::common::{self, Cpp};

/// The types of `out` and of `a` and `b`, the body of a loop over `i`, and what its assembly must have for SSE2, AVX2,
/// AVX-512 and NEON: words that are all in one line. An empty text asks only for the right results, which is also all that
/// is asked of portable code. The narrower of the two types fills a register.
type Row = (&'static str, &'static str, &'static str, [&'static str; 4]);

const U8: &str = "unsigned char";
const I8: &str = "signed char";
const U16: &str = "unsigned short";

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("double", "double", "out[i] = a[i] * b[i]", ["mulpd", "vmulpd ymm", "vmulpd zmm", "fmul .2d"]),
    ("short", "short", "out[i] = a[i] * b[i]", ["pmullw", "vpmullw ymm", "vpmullw zmm", "mul .8h"]),
    ("float", "float", "out[i] = fabsf(a[i] - b[i])", ["subps", "vsubps ymm", "vsubps zmm", "v .4s"]),
    ("float", "float", "out[i] = sqrtf(a[i])", ["sqrtps", "vsqrtps ymm", "vsqrtps zmm", "fsqrt .4s"]),
    ("double", "double", "out[i] = sqrt(a[i])", ["sqrtpd", "vsqrtpd ymm", "vsqrtpd zmm", "fsqrt .2d"]),
    ("float", "float", "out[i] = fmaxf(a[i], b[i])", ["", "vcmpgt_oqps ymm", "vcmp zmm", ""]),
    ("float", "float", "out[i] = a[i] < b[i] ? a[i] : b[i]", ["minps", "vminps ymm", "vminps zmm", "fcmgt .4s"]),
    ("double", "double", "out[i] = a[i] > b[i] ? a[i] : b[i]", ["maxpd", "vmaxpd ymm", "vmaxpd zmm", "fcmgt .2d"]),
    ("int", "int", "out[i] = a[i] > b[i] ? a[i] : b[i]", ["pcmpgtd", "vpmaxsd ymm", "vpmaxsd zmm", "smax .4s"]),
    ("long", "long", "out[i] = a[i] < b[i] ? a[i] : b[i]", ["", "vpcmpgtq ymm", "vpminsq zmm", "cmgt .2d"]),
    (U8, U8, "out[i] = a[i] > b[i] ? a[i] : b[i]", ["pmaxub", "vpmaxub ymm", "vpmaxub zmm", "umax .16b"]),
    ("short", "short", "out[i] = abs(a[i])", ["pmaxsw", "vpabsw ymm", "vpabsw zmm", "abs .8h"]),
    (I8, I8, "out[i] = a[i] > b[i] ? a[i] - b[i] : b[i] - a[i]", ["psubb", "vpminsb ymm", "vpminsb zmm", "sabd .16b"]),
    // Changes of size.
    (U8, U8, "out[i] = (5 * a[i] + b[i]) >> 3", ["packuswb", "vpackuswb ymm", "vpackuswb zmm", "sqxtun2"]),
    ("int", U8, "out[i] = a[i] + b[i]", ["punpcklwd", "vpunpcklwd ymm", "vpunpcklwd zmm", "zip1 .8h"]),
    ("long", "short", "out[i] = a[i] - b[i]", ["pmaddwd", "vpmaddwd ymm", "vpmaddwd zmm", "sub .4s"]),
    (I8, "long", "out[i] = a[i] ^ b[i] >> 56", ["", "", "", ""]),
    ("double", "float", "out[i] = a[i]", ["", "vcvtps2pd ymm", "vcvtps2pd zmm", ""]),
    ("float", U8, "out[i] = 0.5f * a[i]", ["mulps", "vmulps ymm", "vmulps zmm", "fmul .4s"]),
    // Clamps.
    (U8, U8, "int s = a[i] + b[i]; out[i] = s > 255 ? 255 : s", ["paddusb", "vpaddusb ymm", "vpaddusb zmm", "uqadd .16b"]),
    (U8, U8, "out[i] = a[i] > b[i] ? a[i] - b[i] : 0", ["psub", "vpsub ymm", "vpsub zmm", "sub .16b"]),
    (U16, U16, "int s = a[i] - b[i]; out[i] = s < 0 ? 0 : s", ["psubusw", "vpsubusw ymm", "vpsubusw zmm", "uqsub .8h"]),
    (I8, I8, "int s = a[i] - b[i]; out[i] = s < -128 ? -128 : s > 127 ? 127 : s", ["psubsb", "vpsubsb", "vpsubsb", "sqsub"]),
    ("short", "short", "int s = a[i] + b[i]; out[i] = (s + 0x8000u) & ~0xffff ? (s >> 31) ^ 0x7fff : s",
        ["paddsw", "vpaddsw ymm", "vpaddsw zmm", "sqadd .8h"]),
    (U8, "short", "out[i] = a[i] & ~255 ? -a[i] >> 31 : a[i]", ["packuswb", "vpackuswb ymm", "vpackuswb zmm", "sqxtun2"]),
    (U8, "short", "int s = -(a[i] >= 0) & a[i]; out[i] = -(s >= 255) | s", ["packuswb", "vpackuswb", "vpackuswb", "sqxtun2"]),
    (U16, "int", "out[i] = a[i] < 0 ? 0 : a[i] > 1023 ? 1023 : a[i]", ["packssdw", "vpackusdw ymm", "vpackusdw", "sqxtun2"]),
    // Averages and products.
    (U8, U8, "out[i] = (a[i] + b[i] + 1) >> 1", ["pavgb", "vpavgb ymm", "vpavgb zmm", "urhadd .16b"]),
    (U16, U16, "out[i] = (a[i] + b[i]) >> 1", ["pavgw", "vpavgw ymm", "vpavgw zmm", "urhadd .8h"]),
    ("short", "short", "out[i] = (a[i] + b[i]) >> 1", ["psraw", "vpsraw ymm", "vpsraw zmm", "ssra .8h"]),
    ("short", "short", "out[i] = (a[i] + b[i] + 1) >> 1", ["psraw", "vpsraw ymm", "vpsraw zmm", "sshr .8h"]),
    ("short", "short", "out[i] = (a[i] - b[i]) >> 1", ["psraw", "vpsraw ymm", "vpsraw zmm", "sshr .8h"]),
    ("short", U16, "out[i] = (a[i] - b[i]) >> 1", ["psrlw", "vpsrlw ymm", "vpsrlw zmm", "ushr .8h"]),
    (U16, U16, "out[i] = (a[i] + 0u + b[i]) * b[i + 1] >> 16", ["pmulhuw", "vpmulhuw ymm", "vpmulhuw zmm", "umull2"]),
    ("short", "short", "unsigned short m = b[i]; out[i] = a[i] > 0 ? (9u + a[i]) * m >> 16 : -((9u + -a[i]) * m >> 16)",
        ["pmulhuw", "vpabsw ymm", "vpabsw zmm", "abs .8h"]),
    ("short", "short", "out[i] = a[i] * 20", ["pmullw", "vpmullw ymm", "vpmullw zmm", ""]),
    ("int", "short", "out[i] = 20 * (a[i] - b[i])", ["pmaddwd", "vpmaddwd ymm", "vpmaddwd zmm", ""]),
    ("short", "short", "out[i] = a[i] * b[i] >> 16", ["pmulhw", "vpmulhw ymm", "vpmulhw zmm", "smull2"]),
    (U16, U16, "out[i] = (unsigned)a[i] * b[i] >> 19", ["pmulhuw", "vpmulhuw ymm", "vpmulhuw zmm", "umull2"]),
    ("short", "short", "out[i] = a[i] * (unsigned short)b[i] >> 11", ["pmulhuw", "vpmulhuw ymm", "vpmulhuw zmm", "umull2"]),
    ("short", "short", "out[i] = (a[i] * b[i] + 16384) >> 15", ["pmaddwd", "vpmulhrsw ymm", "vpmulhrsw zmm", "smull"]),
    (U8, U8, "out[i] = a[i] * b[i] / 255", ["pmulhuw", "vpmulhuw ymm", "vpmulhuw zmm", "umull"]),
    ("int", "short", "out[i] = 181 * a[i] - 97 * b[i]", ["pmaddwd", "vpmaddwd ymm", "vpmaddwd zmm", "smull"]),
    ("short", U8, "out[i] = 20 * a[i] - 5 * b[i]", ["", "vpmaddubsw ymm", "vpmaddubsw zmm", "umull"]),
    // Sums.
    ("int", "short", "out[0] += a[i] / 64 * (b[i] / 64)", ["pmaddwd", "vpmaddwd ymm", "vpmaddwd zmm", "addp .4s"]),
    ("int", "short", "out[0] += a[i] / 4", ["pmaddwd", "vpmaddwd ymm", "vpmaddwd zmm", "addp .4s"]),
    ("int", I8, "out[0] += a[i] * b[i]", ["pmaddwd", "vpmaddwd ymm", "vpmaddwd zmm", "addp .4s"]),
    ("int", I8, "out[0] += (a[i] & 15) * b[i]", ["pmaddwd", "vpmaddubsw ymm", "vpmaddubsw zmm", "addp .8h"]),
    ("int", I8, "out[0] += ((a[i] & 15) - 8) * b[i]", ["pmaddwd", "vpmaddubsw ymm", "vpmaddubsw zmm", "addp .8h"]),
    ("int", U8, "out[0] += abs(a[i] - b[i])", ["psadbw", "vpsadbw ymm", "vpsadbw zmm", "uabd .16b"]),
    ("int", U8, "out[0] += a[i]", ["psadbw", "vpsadbw ymm", "vpsadbw zmm", "uaddlp"]),
    ("float", "float", "out[0] += a[i] / (1 + b[i] * b[i])", ["divps", "vdivps ymm", "vdivps zmm", "fdiv .4s"]),
    // Strides.
    ("float", "float", "out[i] = a[2 * i] * a[2 * i + 1] + b[4 * i]", ["mulps", "vmulps ymm", "vperm 2ps zmm", "fmul .4s"]),
    ("short", "short", "out[3 * i] = a[i], out[3 * i + 1] = b[i], out[3 * i + 2] = a[3 * i + 1]", ["", "", "vperm 2w zmm", ""]),
    ("float", "float", "out[i] = a[n - 1 - i] + b[i]", ["shuf", "vperm ymm", "vperm zmm", "fadd .4s"]),
    ("float", "float", "out[i] = a[2 * i] * a[2 * i + 1]", ["mulps", "vshufps ymm", "vperm 2ps zmm", "fmul .4s"]),
    (U8, U8, "out[i] = a[3 * i] ^ a[3 * i + 2] >> 1", ["", "vpshufb ymm", "vpshufb zmm", "tbl"]),
    (U8, U8, "out[i] = a[4 * i] ^ a[4 * i + 1] >> 1", ["", "vpshufb ymm", "vpshufb zmm", "zip"]),
    (U8, U8, "out[2 * i] = a[i], out[2 * i + 1] = b[i]", ["punpcklbw", "vpunpcklbw ymm", "vpunpcklbw zmm", "zip1 .16b"]),
    (U8, U8, "out[3 * i] = a[i], out[3 * i + 1] = b[i], out[3 * i + 2] = ~a[i]", ["", "vpshufb ymm", "vpshufb zmm", "tbl"]),
    (U8, U8, "out[i] = (a[2 * i] + a[2 * i + 1] + b[2 * i] + b[2 * i + 1]) >> 2", ["", "vpermq ymm", "vpermq zmm", ""]),
    (U8, U8, "out[i] = b[4096 + (a[i] & 15)]", ["", "vpshufb ymm", "vpshufb zmm", "tbl"]),
    // Conditions.
    ("float", "float", "if (a[i] > 0) out[i] = a[i]", ["cmp ps", "vpmaskmovd ymm", "vmovdqu32 zmm {%k", "fcmgt .4s"]),
    ("short", "short", "if (a[i] > b[i]) out[i] = a[i]", ["pcmpgtw", "vpcmpgtw ymm", "vmovdqu16 zmm {%k", "cmgt .8h"]),
    ("short", "short", "if (a[i] > 0) out[i] = b[i]; else out[i] = -b[i]", ["psubw", "vpsubw ymm", "vpsubw zmm", "neg .8h"]),
    (U8, U8, "out[i] = a[i]; if (a[i] == b[i]) out[i] = 0", ["pcmpeqb", "vpcmpeqb ymm", "vpcmp zmm", "cmeq .16b"]),
    ("float", "float", "if (a[i] > out[0]) out[0] = a[i], out[1] = i", ["cmp ps", "vcmp ymm", "vcmp zmm", "fcmgt .4s"]),
    ("int", "int", "unsigned v = a[i], k = 0; while (v > 3) v >>= 2, k++; out[i] = k", ["psrld", "vpsrld ymm", "vpsrld zmm", "ushr"]),
];

/// Runs each kernel on every pair of bytes, and on wider values that have each byte in turn at the top and the bottom.
const DRIVER: &str = r#"
#define N (65536 + 37)
#define RUN(kernel, T, U) do { \
    static T out[4 * N]; static U a[4 * N], b[4 * N]; \
    unsigned long hash = 0; \
    for (long i = 0; i < 4 * N; i++) { \
        if (i >= N) { a[i] = a[i - N], b[i] = b[i - N]; continue; } \
        const long x = (signed char)i, y = (signed char)(i >> 8), top = (U)0.5 != 0 ? 3 : 1L << 8 * (sizeof(U) - 1); \
        a[i] = (U)(x * top + (top > 1 ? y & 255 : 0)), b[i] = (U)(y * top + (top > 1 ? x & 255 : 0)); \
    } \
    kernel(N, out, a, b); \
    for (long i = 0; i < 4 * N; i++) \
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
    let sizes = [("char", 1), ("short", 2), ("int", 4), ("float", 4), ("long", 8), ("double", 8)];
    let section = |(name, (result, operand, ..)): (&String, &Row)| {
        let (_, narrowest) = sizes.iter().find(|(ty, _)| result.ends_with(ty) || operand.ends_with(ty)).unwrap();
        format!("in {name}; vectorize i {};", isa.vector_bytes() / narrowest)
    };
    let recipe: Recipe = names.iter().zip(ROWS).map(section).collect::<String>().parse().unwrap();
    let (output, remarks) = program.rewrite_with_remarks(&recipe, Settings { isa, fp: Fp::Exact }).unwrap();
    let scalar = remarks.iter().find(|Remark { message, .. }| message.contains("stays scalar"));
    assert_eq!(scalar, None, "{isa}");
    let text = assembly(&output, command);
    let lacking = names.iter().zip(ROWS).filter_map(|(name, (.., body, expected))| {
        let function = text.split(&format!("\nnt_{name}_1_fast")).nth(1).unwrap().split(".cfi_endproc").next().unwrap();
        let has_it = function.lines().any(|line| expected[column].split(' ').all(|word| line.contains(word)));
        (!has_it && isa != Isa::Portable)
            .then(|| format!("`{body}` for {isa} has no `{}`:\n{function}\n", expected[column]))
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
fn a_long_sum_of_byte_products_fills_its_register() {
    let source = "void kernel(int n, int *restrict sum, const signed char *a, const signed char *b) {
        for (int i = 0; i < n; i++) *sum += a[i] * b[i];
    }";
    let text = assembly_for(source, "target avx2; vectorize i 16");
    let (_, after_product) = text.split_once("vpmaddwd %ymm").unwrap();
    let sum = after_product.lines().find(|line| line.contains("vpaddd")).unwrap();
    assert!(sum.contains("ymm"), "{text}");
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

#[test]
fn a_short_row_that_fills_a_narrower_vector_needs_no_mask() {
    let source = |length: u32| {
        format!(
            "void kernel(int n, float *y, const float *x)
             {{ for (int i = 0; i < n; i++) for (int k = 0; k < {length}; k++) y[i * {length} + k] += x[i]; }}"
        )
    };
    let is_masked = |length| assembly_for(&source(length), "target avx512; vectorize k").contains("{%k");
    assert_eq!([is_masked(7), is_masked(8)], [true, false]);
}
