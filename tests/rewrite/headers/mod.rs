//! Files that others include: headers, single-header libraries, bodies for several types, and unity builds.

mod project;

use nestune_transform::{Error, Program, Recipe, Selection};

use self::project::Project;
use crate::common;

fn region_names(program: &Program) -> Vec<String> {
    program.regions().iter().map(|region| region.name().to_string()).collect()
}

const LIBRARY: &str = r#"--- lib.h
#ifndef LIB_H
#define LIB_H
#define LIB_GAIN 3
#ifndef __ASSEMBLER__
void lib_scale(int n, const int *x, int *y);
static inline int lib_clamp(int v) { return v > 200 ? 200 : v; }
static inline void lib_transpose(int n, const float *x, float *y)
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            y[j * n + i] += x[i * n + j];
}
#endif
#endif
#ifdef LIB_IMPLEMENTATION
#undef LIB_IMPLEMENTATION
void lib_scale(int n, const int *x, int *y)
{
    for (int i = 0; i < n; i++)
        y[i] += lib_clamp(x[i] * LIB_GAIN);
    y[0] = __LINE__;
}
#endif
--- lib.c unit
#include "lib.h"
#define LIB_IMPLEMENTATION
#include "lib.h"
#include "lib.h"
--- idle.c unit
#include "lib.h"
int idle_line = __LINE__;
--- start.S unit
#include "lib.h"
.section .note.GNU-stack, "", %progbits
--- other.c unit
#include "check.h"
#include "lib.h"
void other(void) { CHECK("other", float, lib_transpose(19, x, y)) }
--- main.c unit
#include "check.h"
#include "lib.h"
void other(void);
int main(void)
{
    CHECK("scale", int, lib_scale(399, x, y))
    CHECK("transpose", float, lib_transpose(20, x, y))
    other();
    return 0;
}"#;

const LIBRARY_RECIPE: &str = "in lib_transpose; tile i=8 j=8; pack x before i; in lib_scale; vectorize i";

#[test]
fn a_single_header_library_suits_every_unit() {
    let project = Project::new(LIBRARY);
    let program = project.program("lib.h", "lib.c");
    assert_eq!(region_names(&program), ["lib_transpose", "lib_scale"]);
    assert_eq!(program.regions()[1].location().to_string(), "lib.h:19:5");
    assert_eq!(program.lines(&program.regions()[1]), 19..=20);
    project.rewritten("lib.h", "lib.c", LIBRARY_RECIPE).assert_matches(&project, "scale transpose other");
}

#[test]
fn a_cpp_unit_runs_the_original() {
    if common::is_installed("g++") {
        let source = LIBRARY
            .replace("other.c unit", "other.cpp unit")
            .replace("void other(void) {", "extern \"C\" void other() {");
        let project = Project::new(&source);
        let recipe = format!("compile lib_transpose O3 avx2; {LIBRARY_RECIPE}");
        project.rewritten("lib.h", "lib.c", &recipe).assert_matches(&project, "scale transpose");
    }
}

#[test]
fn functions_are_selected_among_those_that_the_file_defines() {
    let (project, names) = (Project::new(LIBRARY), ["main", "lib_scale", "memcpy"].map(String::from).to_vec());
    let among = |unit| region_names(&project.analyse("lib.h", unit, &Selection::Among(names.clone())).unwrap());
    assert_eq!([among("lib.c"), among("main.c")], [vec!["lib_scale"], vec![]]);
    let strict = project.analyse("lib.h", "main.c", &Selection::Functions(names));
    assert!(matches!(strict, Err(Error::UnknownFunction { name, .. }) if name == "main"));
    let absent = project.analyse("lib.h", "report.c", &Selection::Automatic).err().unwrap();
    assert_eq!(absent.to_string(), "the translation unit does not include lib.h");
}

