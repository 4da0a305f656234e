//! Each vector operation must become the one instruction that does it, under plain `-O2`.
#![cfg(target_arch = "x86_64")]

use std::fs;
use std::process::Command;

/// The assembly of `out[i] = value` over arrays `a` and `b`, vectorized for a target.
fn assembly(settings: &str, (result, operand): (&str, &str), value: &str) -> String {
    let folder = tempfile::tempdir().unwrap();
    let (input, output) = (folder.path().join("in.c"), folder.path().join("out.c"));
    let source = format!(
        "#include <math.h>\nvoid f(int n, {result} out[n][n], const {operand} *a, const {operand} *b) {{\n\
         for (int r = 0; r < n; r++) for (int i = 0; i < n; i++) out[r][i] = {value};\n}}\n"
    );
    fs::write(&input, source).unwrap();
    let mut apply = Command::new(env!("CARGO_BIN_EXE_nestune"));
    let applied =
        apply.arg("apply").arg(&input).args(["--recipe", &format!("{settings}; vectorize i"), "-o"]).arg(&output);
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
