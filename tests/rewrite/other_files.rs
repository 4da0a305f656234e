//! Regions that inline the functions of another C file.

use std::fs;
use std::path::Path;

use nestune_transform::{Error, Program, Selection};
use tempfile::TempDir;

use crate::common::{self, Cpp};

const BUILD: [&str; 7] = ["gcc", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wmissing-prototypes", "-Wundef"];

const HEADER: &str = "#ifndef PASSES_H
#define PASSES_H
void scale(int n, const int *x, int *y);
void add(int n, const int *y, int *z);
#endif
";

const PASSES: &str = r#"#include <assert.h>
#include "passes.h"
#ifndef FACTOR
#define FACTOR 3
#endif
static const int offsets[2] = {5, 7}, unit = 1;
void scale(int n, const int *x, int *y)
{
    assert(n >= 0);
    for (int i = 0; i < n; i++) y[i] = FACTOR * x[i] + offsets[i % 2];
}
void add(int n, const int *y, int *z) { for (int i = 0; i < n; i++) z[i] += y[i] + unit; }
"#;

const MAIN: &str = r#"#include <stdio.h>
#include "passes.h"
static void kernel(int n, const int *x, int *y, int *z) { scale(n, x, y); add(n, y, z); }
int main(void)
{
    int x[50], y[50], z[50] = {0};
    for (int e = 0; e < 50; e++) x[e] = e * e;
    kernel(50, x, y, z);
    for (int e = 0; e < 50; e++) printf("%d\n", z[e]);
    return 0;
}
"#;

struct Project {
    folder: TempDir,
}

impl Project {
    fn with(passes: &str) -> Self {
        let project = Self { folder: tempfile::tempdir().unwrap() };
        project.write("passes.h", HEADER);
        project.write("passes.c", passes);
        project
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) -> String {
        fs::write(self.folder.path().join(name), text).unwrap();
        self.folder.path().join(name).display().to_string()
    }

    fn command<'a>(&'a self, flags: &[&'a str]) -> Vec<&'a str> {
        [&BUILD, &["-iquote", self.folder.path().to_str().unwrap()][..], flags].concat()
    }

    fn analyse(&self, main: &str, flags: &[&str]) -> Result<Program, Error> {
        let (selection, others) = (Selection::Functions(vec!["kernel".into()]), ["passes.c".into()]);
        Program::analyse_with(Path::new("test.c"), main.into(), &Cpp(&self.command(flags)), &selection, &others)
    }

    fn exporting(&self, passes: &str, flags: &[&str]) -> Vec<u8> {
        let cpp = Cpp(&self.command(flags));
        let mut program = Program::analyse(Path::new("passes.c"), passes.into(), &cpp, &Selection::Automatic).unwrap();
        program.allow_exports(&["scale".into(), "add".into()], &cpp).unwrap();
        common::rewrite(&program, "export scale; export add")
    }

    /// How often the fused code runs beside one text for the other file, which is built with further flags.
    fn fast_runs(&self, tuned_with: &[&str], other: &[u8], its_flags: &[&str], linked_with: &[&str]) -> u64 {
        let output =
            common::rewrite(&self.analyse(MAIN, tuned_with).unwrap(), "in kernel; fuse S3:i S4:i; vectorize i");
        let (source, object) = (self.write("built.c", other), self.write("built.o", ""));
        let compile = self.command(&[its_flags, &["-Werror", "-c", &source, "-o", &object]].concat());
        common::succeeded(&mut common::compiler(&compile)).unwrap();
        common::compare(MAIN, &output, &self.command(&[tuned_with, &[&object], linked_with].concat())).unwrap()
    }
}

#[test]
fn the_copies_run_only_beside_the_file_as_it_was_read() {
    let project = Project::with(PASSES);
    let exporting = project.exporting(PASSES, &[]);
    assert_eq!(project.fast_runs(&[], &exporting, &[], &[]), 1);
    assert_eq!(project.fast_runs(&[], &exporting, &["-DUNRELATED", "-O0"], &[]), 1);
    assert_eq!(project.fast_runs(&[], &exporting, &["-DFACTOR=4"], &[]), 0);
    assert_eq!(project.fast_runs(&[], PASSES.as_bytes(), &[], &[]), 0);
    assert_eq!(project.fast_runs(&[], &project.exporting(&PASSES.replace("+ unit", "- unit"), &[]), &[], &[]), 0);

    let mock = "#include \"passes.h\"\n__typeof__(add) __wrap_add;\nvoid __wrap_add(int n, const int *y, int *z) { *z = *y + n; }\n";
    assert_eq!(project.fast_runs(&[], &exporting, &[], &[&project.write("mock.c", mock), "-Wl,--wrap=add"]), 0);
}

#[test]
fn a_missing_symbol_is_null_under_every_linker() {
    let linkers = ["bfd", "gold", "lld"].into_iter().filter(|name| common::is_installed(&format!("ld.{name}")));
    for flag in linkers.map(|name| format!("-fuse-ld={name}")) {
        assert_eq!(Project::with(PASSES).fast_runs(&[], PASSES.as_bytes(), &[], &[&flag]), 0);
    }
}

#[test]
fn an_edit_of_what_a_copied_function_uses_is_noticed() {
    let passes = PASSES.replace("#ifndef FACTOR", "enum { BIAS = 10 };\ntypedef int term;\n#ifndef FACTOR");
    let passes = passes.replace("y[i] + unit", "(term)y[i] + unit + BIAS");
    let project = Project::with(&passes);
    let exporting = String::from_utf8(project.exporting(&passes, &[])).unwrap();
    assert_eq!(project.fast_runs(&[], exporting.as_bytes(), &[], &[]), 1);
    for (old, new) in
        [("FACTOR 3", "FACTOR 4"), ("BIAS = 10", "BIAS = 11"), ("int term", "char term"), ("{5, 7}", "{5, 8}")]
    {
        assert_eq!(project.fast_runs(&[], exporting.replacen(old, new, 1).as_bytes(), &[], &[]), 0, "{new}");
    }
}

#[test]
fn a_constant_of_a_shared_header_is_the_other_files_own() {
    let project = Project::with(&PASSES.replace("+ unit", "+ unit + shared"));
    let constant = "#ifndef SHARED\n#define SHARED 2\n#endif\nstatic const int shared = SHARED;\nvoid scale";
    project.write("passes.h", HEADER.replace("void scale", constant));
    let exporting = project.exporting(&PASSES.replace("+ unit", "+ unit + shared"), &[]);
    assert_eq!([&[][..], &["-DSHARED=9"]].map(|for_main| project.fast_runs(&[], &exporting, &[], for_main)), [1, 0]);
}

#[test]
fn a_flag_must_keep_its_value() {
    let (project, flag) = (Project::with(PASSES), ["-DFACTOR=(2 + 2)"]);
    let exporting = project.exporting(PASSES, &flag);
    let runs = [&flag[..], &["-DFACTOR=5"], &[]].map(|its_flags| project.fast_runs(&flag, &exporting, its_flags, &[]));
    assert_eq!(runs, [1, 0, 0]);
}

#[test]
fn a_file_that_would_mean_something_else_after_the_main_one_is_refused() {
    let counting = PASSES.replace("+ unit", "+ unit + count");
    for (before_main, passes, cause) in [
        ("#define FACTOR 2\n", PASSES.into(), "macros or headers change `void scale("),
        ("#pragma GCC optimize \"wrapv\"\n", PASSES.into(), "`#pragma GCC optimize \"wrapv\"` would reach"),
        ("static int count;\n", format!("static int count;\n{counting}"), "`count` is `static` in one"),
        ("static int count;\n", format!("extern int count;\n{counting}"), "`count` is `static` in one"),
        ("static int count;\n", counting.replace("z) {", "z) { extern int count;"), "`count` is `static` in one"),
        ("static int count(void) { return 1; }\n", format!("int count(void);\n{PASSES}"), "`count` is `static` in one"),
        ("#include \"count.h\"\n", format!("extern int count;\n{counting}"), "`count` is `static` in one"),
        ("#include \"count.h\"\n", format!("#include \"count.h\"\n{counting}"), "each file has its own `count`"),
    ] {
        let project = Project::with(&passes);
        project.write("count.h", "#ifndef COUNT_H\n#define COUNT_H\nstatic int count;\n#endif\n");
        let error = project.analyse(&format!("{before_main}{MAIN}"), &[]).err().expect(cause).to_string();
        assert!(error.starts_with("passes.c cannot be read together") && error.contains(cause), "{error}");
    }
    // A parameter may have the name of the main file's variable.
    assert!(Project::with(PASSES).analyse(&format!("static int y;\n{MAIN}"), &[]).is_ok());
}

#[test]
fn a_struct_that_is_defined_after_the_nest_is_not_named_there() {
    let source = "struct grid;
void twice(struct grid *g, int i);
void kernel(struct grid *g, int n) { for (int i = 0; i < n; i++) twice(g, i); }
struct grid { float *x; };
void twice(struct grid *g, int i) { g->x[i] *= 2; }
";
    let program = common::analyse_kernel(source);
    assert!(program.regions().iter().all(|region| region.name().function != "kernel"));
    assert!(common::causes(&program)[0].contains("is not yet defined where the nest starts"));
}