#[test]
fn every_unit_reports_a_region_under_one_number() {
    let harness = r#"
--- harness.c unit
#include <stdio.h>
int nestune_enter(int region) { return region < 0; }
int nestune_begin(int region) { return fprintf(stderr, "%d ", region) < 0; }
void nestune_end(int region) { (void)region; }
void nestune_parameter(void) {}
void nestune_observe(void) {}
void nestune_array(void) {}
void nestune_accept(void) {}"#;
    let mut project = Project::new(&format!("{LIBRARY}{harness}"));
    project.flags.push("-w");
    let probed =
        project.program("lib.h", "lib.c").with_probes(&Recipe::default(), common::native(), &|at| Some(at + 5));
    project.with("lib.h", probed.unwrap()).assert_matches(&project, "6 5 5");
}

#[test]
fn a_unit_that_never_calls_a_function_needs_no_libm() {
    let mut project = Project::new(
        "--- ops.h\n#include <math.h>\n\
         static inline void grow(int n, float *y) { for (int i = 0; i < n; i++) y[i] = expf(y[i]); }\n\
         --- main.c unit\n#include \"ops.h\"\nint main(void) { return 0; }",
    )
    .rewritten("ops.h", "main.c", "compile grow O3 avx2; in grow; unroll i 2");
    for level in ["-O0", "-Og", "-O2"] {
        project.flags = vec![level];
        assert_eq!(project.run("gcc"), ["", ""]);
    }
}

/// The struct comes first, where the tables of the later instances are not declared yet.
fn template(head: &str) -> Project {
    Project::new(&format!(
        r#"--- body.inc
#if SHIFT > 0
#define FN(name) JOIN(name, SUFFIX)
#else
#define FN(name) JOIN(name, SUFFIX)
#endif
static const int FN(taps)[3] = {{1, 2, SHIFT}};
static inline T FN(narrow)(int v) {{ return MAKE(v >> SHIFT); }}
{head}
{{
    for (int i = 0; i < n; i++) {{
        int sum = VALUE(bias);
        for (int k = 0; k < 3; k++)
            sum += FN(taps)[k] * VALUE(x[i + k]);
#if SHIFT == 2
        sum = limited(sum);
#endif
        y[i] = FN(narrow)(sum);
    }}
}}
#undef T
#undef SUFFIX
#undef SHIFT
#undef FN
--- main.c unit
#include "check.h"
#define PASTE(a, b) a##_##b
#define JOIN(a, b) PASTE(a, b)
#define KERNEL(name) static void FN(name)
typedef struct {{ int value; }} box;
static int limited(int v) {{ return v > 300 ? 300 : v; }}
#define MAKE(v) (box){{v}}
#define VALUE(v) (v).value
#define T box
#define SUFFIX box
#define SHIFT 0
#include "body.inc"
#undef MAKE
#undef VALUE
#define MAKE(v) (T)(v)
#define VALUE(v) (v)
#define T unsigned char
#define SUFFIX u8
#define SHIFT 2
#include "body.inc"
#define T unsigned char
#define SUFFIX u8_coarse
#define SHIFT 3
#include "body.inc"
#define T short
#define SUFFIX i16
#define SHIFT 1
#include "body.inc"
int main(void)
{{
    CHECK("box", int, box in[9] = {{{{4}}}}; box out[7]; blur_box(7, in, out, in[0]); y[0] = out[0].value)
    CHECK("u8", unsigned char, blur_u8(398, x, y, 9))
    CHECK("coarse", unsigned char, blur_u8_coarse(398, x, y, 9))
    CHECK("i16", short, blur_i16(398, x, y, -9))
    return 0;
}}"#
    ))
}

#[test]
fn each_instance_of_a_body_gets_its_own_version() {
    for head in
        ["static void FN(blur)(int n, const T *x, T *y, T bias)", "KERNEL(blur)(int n, const T *x, T *y, T bias)"]
    {
        let project = template(head);
        let program = project.program("body.inc", "main.c");
        let names = region_names(&program);
        assert!(names.ends_with(&["blur_u8", "blur_u8_coarse", "blur_i16"].map(String::from)), "{names:?}");
        let recipe = "compile blur_u8_coarse O3; in blur_u8; vectorize i; in blur_i16; jam i 2";
        project.with("body.inc", common::rewrite(&program, recipe)).assert_matches(&project, "u8 i16");
    }
}

