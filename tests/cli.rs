//! The commands, driven as a user drives them. Nothing here depends on how fast anything runs.

use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const KERNEL: &str = "\
void product(int n, double C[n][n], double A[n][n], double B[n][n])
{
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++)
                C[i][j] += A[i][k] * B[k][j];
}
";

/// Prints every element of a product whose size is the program's argument.
const MAIN: &str = r#"
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    int n = argc > 1 ? atoi(argv[1]) : 61;
    double *m = calloc(3 * n * n, sizeof *m);
    for (int e = 0; e < 3 * n * n; e++)
        m[e] = rand() % 1000 / 7.0;
    /* before */
    product(n, (void *)m, (void *)(m + n * n), (void *)(m + 2 * n * n));
    for (int e = 0; e < n * n; e++)
        printf("%a\n", m[e]);
    return 0;
}
"#;

const DIAGONAL: &str = "\
void shift(int n, double A[n][n])
{
    for (int i = 1; i < n; i++)
        for (int j = 0; j < n - 1; j++)
            A[i][j] = A[i - 1][j + 1] + 1.0;
}
";

const PRINTING: &str = "\
int puts(const char *);
void greet(int n)
{
    for (int i = 0; i < n; i++)
        puts(\"hello\");
}
";

/// A scratch folder, in which commands run.
struct Folder(TempDir);

struct Answer {
    status: Option<i32>,
    out: String,
    err: String,
}

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            fs::write(folder.path(name), text).unwrap();
        }
        folder
    }

    fn with_program() -> Self {
        Self::with(&[("p.c", &[KERNEL, MAIN].concat())])
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_nestune"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).env("CC", "gcc");
        command
    }

    fn run(&self, line: &str) -> Answer {
        let output = self.command(line).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Answer { status: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    fn json(&self, line: &str) -> Value {
        let answer = self.run(&format!("--json {line}"));
        assert_eq!(answer.status, Some(0), "{line}: {}", answer.err);
        serde_json::from_str(&answer.out).unwrap()
    }

    /// Expects a status and a cause, with no panic and no output file.
    fn fails(&self, line: &str, status: i32, cause: &str) {
        let answer = self.run(line);
        assert_eq!(answer.status, Some(status), "{line}: {}", answer.err);
        assert!(answer.err.contains(cause) && !answer.err.contains("panicked"), "{line}: {}", answer.err);
        let mut names = fs::read_dir(self.0.path()).unwrap().map(|entry| entry.unwrap().file_name());
        assert!(
            !names.any(|name| name.to_string_lossy().contains(".tuned") || name.to_string_lossy().starts_with('.'))
        );
    }

    /// What a file prints when it is built as a user would build it.
    fn output_of(&self, name: &str) -> Vec<u8> {
        let built = Command::new("gcc")
            .args(["-O2", "-Wall", "-Werror", name, "-o", "program"])
            .current_dir(self.0.path())
            .status();
        assert!(built.unwrap().success(), "{name} does not build");
        let output = Command::new(self.path("program")).output().unwrap();
        assert!(output.status.success());
        output.stdout
    }
}

#[test]
fn a_tuned_program_prints_the_same_and_replays_from_its_recipe() {
    let folder = Folder::with_program();
    let report = folder.json("tune p.c --function product --evals 3 -- 120");
    assert_eq!((&report["format"], &report["output"]), (&1.into(), &"p.tuned.c".into()));
    assert_eq!((&report["evaluations"], &report["reused"]), (&3.into(), &0.into()));
    assert_eq!((&report["regions"][0]["function"], &report["regions"][0]["line"]), (&"product".into(), &3.into()));
    assert_eq!(report["defects"], Value::Array(Vec::new()));
    let [low, estimate, high] = ["low", "estimate", "high"].map(|bound| report["speedup"][bound].as_f64().unwrap());
    assert!(1.0 <= low && low <= estimate && estimate <= high);
    assert_eq!(report["changed"], folder.read("p.tuned.c") != folder.read("p.c"));
    assert_eq!(folder.read("p.c"), [KERNEL, MAIN].concat());
    assert_eq!(folder.output_of("p.tuned.c"), folder.output_of("p.c"));

    fs::write(folder.path("recipe"), report["recipe"].as_str().unwrap()).unwrap();
    folder.json("apply p.c --function product --recipe @recipe -o replayed.c");
    assert_eq!(folder.read("replayed.c"), folder.read("p.tuned.c"));
}

#[test]
fn a_second_run_reuses_the_journal_unless_the_workload_differs() {
    let folder = Folder::with(&[("k.c", KERNEL)]);
    let counts = |options: &str| {
        let report = folder.json(&format!("tune k.c {options}"));
        ["evaluations", "reused"].map(|field| report[field].as_u64().unwrap())
    };
    assert_eq!(counts("--size n=80 --evals 2"), [2, 0]);
    assert_eq!(counts("--size n=80 --evals 3"), [3, 2]);
    assert_eq!(counts("--size n=81 --evals 1 --fp fma"), [1, 0]);
}

#[test]
fn a_nest_that_rounding_upsets_keeps_its_bits() {
    let chaotic = "void iterate(int n, double *x) {
        for (int i = 0; i < n; i++) {
            x[i] *= 0.5;
            for (int step = 0; step < 200; step++)
                x[i] = 1.0 - 1.99 * x[i] * x[i];
        }
    }";
    let report = Folder::with(&[("k.c", chaotic)]).json("tune k.c --size n=400 --fp fma --evals 2");
    let fuses = ["avx2", "avx512", "neon"].iter().any(|isa| report["recipe"].as_str().unwrap().contains(isa));
    assert_eq!(report["warnings"].to_string().contains("keeps its bits"), fuses, "{report}");
    assert_eq!((&report["defects"], &report["evaluations"]), (&Value::Array(Vec::new()), &2.into()));
}

