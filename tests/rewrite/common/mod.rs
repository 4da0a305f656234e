//! Builds and runs C without nestune's own harness, so that the two cannot share a mistake.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use nestune_transform::front::Preprocessor;
use nestune_transform::settings::{Fp, Isa, Settings};
use nestune_transform::{Error, Program, Selection};

pub type Words = Vec<&'static str>;

pub const PLAIN: [&str; 2] = ["gcc", "-O0"];
pub const WARNINGS: [&str; 3] = ["-Wall", "-Wextra", "-Wno-unknown-pragmas"];
pub const SANITIZED: [&str; 4] = ["gcc", "-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
const CLANGS: [&str; 4] = ["clang", "clang-19", "clang-18", "clang-20"];
const CROSS_GCC: &str = "aarch64-linux-gnu-gcc";
const SECONDS_TO_RUN: &str = "60";

pub fn test_folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

pub fn header_folders() -> [PathBuf; 3] {
    ["rewrite/common", "cases/real", "cases/traps"].map(test_folder)
}

pub fn c_files(folder: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(test_folder(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|ending| ending == "c")).collect();
    files.sort();
    files
}

pub fn is_installed(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok_and(|output| output.status.success())
}

pub fn clang() -> Option<&'static str> {
    static FOUND: OnceLock<Option<&str>> = OnceLock::new();
    *FOUND.get_or_init(|| CLANGS.into_iter().find(|name| is_installed(name)))
}

pub fn clang_with_openmp() -> Option<&'static str> {
    static FOUND: OnceLock<Option<&str>> = OnceLock::new();
    let links = |name: &&str| run("int main(void) {\n#pragma omp parallel\n;\n}\n", &[name, "-fopenmp"]).is_ok();
    *FOUND.get_or_init(|| CLANGS.into_iter().find(links))
}

/// The command that builds for AArch64, if that and an emulator are installed.
pub fn neon_compiler() -> Option<Words> {
    let is_there = is_installed(CROSS_GCC) && is_installed("qemu-aarch64");
    is_there.then(|| [&[CROSS_GCC, "-O2", "-static"][..], &WARNINGS].concat())
}

/// Those that this processor can run, the widest last.
pub fn runnable_isas() -> Vec<Isa> {
    let mut isas = vec![Isa::Portable];
    #[cfg(target_arch = "x86_64")]
    {
        isas.push(Isa::Sse2);
        isas.extend(is_x86_feature_detected!("avx2").then_some(Isa::Avx2));
        isas.extend(is_x86_feature_detected!("avx512vl").then_some(Isa::Avx512));
    }
    #[cfg(target_arch = "aarch64")]
    isas.push(Isa::Neon);
    isas
}

pub fn native() -> Settings {
    Settings { isa: *runnable_isas().last().unwrap(), fp: Fp::Exact }
}

/// A compiler's command, with the folders in which the tests' headers are.
pub fn compiler(words: &[&str]) -> Command {
    let mut command = Command::new(words[0]);
    command.args(&words[1..]);
    for folder in header_folders() {
        command.arg("-I").arg(folder);
    }
    // Where the baseline has a fused multiply-add, the original's bits would depend on the optimiser.
    if !cfg!(target_arch = "x86_64") || words[0] == CROSS_GCC {
        command.arg("-ffp-contract=off");
    }
    command
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn succeeded(command: &mut Command) -> Result<Output, String> {
    let output = command.output().map_err(|error| error.to_string())?;
    if output.status.success() { Ok(output) } else { Err(format!("{}\n{}", output.status, text(&output.stderr))) }
}

pub struct Cpp<'a>(pub &'a [&'a str]);

impl Preprocessor for Cpp<'_> {
    fn preprocess(&self, source: &[u8]) -> Result<Vec<u8>, String> {
        let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
        fs::write(&file, source).unwrap();
        Ok(succeeded(compiler(self.0).args(["-E", "-dD"]).arg(file.path()))?.stdout)
    }

    fn read_header(&self, path: &Path) -> Option<Vec<u8>> {
        fs::read(path).ok()
    }

    fn options(&self) -> Vec<String> {
        let listing = succeeded(compiler(self.0).args(["-###", "-fsyntax-only", "-xc", "/dev/null"])).unwrap().stderr;
        let is_compiler = |words: &Vec<String>| words.iter().take(2).any(|word| word.ends_with("cc1"));
        text(&listing).lines().filter_map(shlex::split).find(is_compiler).unwrap()
    }

    fn fuses(&self) -> bool {
        self.0.contains(&"-mfma") && !self.0.contains(&"-ffp-contract=off")
    }
}

pub fn analyse(source: impl AsRef<[u8]>, selection: &Selection) -> Result<Program, Error> {
    Program::analyse(Path::new("test.c"), source.as_ref().to_vec(), &Cpp(&["gcc", "-O2"]), selection)
}

pub fn analyse_kernel(source: impl AsRef<[u8]>) -> Program {
    analyse(source, &Selection::Functions(vec!["kernel".into()])).unwrap()
}

pub fn rewrite(program: &Program, recipe: &str) -> Vec<u8> {
    let rewritten = program.rewrite(&recipe.parse().unwrap(), native());
    rewritten.unwrap_or_else(|error| panic!("{error}; declined: {:?}", causes(program)))
}

pub fn causes(program: &Program) -> Vec<String> {
    program.declined().iter().map(|declined| format!("{}: {}", declined.location, declined.cause)).collect()
}

/// Makes each fast function report to the driver when it has run.
pub fn counted(output: &[u8]) -> Vec<u8> {
    let call: &[u8] = b"_fast(nt_call)";
    let count: &[u8] = b" && __extension__({ extern int fast_path_ran(void); fast_path_ran(); })";
    let mut counted = Vec::new();
    for &byte in output {
        counted.push(byte);
        if counted.ends_with(call) {
            counted.extend(count);
        }
    }
    counted
}

#[derive(Debug)]
pub enum Failure {
    Build(String),
    Crash(String),
}

#[derive(Debug)]
pub struct Run {
    pub printed: String,
    pub warnings: String,
    /// By the name given to `drive`, or else under `main`.
    pub fast_runs: BTreeMap<String, u64>,
}

impl Run {
    pub fn total_fast_runs(&self) -> u64 {
        self.fast_runs.values().sum()
    }
}

fn driver_object(gcc: &str) -> &'static Path {
    static OBJECTS: [OnceLock<PathBuf>; 2] = [const { OnceLock::new() }; 2];
    OBJECTS[usize::from(gcc == CROSS_GCC)].get_or_init(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let (fresh, object) = (tempfile::NamedTempFile::new_in(folder).unwrap(), folder.join(format!("drive-{gcc}.o")));
        let source = test_folder("rewrite/common/drive.c");
        succeeded(compiler(&[gcc, "-O2", "-c"]).arg(source).arg("-o").arg(fresh.path())).unwrap();
        fresh.persist(&object).unwrap();
        object
    })
}

