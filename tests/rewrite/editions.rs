//! What filetests cannot show of searches, complex numbers and local macros: region names, probes and rebuilds.

use std::path::Path;

use nestune_transform::{Program, Selection};

use crate::common::{self, Cpp};

const MAIN: &str = "int main(void) { drive(\"call\", call, 37); return 0; }\n";

/// Prints, at the end of each call of a region, the scalars that the harness would compare.
const RUNTIME: &str = r#"
#include <stdio.h>
#include <string.h>
static struct { const char *name; const void *place; int size; } seen[16];
static int count;
int nestune_enter(int region) { return count = 0, region >= 0; }
void nestune_array(const char *name, int kind, int size, int flags, const void *place, int rank, const long long *dims)
{
    if (rank == 0 && flags % 4 == 1)
        seen[count].name = name, seen[count].place = place, seen[count++].size = size;
}
void nestune_parameter(int number, long long value) {}
void nestune_observe(int count, const long long *values) {}
void nestune_state(const void *place, long long size) {}
void nestune_accept(const void *call, long long size) {}
int nestune_begin(int region) { return IS_TUNED; }
void nestune_end(int region)
{
    for (int at = 0; at < count; at++) {
        long long bits = 0;
        printf("end %s %lld\n", seen[at].name, *(long long *)memcpy(&bits, seen[at].place, seen[at].size));
    }
}
"#;

fn filetest(name: &str) -> String {
    std::fs::read_to_string(common::test_folder("filetests").join(name)).unwrap() + MAIN
}

fn names(program: &Program) -> Vec<String> {
    program.regions().iter().map(|region| region.name().to_string()).collect()
}

#[test]
fn a_region_that_encloses_an_earlier_one_is_numbered_after_it() {
    let program = common::analyse_kernel(filetest("region-inside-later-region.c"));
    assert_eq!(names(&program), ["kernel#2"]);
    common::rewrite(&program, "vectorize j");
    let both = program.rewrite(&"in kernel; vectorize j; in kernel#2; unroll i 2".parse().unwrap(), common::native());
    assert!(both.unwrap_err().to_string().contains("share code"));
    assert_eq!(names(&common::analyse_kernel(filetest("search-left-by-goto.c"))), ["kernel#2", "kernel"]);
}

#[test]
fn only_like_statements_make_a_function_with_no_loop_a_region_unasked() {
    let function = |name: &str, count: usize, value: &str| {
        let lines: String =
            (0..count).map(|at| format!("a[{at}] = {};", value.replace('#', &at.to_string()))).collect();
        format!("void {name}(int *a, const int *b) {{ {lines} }}\n")
    };
    let source = [function("many", 12, "b[#] + b[0]"), function("few", 11, "b[#] + 1"), function("copies", 20, "b[#]")];
    let program = common::analyse(source.concat(), &Selection::Automatic).unwrap();
    assert_eq!((names(&program), program.declined()), (vec!["many".into()], &[][..]));
}

#[test]
fn a_probe_sees_the_same_results_of_a_jump_from_the_original_and_the_tuned_code() {
    for (name, recipe) in [
        ("search-returns-pointer.c", "in kernel"),
        ("search-left-by-goto.c", "in kernel#2"),
        ("function-with-no-loop.c", "in kernel"),
    ] {
        let source = filetest(name);
        let probed = common::analyse_kernel(&source).instrumented(&recipe.parse().unwrap(), common::native(), None);
        let probed = [probed.unwrap(), RUNTIME.into()].concat();
        let [original, tuned] =
            ["-DIS_TUNED=0", "-DIS_TUNED=1"].map(|flag| common::run(&probed, &["gcc", flag]).unwrap().printed);
        assert!(original == tuned && original.contains("end nt_"), "{name}");
        assert!(original.ends_with(&common::run(&source, &common::PLAIN).unwrap().printed), "{name}");
    }
}

#[test]
fn a_rebuild_that_gives_a_helper_another_local_macro_takes_the_original() {
    let source = filetest("macros-local-to-helpers.c");
    let output = common::rewrite(&common::analyse_kernel(&source), "vectorize i");
    assert_eq!(common::compare(&source, &output, &["gcc", "-DWIDE"]), Ok(0));
}

#[test]
fn complex_products_follow_the_flags_and_leave_nothing_scalar() {
    let (source, full, limited) = (filetest("complex-products.c"), ["gcc", "-O1"], ["gcc", "-fcx-limited-range"]);
    for (analysed, other) in [(full, limited), (limited, full)] {
        let selection = Selection::Functions(vec!["kernel".into()]);
        let program =
            Program::analyse(Path::new("test.c"), source.clone().into(), &Cpp(&analysed), &selection).unwrap();
        let (output, remarks) =
            program.rewrite_with_remarks(&"vectorize i".parse().unwrap(), common::native()).unwrap();
        assert!(!format!("{remarks:?}").contains("scalar"), "{remarks:?}");
        assert_ne!(common::compare(&source, &output, &analysed).unwrap(), 0);
        assert_eq!(common::compare(&source, &output, &other), Ok(0));
    }
}