/// As libjpeg-turbo does it: the first instance has the name that is written.
#[test]
fn instances_may_be_renamed_by_a_macro() {
    let project = Project::new(
        r#"--- convert.c
INLINE LOCAL(void) spread(int n, const int *x, int *y)
{
    for (int i = 0; i < n; i++) {
        y[RED] = x[i];
#ifdef ALPHA
        y[ALPHA] = 255;
#endif
        y += SIZE;
    }
}
--- main.c unit
#include "check.h"
#define INLINE
#define LOCAL(type) static type
#define SIZE 3
#define RED 0
#include "convert.c"
#define spread spread_alpha
#define ALPHA 1
#include "convert.c"
#undef spread
#define spread spread_again
#include "convert.c"
#undef spread
int main(void)
{
    CHECK("plain", int, spread(130, x, y))
    CHECK("alpha", int, spread_alpha(130, x, y))
    CHECK("again", int, spread_again(130, x, y))
    return 0;
}"#,
    );
    let rewritten = project.rewritten("convert.c", "main.c", "in spread; unroll i 2; in spread_alpha; unroll i 4");
    rewritten.assert_matches(&project, "plain alpha");
}

#[test]
fn a_file_may_include_itself() {
    let project = Project::new(
        r#"--- sums.h
#ifndef STEP
static void first(int n, int *y) { for (int i = 0; i < n; i++) y[i] += i; }
#define STEP 2
#define NAME by_two
#include "sums.h"
#undef STEP
#undef NAME
#define STEP 3
#define NAME by_three
#include "sums.h"
static void last(int n, int *y) { for (int i = 0; i < n; i++) y[i] -= i; }
#else
static void NAME(int n, int *y) { for (int i = 0; i < n; i++) y[i] *= STEP; }
#endif
--- main.c unit
#include "check.h"
#include "sums.h"
int main(void)
{
    CHECK("first", int, first(99, y)) CHECK("two", int, by_two(99, y))
    CHECK("three", int, by_three(99, y)) CHECK("last", int, last(99, y))
    return 0;
}"#,
    );
    let rewritten =
        project.rewritten("sums.h", "main.c", "in first; vectorize i; in by_three; vectorize i; in last; unroll i 2");
    rewritten.assert_matches(&project, "first three last");
}

/// Units that give a function of one name other meanings.
fn units(header: &str, preludes: &[(&str, &str, &str)]) -> Project {
    let mut text = format!("--- ops.h\n{header}");
    let mut main = String::from("int main(void)\n{\n");
    for (name, prelude, check) in preludes {
        let body = format!("void {name}(void) {{ CHECK(\"{name}\", {check}) }}");
        text += &format!("\n--- {name}.c unit\n#include \"check.h\"\n{prelude}\n#include \"ops.h\"\n{body}");
        main += &format!("    void {name}(void);\n    {name}();\n");
    }
    Project::new(&format!("{text}\n--- main.c unit\n{main}    return 0;\n}}"))
}

#[test]
fn a_unit_with_other_types_or_constants_runs_the_original() {
    let header = "static inline void add(int n, T *y, T term)\n\
                  { for (int i = 0; i < n; i++) FIELD(y[i]) += FIELD(term) * GAIN; }";
    let plain = |ty: &str, gain: &str| format!("#define FIELD(v) v\n#define T {ty}\n#define GAIN {gain}");
    let boxed = "typedef struct { int value; } box;\n#define FIELD(v) v.value\n#define T box\n#define GAIN 2";
    let project = units(
        header,
        &[
            ("tuned", &plain("int", "2"), "int, add(99, y, 3)"),
            ("same", &plain("int", "2"), "int, add(99, y, 4)"),
            ("real", &plain("float", "2"), "float, add(99, y, 3)"),
            ("gain", &plain("int", "5"), "int, add(99, y, 3)"),
            ("boxed", boxed, "int, box all[9] = {{1}}; add(9, all, all[0]); y[0] = all[8].value"),
        ],
    );
    project.rewritten("ops.h", "tuned.c", "vectorize i").assert_matches(&project, "tuned same");
}