pub fn run(source: impl AsRef<[u8]>, command: &[&str]) -> Result<Run, Failure> {
    run_under(if command[0] == CROSS_GCC { &["qemu-aarch64"] } else { &[] }, source, command)
}

/// Builds a program with the driver, and runs it through `emulator`.
pub fn run_under(emulator: &[&str], source: impl AsRef<[u8]>, command: &[&str]) -> Result<Run, Failure> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.c"), source).unwrap();
    let driver = driver_object(if command[0] == CROSS_GCC { CROSS_GCC } else { "gcc" });
    let mut build = compiler(command);
    build.current_dir(&folder).env("LC_ALL", "C").arg("test.c").arg(driver).args(["-pipe", "-o", "test", "-lm"]);
    let built = succeeded(&mut build).map_err(Failure::Build)?;
    let mut start = Command::new("timeout");
    start.env("OMP_WAIT_POLICY", "passive").arg(SECONDS_TO_RUN).args(emulator).arg(folder.path().join("test"));
    let ran = succeeded(&mut start).map_err(Failure::Crash)?;
    let count = |line: &str| {
        let (name, count) = line.strip_prefix("fast ")?.split_once(' ')?;
        Some((name.to_owned(), count.parse().ok()?))
    };
    let fast_runs = text(&ran.stderr).lines().filter_map(count).collect();
    Ok(Run { printed: text(&ran.stdout), warnings: text(&built.stderr), fast_runs })
}

/// Runs both under one command, and gives the number of times that a fast function ran.
pub fn compare(original: impl AsRef<[u8]>, output: &[u8], command: &[&str]) -> Result<u64, String> {
    let expected = run(original, command).map_err(|failure| format!("the original: {failure}"))?;
    let got = run(counted(output), command).map_err(|failure| format!("under {command:?}: {failure}"))?;
    match () {
        _ if got.printed != expected.printed => Err(format!("wrong result under {command:?}")),
        _ if expected.warnings.is_empty() && !got.warnings.is_empty() => {
            Err(format!("new warnings:\n{}", got.warnings))
        }
        _ => Ok(got.total_fast_runs()),
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Build(log) => write!(formatter, "it does not build: {log}"),
            Self::Crash(log) => write!(formatter, "it crashes: {log}"),
        }
    }
}

/// gcc with warnings, gcc with sanitizers, and clang with warnings if it is installed.
pub fn builds() -> Vec<Words> {
    let with_warnings = |name| [&[name, "-O2"][..], &WARNINGS].concat();
    [with_warnings("gcc"), SANITIZED.to_vec()].into_iter().chain(clang().map(with_warnings)).collect()
}

/// Fails, once all have been tried, if any item did.
pub fn check_each(files: &[PathBuf], check: impl Fn(usize, &Path) -> Result<(), String>) {
    assert!(!files.is_empty());
    let failed = |(at, path): (usize, &PathBuf)| Some(format!("{}: {}", path.display(), check(at, path).err()?));
    let failures: Vec<_> = files.iter().enumerate().filter_map(failed).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}
