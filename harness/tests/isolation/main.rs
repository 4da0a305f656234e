//! Programs see their files behave as usual, and leave them as they were.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use nestune_harness::{
    Cancel, CompileMode, Compiler, Executable, ExpectedOutput, Instrumentation, LaunchOptions, LeftOut, OutputCheck,
    Run, Toolchain,
};
use tempfile::TempDir;

const AMPLE: Duration = Duration::from_secs(100);
const RANDOM_CALLS: &str = include_str!("random_calls.c");
const HABITS: &str = include_str!("habits.c");

fn executable(text: &str, cflags: &str, instrumentation: Instrumentation) -> Executable {
    built_with(&Toolchain { cflags: cflags.into(), ..Toolchain::default() }, text, instrumentation)
}

fn built_with(toolchain: &Toolchain, text: &str, instrumentation: Instrumentation) -> Executable {
    let compiler = Compiler::new(toolchain, "p.c".as_ref(), Cancel::default()).unwrap();
    let object = compiler.object(text.as_bytes(), CompileMode::Normal, Instant::now() + AMPLE).unwrap().unwrap();
    compiler.link(&compiler.link_command(&[object.path()]), instrumentation).unwrap().unwrap()
}

fn run(executable: &Executable, arguments: &[OsString]) -> Run {
    executable.run(&LaunchOptions { arguments: arguments.into(), ..LaunchOptions::default() }, AMPLE).unwrap().unwrap()
}

/// The same program, to be run with no supervisor.
fn unsupervised(text: &str, folder: &TempDir) -> PathBuf {
    let (source, program) = (folder.path().join("p.c"), folder.path().join("p"));
    fs::write(&source, text).unwrap();
    assert!(Command::new("gcc").arg(source).args(["-pthread", "-o"]).arg(&program).status().unwrap().success());
    program
}

fn sample_files() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir_all(path("d/e")).unwrap();
    fs::create_dir(path("e")).unwrap();
    for (name, text) in [("a", "first"), ("b", "bee"), ("d/a", "inner"), ("d/b", "other"), ("d/e/a", "deep")] {
        fs::write(path(name), text).unwrap();
    }
    fs::hard_link(path("a"), path("twin")).unwrap();
    symlink("a", path("link")).unwrap();
    symlink(path("d/e"), path("folder-link")).unwrap();
    folder
}

/// Any change to an entry, even to its mode or its times, moves its time of change.
fn snapshot(path: &Path) -> BTreeMap<PathBuf, (i64, i64, Option<Vec<u8>>)> {
    let status = fs::symlink_metadata(path).unwrap();
    let mut all = BTreeMap::from([(path.into(), (status.ctime(), status.ctime_nsec(), fs::read(path).ok()))]);
    if status.is_dir() {
        all.extend(fs::read_dir(path).unwrap().flat_map(|entry| snapshot(&entry.unwrap().path())));
    }
    all
}

#[test]
fn random_calls_get_the_kernels_answers() {
    let (own, files) = (tempfile::tempdir().unwrap(), sample_files());
    let (supervised, oracle) = (executable(RANDOM_CALLS, "", Instrumentation::None), unsupervised(RANDOM_CALLS, &own));
    let (before, answers) = (snapshot(files.path()), own.path().join("answers"));
    let seeds = std::env::var("NESTUNE_SEEDS").map_or(25, |count| count.parse().unwrap());
    for seed in (1..=seeds).map(|seed: u32| seed.to_string()) {
        let (spare, output) = (sample_files(), File::create(&answers).unwrap());
        assert!(Command::new(&oracle).arg(spare.path()).arg(&seed).stdout(output).status().unwrap().success());
        let echo = LaunchOptions { input: Some(answers.clone()), ..LaunchOptions::default() };
        let expected = supervised.run(&echo, AMPLE).unwrap().unwrap().output;
        let run = run(&supervised, &[files.path().into(), (&seed).into()]);
        assert_eq!(expected.difference(&run.output), None, "seed {seed}: {}", run.messages);
        assert!(!expected.is_empty() && !run.files.is_empty() && snapshot(files.path()) == before, "seed {seed}");
    }
}

#[test]
fn the_habits_of_real_programs_work_even_static_and_sampled() {
    let (own, spare, files) = (tempfile::tempdir().unwrap(), sample_files(), sample_files());
    assert!(Command::new(unsupervised(HABITS, &own)).arg(spare.path()).status().unwrap().success());
    let before = snapshot(files.path());
    // As another run that is alive would.
    let locks = [files.path().join("a"), files.path().into()].map(|path| File::open(path).unwrap());
    locks.iter().for_each(|file| file.lock().unwrap());
    let runs = [("", Instrumentation::None), ("-static", Instrumentation::Sampler)]
        .map(|(cflags, instrumentation)| run(&executable(HABITS, cflags, instrumentation), &[files.path().into()]));
    runs.iter().for_each(|run| assert!(run.status.success(), "{} {}", run.ending(), run.messages));
    assert_eq!(ExpectedOutput::new(&runs[0], LeftOut::Line).difference(&runs[1], OutputCheck::QuotedContents), None);
    assert_eq!(snapshot(files.path()), before);
}

/// A sample may land inside `malloc`, or where the program holds the unwinder's lock.
#[test]
fn the_sampler_of_a_static_program_allocates_nothing() {
    let text = r#"#include <malloc.h>
        #include <stdio.h>
        #include <time.h>
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 20) continue;
            struct mallinfo heap = mallinfo();
            printf("%d", (heap.uordblks + heap.hblkhd) / 4096);
        }"#;
    let [plain, sampled] =
        [Instrumentation::None, Instrumentation::Sampler].map(|it| run(&executable(text, "-static -w", it), &[]));
    assert_eq!(plain.output.difference(&sampled.output), None);
    assert!(!plain.output.is_empty());
}

