//! An array at file scope is folded only if nothing but its region can reach it.

use crate::common;

const SOURCE: &str = "static float middle[100];
static void scale(const float *in) { for (int i = 0; i < 100; i++) middle[i] = in[i] * 3; }
static void add(float *to) { for (int i = 0; i < 100; i++) to[i] += middle[i]; }
void kernel(const float *in, float *out, int count) { scale(in); add(out); }
";

fn is_folded(source: &str) -> bool {
    let recipe = "in kernel; fuse S1:i S2:i; fold middle".parse().unwrap();
    match common::analyse_kernel(source).rewrite(&recipe, common::native()) {
        Ok(_) => true,
        Err(error) if error.to_string().contains("is no intermediate") => false,
        Err(error) => panic!("{error} in\n{source}"),
    }
}

#[test]
fn other_code_that_cannot_reach_the_array_does_not_matter() {
    for other in ["", "static void add(float *);", "const char *label = \"middle\";", "#if 0\nint unrelated;\n#endif"] {
        assert!(is_folded(&format!("{SOURCE}{other}\n")), "{other}");
    }
}

#[test]
fn any_other_way_to_the_array_keeps_its_stores() {
    for other in [
        "float last(void) { return middle[99]; }",
        "float *view = middle;",
        "void again(float *to) { add(to); }",
        "void (*hook)(float *) = add;",
        "#ifdef DEBUG\nfloat last(void) { return middle[99]; }\n#endif",
        "#ifdef DEBUG\nvoid again(float *to) { if (!to) return; else add(to); }\n#endif",
        "#ifdef DEBUG\n#include \"dump.inc\"\n#endif",
        "#define PART(end) mid##end\n#ifdef DEBUG\nfloat last(void) { return PART(dle)[99]; }\n#endif",
        "extern float seen[100] __attribute__((alias(\"middle\")));",
    ] {
        assert!(!is_folded(&format!("{SOURCE}{other}\n")), "{other}");
    }
    for (text, changed) in [
        ("static float middle", "float middle"),
        ("static void add", "void add"),
        // A later call may fail the guard, and read what this one would have stored.
        ("{ scale(in); add(out); }", "{ if (count > 0) scale(in); add(out); }"),
    ] {
        let source = SOURCE.replace(text, changed);
        let recipe = "in kernel; fold middle".parse().unwrap();
        assert!(common::analyse_kernel(&source).rewrite(&recipe, common::native()).is_err(), "{changed}");
    }
}
