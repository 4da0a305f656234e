//! The commands, driven as a user drives them. Nothing here depends on how fast anything runs.

mod bad_input;
mod batches;
mod binding;
mod builds;
mod claims;
mod clusters;
mod exploring;
mod flags;
mod guards;
mod installing;
mod isolation;
mod journals;
mod landscapes;
mod manual;
mod objectives;
mod overwriting;
mod pages;
mod pipelines;
mod projects;
mod settings;
mod targets;
mod tuning;
mod untimed;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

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

    /// With the status, for a command that may fail.
    fn outcome(&self, line: &str) -> (Option<i32>, Value) {
        let answer = self.run(&format!("--json {line}"));
        (answer.status, serde_json::from_str(&answer.out).expect(&answer.err))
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

    fn add_script(&self, name: &str, body: &str) {
        fs::write(self.path(name), format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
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

fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(100);
    while !is_so() {
        assert!(Instant::now() < deadline, "it never came about that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