#[test]
fn a_slowed_run_moves_a_timer_around_no_work() {
    let text = r#"#include <stdio.h>
        #include <sys/resource.h>
        #include <sys/time.h>
        #include <time.h>
        static long of(struct timeval t) { return t.tv_sec * 1000000 + t.tv_usec; }
        static long posix(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t); return t.tv_sec * 1000000 + t.tv_nsec / 1000; }
        static long day(void) { struct timeval t; gettimeofday(&t, 0); return of(t); }
        static long usage(void) { struct rusage r; getrusage(RUSAGE_SELF, &r); return of(r.ru_utime) + of(r.ru_stime); }
        static int is_always_slow(long (*microseconds)(void)) {
            int slow = 0;
            for (int i = 0; i < 20; i++) { long start = microseconds(); slow += microseconds() - start >= 90; }
            return slow == 20;
        }
        int main(void) {
            fprintf(stderr, "%d %d %d %d", is_always_slow(posix), is_always_slow(day), is_always_slow(usage), is_always_slow(clock));
            return day() / 1000000 - time(0) > 1;
        }"#;
    for (cflags, instrumentation, slow) in [
        ("", Instrumentation::Sampler, "0 0 0 0"),
        ("", Instrumentation::Slowed, "1 1 1 1"),
        ("-static", Instrumentation::Slowed, "1 1 1 1"),
    ] {
        let run = run(&executable(text, cflags, instrumentation), &[]);
        assert!(run.status.success() && run.messages.contains(slow), "{cflags}: {}", run.messages);
    }
    let own_clock = "static int ticks; long clock(void) { return ++ticks; } int main(void) { return clock() != 1; }";
    assert!(run(&executable(own_clock, "", Instrumentation::Slowed), &[]).status.success());
}

const SHELL: &str = "#include <stdlib.h>\nint main(int n, char **a) { return !!system(a[1]); }";

#[test]
fn every_kind_of_change_is_part_of_the_result() {
    assert_changes_are_told_apart(&executable(SHELL, "", Instrumentation::None));
}

#[test]
fn the_deputy_sends_the_same_results() {
    // This ssh runs its command here.
    let folder = tempfile::tempdir().unwrap();
    let ssh = folder.path().join("ssh");
    fs::write(&ssh, "#!/bin/sh\nwhile [ $# != 0 ] && [ \"$1\" != board ]; do shift; done; shift; exec sh -c \"$*\"\n")
        .unwrap();
    fs::set_permissions(&ssh, fs::Permissions::from_mode(0o755)).unwrap();
    let toolchain = Toolchain { runner: Some(format!("'{}' board", ssh.display())), ..Toolchain::default() };
    let shell = built_with(&toolchain, SHELL, Instrumentation::None);
    assert_changes_are_told_apart(&shell);

    let launch = |script: &str| LaunchOptions {
        arguments: vec![script.into()],
        input: Some(ssh.clone()),
        ..LaunchOptions::default()
    };
    let failed = shell.run(&launch("head -n 1; echo why >&2; false"), AMPLE).unwrap().unwrap();
    assert_eq!((failed.status.code(), &*failed.messages), (Some(1), "why"));
    assert_eq!(failed.output, run(&shell, &["echo '#!/bin/sh'".into()]).output);
    assert!(!failed.output.is_empty() && failed.seconds > 0.0);
    assert!(shell.run(&launch("sleep 1000"), Duration::from_millis(50)).unwrap().is_none());
}

fn assert_changes_are_told_apart(shell: &Executable) {
    let files = sample_files();
    let run = |script: &str| run(shell, &[format!("cd '{}' && {script}", files.path().display()).into()]);
    assert!(run("cat a d/* > /dev/null; ls -R; echo > passing; rm passing").files.is_empty());
    let scripts = [
        "true",
        "echo 1 > new",
        "echo 2 > new",
        "echo 1 >> a",
        "echo 2 >> a",
        "rm b",
        "mv b new",
        "mv d new",
        "mv d new; echo >> new/b",
        "rmdir e",
        "mkdir new",
        "chmod 711 b",
        "chmod 711 d",
        "ln -s a new",
        "ln -s b new",
    ];
    let runs = scripts.map(run);
    for (at, script) in scripts.iter().enumerate() {
        let expected = ExpectedOutput::new(&run(script), LeftOut::Line);
        let alike: Vec<_> = (0..runs.len())
            .filter(|&other| expected.difference(&runs[other], OutputCheck::QuotedContents).is_none())
            .collect();
        assert_eq!(alike, [at], "{script}");
    }
}

#[test]
fn a_program_dies_with_its_supervisor() {
    let text = "#include <signal.h>\n#include <unistd.h>\n\
        int main(int n, char **a) { kill(getppid(), SIGKILL); for (;;) truncate(a[1], 0); }";
    let files = sample_files();
    let before = snapshot(files.path());
    assert!(!run(&executable(text, "", Instrumentation::None), &[files.path().join("a").into()]).status.success());
    assert_eq!(snapshot(files.path()), before);
}

#[test]
fn calls_that_cannot_be_followed_fail() {
    let ring = "#include <errno.h>\n#include <unistd.h>\n\
        int main(void) { char settings[120] = {0}; return syscall(425, 8, settings) >= 0 || errno != ENOSYS; }";
    assert!(run(&executable(ring, "", Instrumentation::None), &[]).status.success());
}
