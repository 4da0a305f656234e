//! Each vector operation must become the one instruction that does it, under plain `-O2`.
#![cfg(target_arch = "x86_64")]

use std::fs;
use std::process::Command;

/// The assembly of `out[i] = value` over arrays `a` and `b`, vectorized for a target.
fn assembly(settings: &str, (result, operand): (&str, &str), value: &str) -> String {
    let source = format!(
        "#include <math.h>\nvoid f(int n, {result} out[n][n], const {operand} *a, const {operand} *b) {{\n\
         for (int r = 0; r < n; r++) for (int i = 0; i < n; i++) out[r][i] = {value};\n}}\n"
    );
    assembly_of(&source, &format!("{settings}; vectorize i"))
}

fn assembly_of(source: &str, recipe: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.c"), folder.path().join("out.c"));
    fs::write(&input, source).unwrap();
    let mut apply = Command::new(env!("CARGO_BIN_EXE_nestune"));
    let applied = apply.arg("apply").arg(&input).args(["--recipe", recipe, "-o"]).arg(&output);
    let applied = applied.output().unwrap();
    assert!(applied.status.success(), "{}", String::from_utf8_lossy(&applied.stderr));
    let built = Command::new("gcc").args(["-O2", "-S", "-o", "-"]).arg(&output).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    String::from_utf8(built.stdout).unwrap()
}

#[test]
fn operations_fill_the_widest_register() {
    let table = [
        (("double", "double"), "a[i] * b[i]", "mulpd"),
        (("float", "float"), "sqrtf(a[i])", "sqrtps"),
        (("float", "float"), "a[i] < b[i] ? a[i] : b[i]", "minps"),
        (("int", "int"), "a[i] > b[i] ? a[i] : b[i]", "pmaxsd"),
        (("int", "unsigned char"), "a[i] + b[i]", "pmovzxbd"),
        (("int", "short"), "a[i] + b[i]", "pmovsxwd"),
        (("double", "float"), "a[i]", "cvtps2pd"),
        (("unsigned char", "unsigned char"), "a[i] > b[i] ? a[i] : b[i]", "pmaxub"),
        (("unsigned char", "unsigned char"), "(3 * a[i] + b[i]) >> 2", "psraw"),
        (("short", "short"), "a[i] * b[i]", "pmullw"),
    ];
    for (target, register) in [("avx2", "%ymm"), ("avx512", "%zmm")] {
        for (types, value, mnemonic) in table {
            let text = assembly(&format!("target {target}"), types, value);
            let is_wide = |line: &str| line.contains(&format!("v{mnemonic}")) && line.contains(register);
            assert!(text.lines().any(is_wide), "{value} for {target} has no {mnemonic}:\n{text}");
        }
    }
}

#[test]
fn products_fuse_only_when_allowed() {
    for target in ["avx2", "avx512"] {
        for (fp, fuses) in [("exact", false), ("fma", true)] {
            let text = assembly(&format!("target {target}; fp {fp}"), ("double", "double"), "a[i] * b[i] + a[r]");
            assert_eq!(text.contains("vfmadd"), fuses, "{target}, {fp}");
        }
    }
}

#[test]
fn complex_products_keep_their_bits() {
    let source = "void f(int n, double *restrict c, const double *a, const double *b) {
        for (int i = 0; i < n; i++) {
            double p = a[2 * i], q = a[2 * i + 1], r = b[2 * i], s = b[2 * i + 1];
            c[2 * i] = p * r - q * s;
            c[2 * i + 1] = p * s + q * r;
        }
    }";
    for settings in ["target avx512", "target avx2", "target avx2; fp fma; exact"] {
        for steps in ["unroll i 2", "vectorize i", "autovectorize", "vectorize i; autovectorize"] {
            let text = assembly_of(source, &format!("{settings}; {steps}"));
            assert!(!text.contains("vfm"), "{settings}; {steps}:\n{text}");
        }
    }
    assert!(assembly_of(source, "target avx512; autovectorize").contains("vmulpd"));
}