#[test]
fn a_unit_with_its_own_helper_runs_the_original() {
    let project = units(
        "static inline void map(int n, int *y) { for (int i = 0; i < n; i++) y[i] = step(y[i]); }",
        &[
            ("twice", "static int step(int v) { return 2 * v; }", "int, map(99, y)"),
            ("not_twice", "static int step(int v) { return v + 1; }", "int, map(99, y)"),
        ],
    );
    project.rewritten("ops.h", "twice.c", "vectorize i").assert_matches(&project, "twice");
}

#[test]
fn a_variable_that_only_the_includer_declares_is_declined() {
    let project = units(
        "static inline void map(int n, int *y) { for (int i = 0; i < n; i++) y[i] = STEP(y[i]); }",
        &[("scaled", "static int gain = 3;\n#define STEP(v) (v) * gain", "int, map(99, y)")],
    );
    let causes = common::causes(&project.program("ops.h", "scaled.c"));
    assert!(
        causes[0].ends_with("it uses `gain`, which other files that include this one may not declare"),
        "{causes:?}"
    );
}

#[test]
fn another_unit_may_point_at_a_static_variable() {
    let mut project = units(
        "#include <math.h>\nstatic float table[9] = {4, 9, 16, 25, 36, 49, 64, 81, 100}, offset = 2;\n\
         static inline void roots(int n, float *y)\n\
         { for (int i = 0; i < n; i++) { y[0] = sqrtf(table[i]) + offset; y[0] += offset; } }",
        &[("apart", "", "float, roots(9, y)"), ("aliased", "", "float, roots(9, &offset); y[0] = offset")],
    );
    project.flags.push("-lm");
    project.rewritten("ops.h", "apart.c", "unroll i 2").assert_matches(&project, "apart");
}

#[test]
fn an_inline_definition_never_calls_support_code() {
    let header = "#ifndef LINKAGE\n#define LINKAGE inline\n#endif\n\
                  LINKAGE void bump(int n, int *y) { for (int i = 0; i < n; i++) y[i]++; }";
    let project =
        units(header, &[("external", "#define LINKAGE", "int, bump(99, y)"), ("user", "", "int, bump(0, y)")]);
    assert!(common::causes(&project.program("ops.h", "user.c"))[0].contains("`bump` is `inline` but not `static`"));
    project.rewritten("ops.h", "external.c", "vectorize i").assert_matches(&project, "external");
}

#[test]
fn inline_functions_take_the_settings_that_gcc_allows_them() {
    let function =
        |head: &str| format!("{head}(int n, int *y)\n{{\n    for (int i = 0; i < n; i++)\n        y[i]++;\n}}\n");
    let heads =
        ["static inline void local", "static inline __attribute__((always_inline)) void forced", "inline void shared"];
    let calls = "int, local(99, y); forced(98, y); shared(97, y)";
    let project =
        units(&heads.map(function).concat(), &[("one", "void shared(int, int *);", calls), ("two", "", calls)]);
    let program = project.program("ops.h", "one.c");
    let all = "O3 avx2 unroll=2 noinline".parse().unwrap();
    let settings = program.definitions().iter().map(|it| format!("compile {} {}", it.name, it.fit(all)));
    let recipe = settings.collect::<Vec<_>>().join("; ");
    assert_eq!(recipe, "compile local O3 avx2 unroll=2; compile forced unroll=2; compile shared O3 unroll=2");
    let rewritten = common::rewrite(&program, &format!("{recipe}; in forced; vectorize i"));
    project.with("ops.h", rewritten).assert_matches(&project, "one two");
}

