use std::fs;

use nestune_harness::{Cancel, Compiler, Error, Failure, Toolchain};

use super::*;

#[test]
fn a_broken_compiler_is_not_taken_for_invalid_c() {
    let cases = [
        ("nestune-no-such-compiler", "", "cannot be started"),
        ("false", "", "exited with status 1"),
        ("true", "", "compiled nothing"),
        ("cc", "-fno-such-flag", "-fno-such-flag"),
        ("cc", "'-O2", "unclosed quote"),
        ("", "", "not a command"),
    ];
    for (cc, cflags, cause) in cases {
        let toolchain = Toolchain { cc: Some(cc.into()), cflags: cflags.into(), ..Toolchain::default() };
        let error = Compiler::new(&toolchain, "a.c".as_ref(), Cancel::default()).unwrap_err();
        assert!(matches!(error, Error::BrokenCompiler { .. }));
        assert_says(error, cause);
    }
    let error = compiler().check(b"\nint f(void) { return missing; }").unwrap_err();
    assert!(matches!(error, Error::InvalidC(_)));
    assert_says(error, "rows.c:2:");
}

#[test]
fn headers_and_macros_are_found_as_for_the_source_file() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("a folder");
    fs::create_dir_all(folder.join("more")).unwrap();
    for (name, text) in [("near.h", "beside"), ("../up.h", "above"), ("more/near.h", "shadowed"), ("more/far.h", "far")]
    {
        fs::write(folder.join(name), text).unwrap();
    }
    let (includes, defines) = (vec![folder.join("more")], vec!["N=3 + 4".into()]);
    let toolchain = Toolchain { cflags: "-P '-DM=5 * 6'".into(), includes, defines, ..Toolchain::default() };
    let compiler = Compiler::new(&toolchain, &folder.join("a.c"), Cancel::default()).unwrap();
    let output = compiler.preprocess(b"#include \"near.h\"\n#include \"../up.h\"\n#include <far.h>\nN M\n").unwrap();
    let output = String::from_utf8(output).unwrap();
    let text: Vec<_> = output.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    assert_eq!(text, ["beside", "above", "far", "3 + 4 5 * 6"]);
    assert_says(compiler.preprocess(b"#include \"absent.h\"\n").unwrap_err(), "absent.h");
}

#[test]
fn fusing_flags_are_noticed() {
    let flags = if cfg!(target_arch = "x86_64") { "-O2 -mfma" } else { "-O2" };
    let fusing = compiler_with(flags, Cancel::default());
    assert!(fusing.fuses() && !fusing.without_fusing().fuses());
    assert!(!compiler_with(&format!("{flags} -ffp-contract=off"), Cancel::default()).fuses());
    assert_ne!(fusing.identity(), fusing.without_fusing().identity());
}

#[test]
fn other_files_are_linked_and_may_hold_main() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        fs::write(folder.path().join(name), text).unwrap();
        vec![folder.path().join(name)]
    };
    let with_main = file("main.c", "int f(void); int main(int n, char **words) { return f() + n; }");
    assert!(compiler().defines_main(&with_main).unwrap());
    assert!(!compiler().defines_main(&file("helper.c", "int g(void) { return 1; }")).unwrap());
    assert_says(compiler().defines_main(&file("bad.c", "int h(")).unwrap_err(), "bad.c");

    let unused_call = b"void absent(void); void unused(void) { absent(); } int f(void) { return 40; }";
    let mut workload = compiler().workload(unused_call, &with_main, &["an argument".into()]).unwrap();
    assert_says(workload.profile(AMPLE).unwrap_err(), "exited with status 42");
    assert_says(compiler().workload(b"", &with_main, &[]).unwrap_err(), "undefined");
}

#[test]
fn a_variant_that_does_not_build_is_no_error() {
    assert!(matches!(compiler().variant("int f(", far_off()), Ok(Err(Failure::Build(_)))));
}
