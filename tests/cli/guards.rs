//! Guards that the program's own calls would fail.

use super::Folder;

const PROGRAM: &str = r#"#include <stdio.h>
__attribute__((noinline)) void scale(int n, int step, const float *x, float *y)
{
    for (int i = 0; i < n; i++)
        y[i * step] = x[i * step] * 0.5f + 1;
}
int main(int argc, char **argv)
{
    static float x[40000];
    for (int round = 0; round < 300; round++)
        scale(40000, argc, x, x);
    printf("%a\n", x[7]);
    return !argv;
}
"#;

#[test]
fn the_profile_chooses_what_the_recipe_assumes() {
    let folder = Folder::with(&[("p.c", PROGRAM)]);
    let report = folder.json("tune p.c --function scale --evals 2");
    let tried = report["regions"][0].to_string();
    assert!(tried.contains("assume step=1") && tried.contains("=0"), "{tried}");
}

#[test]
fn explain_warns_of_a_guard_that_no_call_passes() {
    let source = "static void spread(int n, int pitch, int *y) {
        for (int i = 0; i < n; i++) for (int j = 0; j < 4; j++) y[i * pitch + j] += j; }
        void caller(int *y) { spread(100, 3, y); }";
    let report = Folder::with(&[("k.c", source)]).json("explain k.c --function spread");
    assert!(report["regions"][0]["warning"].as_str().unwrap().contains("pitch"));
    assert_eq!(report["regions"][0]["versions"][0], "assume pitch=3");
}

#[test]
fn a_header_is_analysed_with_the_macros_of_its_neighbours() {
    let folder = Folder::with(&[
        ("macros.h", "#ifdef WIDE\n#define TEMPORARIES long t;\n#else\n#define TEMPORARIES\n#endif\n"),
        ("body.c", "static void f(int n, int *y) {\n TEMPORARIES\n for (int i = 0; i < n; i++) y[i]++;\n}\n"),
        ("unit.c", "#include \"macros.h\"\n#include \"body.c\"\nvoid g(int *y) { f(9, y); }\n"),
    ]);
    assert_eq!(folder.json("apply body.c --unit unit.c --recipe 'in f; unroll i 2' -o out.c")["changed"], true);
}