/// Under gcc, `TEMPORARIES` and `ROLLED` are empty and `INDEPENDENT` is a pragma. Under clang it is the other way round.
#[test]
fn a_loop_may_follow_a_macro_that_is_only_ever_a_hint_or_a_declaration() {
    let header = r#"#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define TEMPORARIES int unused __attribute__((unused));
#define ROLLED PRAGMA(clang loop unroll(disable))
#define INDEPENDENT
#define SHARED _Pragma("omp simd")
#else
#define TEMPORARIES
#define ROLLED
#define INDEPENDENT _Pragma("GCC ivdep")
#define SHARED
#endif
static inline void add(int n, int *y)
{
    TEMPORARIES
    ROLLED for (int i = 0; i < n; i++)
        INDEPENDENT ROLLED for (int j = 0; j < n; j++) y[i * n + j] += j;
}
static inline void twice(int n, int *y) { INDEPENDENT for (int i = 0; i < n; i++) y[i] *= 2; }
#ifndef __clang__
static inline void shared(int n, int *y) { SHARED for (int i = 0; i < n; i++) y[i] *= 2; }
#endif"#;
    let project = units(header, &[("one", "", "int, add(19, y)"), ("two", "", "int, twice(99, y)")]);
    let program = project.program("ops.h", "one.c");
    assert!(common::causes(&program).is_empty());
    let rewritten = common::rewrite(&program, "in add; vectorize j; in twice; vectorize i; in shared; vectorize i");
    project.with("ops.h", rewritten).assert_matches(&project, "one two");
}

#[test]
fn support_code_parts_no_function_from_what_another_build_puts_before_it() {
    let header = "#ifdef LOCAL\nstatic\n#endif\nEXPORT\n#ifdef WIDE\nvoid bump(long n, int *y) {\n#else\n\
                  void bump(int n, int *y) {\n#endif\n    for (int i = 0; i < n; i++) y[i]++;\n}";
    let project = units(
        header,
        &[
            ("plain", "#define EXPORT", "int, bump(99, y)"),
            ("local", "#define LOCAL\n#define WIDE\n#define EXPORT __attribute__((cold))", "int, bump(99, y)"),
        ],
    );
    project.rewritten("ops.h", "plain.c", "vectorize i").assert_matches(&project, "plain");
}

#[test]
fn a_freedom_from_the_includer_is_declined() {
    let header = "static inline void sum(int n, float *y) { for (int i = 1; i < n; i++) y[0] += y[i]; }";
    let project = units(header, &[("fast", "#pragma GCC optimize(\"fast-math\")", "float, sum(99, y)")]);
    let causes = common::causes(&project.program("ops.h", "fast.c"));
    assert!(causes[0].contains("comes from outside this file"), "{causes:?}");
}

#[test]
fn tuned_files_share_a_translation_unit() {
    let function = |name: &str, operator: &str| {
        format!(
            "static void {name}(int n, const float *x, float *y)\n{{\n    for (int i = 0; i < n; i++)\n        \
             for (int j = 0; j < n; j++)\n            y[i * n + j] {operator} x[j * n + i];\n}}"
        )
    };
    let project = Project::new(&format!(
        "--- add.h\n{}\n--- times.h\n{}\n--- a.c\n#include \"add.h\"\n#include \"times.h\"\n{}\n--- b.c\n{}\n\
         --- all.c unit\n#include \"check.h\"\n#include \"a.c\"\n#define kernel kernel_b\n#include \"b.c\"\n#undef kernel\n\
         int main(void)\n{{\n    CHECK(\"add\", float, add(20, x, y)) CHECK(\"times\", float, times(20, x, y))\n    \
         CHECK(\"a\", float, kernel(20, x, y)) CHECK(\"b\", float, kernel_b(20, x, y))\n    return 0;\n}}",
        function("add", "+="),
        function("times", "*="),
        function("kernel", "-="),
        function("kernel", "="),
    ));
    let mut tuned = project.clone();
    for (file, unit) in [("add.h", "a.c"), ("times.h", "a.c"), ("a.c", "a.c"), ("b.c", "b.c")] {
        let target = if file == "b.c" { "target portable; " } else { "" };
        let recipe = format!("{target}tile i=8 j=8; pack x before i; vectorize j");
        tuned = tuned.with(file, common::rewrite(&project.program(file, unit), &recipe));
    }
    tuned.assert_matches(&project, "add times a b");
}