#[test]
fn a_slow_stencil_is_confirmed_on_all_its_steps() {
    let folder = Folder::with(&[("k.c", include_str!("../kernels/jacobi2d.c"))]);
    let report = folder.json("tune k.c --size n=200,steps=10000 --evals 2 --budget 30s");
    assert_eq!((&report["defects"], &report["evaluations"]), (&Value::Array(Vec::new()), &2.into()));
    assert!(report["regions"][0]["speedup"].is_object(), "{report}");
}

#[test]
fn ctrl_c_writes_a_checked_result() {
    let folder = Folder::with_program();
    let mut command = folder.command("tune p.c --function product --budget 1h --json -- 120");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap());
    assert!((&mut progress).lines().any(|line| line.unwrap().contains("best so far")));
    assert!(Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap().success());
    progress.read_to_end(&mut Vec::new()).unwrap();
    let output = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!((output.status.code(), &report["interrupted"]), (Some(0), &true.into()));
    assert_eq!(folder.output_of("p.tuned.c"), folder.output_of("p.c"));
}

#[test]
fn variants_that_do_not_build_are_reported_and_the_file_is_kept() {
    let compiler =
        "#!/bin/sh\ncase \"$*\" in *-shared*) echo 'error: no shared objects' >&2; exit 1;; esac\nexec gcc \"$@\"\n";
    let folder = Folder::with(&[("k.c", KERNEL), ("cc.sh", compiler)]);
    fs::set_permissions(folder.path("cc.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    let answer = folder.run("tune k.c --size n=40 --evals 2 --cc ./cc.sh");
    assert_eq!(answer.status, Some(0), "{}", answer.err);
    assert_eq!(["BUG", "recipe:", "no shared objects"].map(|text| answer.err.matches(text).count()), [2; 3]);
    assert!(answer.out.contains("no gain"));
    assert_eq!(folder.read("k.tuned.c"), KERNEL);
}

#[test]
fn batch_finishes_the_rest_and_then_fails() {
    let good = format!("#pragma nestune size(n=40)\n{KERNEL}");
    let folder = Folder::with(&[("in/a.c", "void f( {"), ("in/b.c", PRINTING), ("in/sub/c.c", &good)]);
    let answer = folder.run("batch in --out-dir out --evals 1 --json");
    let report: Value = serde_json::from_str(&answer.out).unwrap();
    assert_eq!((answer.status, &report["failed"], &report["nothing_to_tune"]), (Some(1), &1.into(), &1.into()));
    assert!(folder.read("out/sub/c.c").contains("void product("));
    assert!(!folder.path("out/a.c").exists());
}

#[test]
fn variants_are_distinct_repeatable_and_right() {
    let folder = Folder::with_program();
    let draw = |out: &str, seed: u32| {
        folder.json(&format!("variants p.c --function product --sample 3 --seed {seed} --out-dir {out}"));
        [1, 2, 3].map(|number| folder.read(&format!("{out}/p-00{number}.c")))
    };
    let first = draw("a", 7);
    assert!(first[0] != first[1] && first[1] != first[2] && first[0] != first[2]);
    assert_eq!(draw("b", 7), first);
    assert_ne!(draw("c", 8), first);
    let expected = folder.output_of("p.c");
    for name in ["a/p-001.c", "a/p-002.c", "a/p-003.c"] {
        assert_eq!(folder.output_of(name), expected, "{name}");
    }
}

#[test]
fn explain_shows_the_models_and_the_refusals() {
    let folder = Folder::with(&[("k.c", &[KERNEL, PRINTING].concat())]);
    let answer = folder.run("explain k.c --size n=300");
    assert_eq!(answer.status, Some(0), "{}", answer.err);
    for expected in ["k.c:3:5", "dependences", "Lam-Rothberg-Wolf", "Coleman-McKinley", "BLIS", "left alone", "puts"] {
        assert!(answer.out.contains(expected), "no `{expected}` in {}", answer.out);
    }
    let report = folder.json("explain k.c");
    let recipe = report["regions"][0]["parts"][0][0]["proposals"][0]["recipe"].as_str().unwrap();
    assert_eq!(folder.json(&format!("apply k.c --recipe '{recipe}'"))["changed"], true);
}

#[test]
fn bad_files_are_named() {
    let invalid = KERNEL.replace("B[k][j];", "D[k][j];");
    let folder = Folder::with(&[("invalid.c", &invalid), ("lost.c", "#include \"lost.h\"\n"), ("dir.c/x", "")]);
    for command in ["tune", "explain", "variants --out-dir v", "apply --recipe 'interchange i j'"] {
        folder.fails(&format!("{command} missing.c"), 1, "missing.c: No such file");
        folder.fails(&format!("{command} dir.c"), 1, "dir.c: Is a directory");
        folder.fails(&format!("{command} invalid.c"), 1, "invalid.c:6:");
        folder.fails(&format!("{command} lost.c"), 1, "lost.h");
    }
}

#[test]
fn wrong_usage_is_named() {
    let folder = Folder::with(&[("k.c", KERNEL), ("d.c", DIAGONAL)]);
    folder.fails("tune k.c", 2, "--size n=");
    folder.fails("tune k.c --size n=8,m=8", 2, "`m`");
    folder.fails("tune k.c --size n", 2, "n=512");
    folder.fails("tune k.c --function nothing", 2, "`nothing`");
    folder.fails("tune k.c --size n=8 --budget soon", 2, "--budget");
    folder.fails("tune k.c --size n=8 -o ./k.c", 2, "never written");
    folder.fails("tune k.c --size n=8 -- 5", 2, "no `main`");
    folder.fails("apply k.c --recipe 'fold i'", 2, "fold");
    folder.fails("apply d.c --recipe 'interchange i j'", 2, "that order would be lost");
    assert_eq!(folder.read("k.c"), KERNEL);

    let error: Value = serde_json::from_str(&folder.run("tune k.c --json --no-such-option").out).unwrap();
    assert_eq!(error["status"], 2);
}

#[test]
fn nothing_to_tune_gives_the_reasons() {
    let folder = Folder::with(&[("g.c", PRINTING), ("empty.c", "")]);
    for command in ["tune", "explain", "variants --out-dir v"] {
        folder.fails(&format!("{command} g.c"), 3, "g.c:");
        folder.fails(&format!("{command} empty.c"), 3, "no loop");
    }
}

#[test]
fn a_broken_compiler_is_named() {
    let folder = Folder::with(&[("k.c", KERNEL)]);
    folder.fails("tune k.c --size n=8 --cc no-such-compiler", 1, "no-such-compiler");
    folder.fails("tune k.c --size n=8 --cc false", 1, "false");
    folder.fails("tune k.c --size n=8 --cflags=-fno-such-flag", 1, "-fno-such-flag");
}

#[test]
fn an_original_that_crashes_or_hangs_is_named() {
    let program = |statement| [KERNEL, &MAIN.replace("/* before */", statement)].concat();
    let folder = Folder::with(&[("crash.c", &program("abort();")), ("hang.c", &program("for (;;) rand();"))]);
    folder.fails("tune crash.c --function product", 1, "crashed by aborting");
    folder.fails("tune hang.c --function product --budget 2s", 1, "--budget");
}
