//! Drives the user's C compiler with the user's flags.

mod link;
mod mirror;
mod objects;
mod options;
mod target;

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;

use crate::build_folder::BuildFolder;
use crate::error::{CompileFailure, CompilerError, ErrorOrFailure, describe_ending, split_failure};
use crate::process::{OutputLimit, Process, deadline_after};
use crate::runner::RunnerSpec;
use crate::{Cancel, Error, Failure, Variant, Workload, variant};
pub use link::{Archive, Instrumentation, LinkCommand};
use mirror::Mirror;
pub use objects::{BranchCounts, CompileMode, ObjectFile};
use target::TargetMachine;

/// The runtime's source. It is one translation unit, so that only the probes are visible to the program.
const RUNTIME: &str = concat!(
    include_str!("../../runtime/channel.c"),
    include_str!("../../runtime/footprint.c"),
    include_str!("../../runtime/synthetic.c"),
    include_str!("../../runtime/repeat.c"),
    include_str!("../../runtime/verify.c"),
    include_str!("../../runtime/freeze.c"),
    include_str!("../../runtime/worker.c"),
    include_str!("../../runtime/server.c"),
    include_str!("../../runtime/tally.c"),
    include_str!("../../runtime/shapes.c"),
    include_str!("../../runtime/observations.c"),
    include_str!("../../runtime/probes.c"),
    "#define ONLY_WHILE_BUSY\n",
    include_str!("../../runtime/sampler.c"),
);
const RUNTIME_LIBRARIES: [&str; 4] = ["-lm", "-ldl", "-lpthread", "-lrt"];
const LIBC_CHECK: &str = include_str!("../../runtime/libc.c");
/// Flags for the function names and lines that the sampler needs. They do not change the code. DWARF 4 is used because
/// addr2line 2.40 misnames the files of DWARF 5.
const DEBUG_INFO_FLAGS: [&str; 3] = ["-gdwarf-4", "-g1", "-gno-split-dwarf"];
const PROBE: &str = "double nestune_probe(double, double, double);\n\
    double nestune_probe(double nt_a, double nt_b, double nt_c) { return nt_a * nt_b + nt_c; }\n";

/// The prefixes of the flags that choose a program's machine and libraries.
const ABI_FLAGS: [&str; 14] = [
    "-m32",
    "-m64",
    "-mx32",
    "-mabi=",
    "-mlong-double-",
    "-mfloat-abi=",
    "-mfpu=",
    "--target=",
    "--sysroot=",
    "--gcc-toolchain=",
    "-fuse-ld=",
    "-Wl,--dynamic-linker=",
    "-Wl,-dynamic-linker,",
    "-Wl,-rpath=",
];
/// The ABI flags whose value is the next word.
const ABI_FLAGS_WITH_VALUES: [&str; 2] = ["-target", "--sysroot"];
/// The prefixes of the flags under which a function may expect a stack that is aligned further than the runtime's. Each
/// comes with the flag that has the function align the stack itself.
const STACK_ALIGNMENT_FLAGS: [(&str, &str); 2] =
    [("-mpreferred-stack-boundary=", "-mincoming-stack-boundary=4"), ("-mstack-alignment=", "-mstackrealign")];
const LINK_MODES: [&str; 4] = ["-static", "-static-pie", "-pie", "-no-pie"];
const GC_SECTIONS_FLAGS: [&str; 3] = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"];

const PROBE_LIMIT: Duration = Duration::from_secs(20);
const VARIANT_LIMIT: Duration = Duration::from_secs(20);
const BUILD_LIMIT: Duration = Duration::from_secs(300);
const MOST_OUTPUT_BYTES: usize = 128 << 20;
const MOST_DIAGNOSTIC_BYTES: usize = 4000;

/// The user's build command, in pieces.
#[derive(Clone, Debug, Default)]
pub struct Toolchain {
    /// The compiler's command. The default is `$CC`, or else `cc`. Both `cc` and `cflags` are split into words as a
    /// shell would.
    pub cc: Option<String>,
    pub cflags: String,
    pub includes: Vec<PathBuf>,
    pub defines: Vec<String>,
    pub libraries: Vec<String>,
    /// The command that runs built programs, if this machine does not run them directly.
    pub runner: Option<String>,
}

/// A working compiler, set up for one source file.
#[derive(Clone, Debug)]
pub struct Compiler {
    /// The words of the compiler's command. There is at least one.
    command: Vec<String>,
    flags: Vec<OsString>,
    libraries: Vec<OsString>,
    source: PathBuf,
    /// The mirrored project, if some headers are replaced.
    mirror: Option<Arc<Mirror>>,
    fuses: bool,
    is_cross: bool,
    /// The user's `--runner` text, and its parsed form.
    runner_spec: Option<(String, RunnerSpec)>,
    target: Arc<OnceCell<TargetMachine>>,
    threads: u32,
    cancel: Cancel,
    runtime: Arc<OnceCell<BuildFolder>>,
    sampler: Arc<OnceCell<BuildFolder>>,
    slow_clocks: Arc<OnceCell<BuildFolder>>,
}

impl Compiler {
    /// Tries the compiler and the flags on a function of our own, so that later diagnostics are about the user's C.
    pub fn new(toolchain: &Toolchain, source: &Path, cancel: Cancel) -> Result<Self, Error> {
        let from_environment = || env::var("CC").ok().filter(|cc| !cc.trim().is_empty());
        let cc = toolchain.cc.clone().or_else(from_environment).unwrap_or_else(|| "cc".into());
        let broken = |cause| Error::BrokenCompiler { command: cc.clone(), cause };
        let command = if Path::new(&cc).is_file() { Some(vec![cc.clone()]) } else { shlex::split(&cc) };
        let command = command.filter(|words| !words.is_empty()).ok_or_else(|| broken(CompilerError::NotACommand))?;
        let cflags = shlex::split(&toolchain.cflags).ok_or_else(|| broken(CompilerError::UnclosedQuote))?;

        // Libraries must follow the files that need them.
        let (libraries, cflags): (Vec<_>, Vec<_>) =
            cflags.into_iter().map(OsString::from).partition(|flag| flag.len() > 2 && starts_with(flag, "-l"));
        let includes = toolchain.includes.iter().flat_map(|folder| ["-I".into(), folder.into()]);
        let defines = toolchain.defines.iter().flat_map(|define| ["-D".into(), define.into()]);
        let more_libraries = toolchain.libraries.iter().map(|library| format!("-l{library}").into());
        let mut compiler = Self {
            command,
            flags: cflags.into_iter().chain(includes).chain(defines).collect(),
            libraries: libraries.into_iter().chain(more_libraries).collect(),
            source: source.into(),
            mirror: None,
            fuses: false,
            is_cross: false,
            runner_spec: toolchain
                .runner
                .clone()
                .map(|text| RunnerSpec::parse(&text).map(|runner_spec| (text, runner_spec)))
                .transpose()?,
            target: Arc::default(),
            threads: 1,
            cancel,
            runtime: Arc::default(),
            sampler: Arc::default(),
            slow_clocks: Arc::default(),
        };

        let probe = BuildFolder::new((target::native_mark() + PROBE).as_bytes())?;
        let mut command = compiler.compile_command(&probe);
        command.args(["-w", "-fno-lto", "-g0", "-S", "-o", "-"]);
        let assembly = compiler.run(command, &probe, PROBE_LIMIT)?.map_err(|why| broken(why.into()))?;
        let assembly = String::from_utf8_lossy(&assembly);
        if !assembly.contains("nestune_probe") {
            return Err(broken(CompilerError::NoOutput));
        }
        let mut mnemonics = assembly.lines().filter_map(|line| line.split_whitespace().next());
        compiler.fuses = mnemonics.any(|mnemonic| mnemonic.contains("fmadd"));
        compiler.is_cross = !assembly.contains("nestune_native");
        Ok(compiler)
    }

    /// Whether the flags or the target already fuse multiply-adds.
    pub fn fuses(&self) -> bool {
        self.fuses
    }

    /// Lets a timed region use `threads` threads. With more than one, everything is built with OpenMP.
    pub fn with_threads(mut self, threads: u32) -> Self {
        if threads > 1 && !self.flags.iter().any(|flag| starts_with(flag, "-fopenmp") && flag != "-fopenmp-simd") {
            self.flags.push("-fopenmp".into());
        }
        Self { threads, ..self }
    }

    pub fn without_fusing(&self) -> Self {
        let mut compiler = Self { fuses: false, ..self.clone() };
        compiler.flags.push("-ffp-contract=off".into());
        compiler
    }

    pub fn unoptimised(&self) -> Self {
        let mut compiler = self.clone();
        compiler.flags.push("-O0".into());
        compiler
    }

    /// The compiler's command in the form of [`Toolchain::cc`], even if it came from `$CC` or the default.
    pub fn name(&self) -> String {
        shlex::try_join(self.command.iter().map(String::as_str)).unwrap_or_else(|_| self.command.join(" "))
    }

    /// A text that differs between compilers, versions and flags.
    pub fn identity(&self) -> String {
        format!("{} {}", self.version(), self.flags_text())
    }

    /// A text that differs between commands and flags.
    pub fn flags_text(&self) -> String {
        format!("{:?} {:?} {:?}", self.command, self.flags, self.libraries)
    }

    /// The first line of the compiler's `--version`. Empty if that command fails.
    pub fn version(&self) -> String {
        let mut command = self.bare_command();
        command.arg("--version");
        let version = BuildFolder::new(b"").and_then(|folder| self.run(command, &folder, PROBE_LIMIT));
        let version = version.ok().and_then(Result::ok).unwrap_or_default();
        String::from_utf8_lossy(&version).lines().next().unwrap_or("").into()
    }

    /// The output of `-E -dD`, as if `text` were the source file.
    pub fn preprocess(&self, text: &[u8]) -> Result<Vec<u8>, Error> {
        self.run_front_end(text, &["-w", "-E", "-dD"])
    }

    /// The preprocessed text of `text` and of the C files among `others`. It is the same on every run, whatever the
    /// date.
    pub fn preprocess_reproducibly(&self, text: &[u8], others: &[PathBuf]) -> Result<Vec<u8>, Error> {
        let build = BuildFolder::new(text)?;
        let mut command = self.compile_command(&build);
        let sources = others.iter().filter(|path| path.extension().is_some_and(|extension| extension == "c"));
        command.args(["-w", "-E", "-P"]).args(sources.map(|path| as_operand(path)));
        command.args(["FILE", "BASE_FILE", "DATE", "TIME", "TIMESTAMP"].map(|name| format!("-D__{name}__=\"\"")));
        self.run(command, &build, BUILD_LIMIT)?.map_err(|why| Error::Build(why.to_string()))
    }

    /// Checks that `text` would compile in place of the source file.
    pub fn check(&self, text: &[u8]) -> Result<(), Error> {
        // clang needs this flag to overlook the linker's, and gcc remarks on it after any error.
        const FLAG: &str = "-Wno-unused-command-line-argument";
        self.run_front_end(text, &["-fsyntax-only", FLAG]).map(drop).map_err(|error| match error {
            Error::InvalidC(text) => {
                Error::InvalidC(text.lines().filter(|line| !line.contains(FLAG)).collect::<Vec<_>>().join("\n"))
            }
            error => error,
        })
    }

    fn run_front_end(&self, text: &[u8], mode: &[&str]) -> Result<Vec<u8>, Error> {
        let build = BuildFolder::new(text)?;
        let mut command = self.compile_command(&build);
        command.args(mode);
        self.run(command, &build, BUILD_LIMIT)?.map_err(|why| Error::InvalidC(why.to_string()))
    }

    /// Whether one of `others` defines `main`, which is so if a second `main` cannot be linked with them.
    pub fn defines_main(&self, others: &[PathBuf]) -> Result<bool, Error> {
        let link_with = |text: &[u8]| {
            let build = BuildFolder::new(text)?;
            let mut command = self.loadable_command_from(&build.input(), &build.output());
            // A shared object cannot be part of a partial link, and has no `main`.
            let linkable = others.iter().filter(|path| path.extension().is_none_or(|extension| extension != "so"));
            command.args(linkable.map(|path| as_operand(path))).args(["-O0", "-fno-lto", "-r", "-nostdlib"]);
            self.run(command, &build, BUILD_LIMIT)
        };
        if others.is_empty() || link_with(b"int main(void) { return 0; }\n")?.is_ok() {
            return Ok(false);
        }
        link_with(b"int nestune_probe;\n")?.map(|_| true).map_err(|why| Error::Build(why.to_string()))
    }

    /// Compiles `code` to a shared object. Gives [`Failure::TimedOut`] if the compiler is still running at the
    /// deadline.
    pub fn variant(&self, code: &str, deadline: Instant) -> Result<Result<Variant, Failure>, Error> {
        let attempt = || -> Result<Variant, ErrorOrFailure> {
            let build = BuildFolder::new(code.as_bytes())?;
            let mut compile = self.loadable_command_from(&build.input(), &build.assembly());
            compile.args(["-fPIC", "-fvisibility=default", "-fno-lto", "-g0", "-S"]);
            let mut link = self.loadable_command_from(&build.assembly(), &build.output());
            // Start-up code would count towards the variant's size.
            link.args(["-shared", "-nostartfiles", "-fno-lto", "-g0", "-lm"]);
            for command in [compile, link] {
                match self.run(
                    command,
                    &build,
                    VARIANT_LIMIT.min(deadline.saturating_duration_since(Instant::now())),
                )? {
                    Ok(_) => {}
                    Err(CompileFailure::TimedOut(_)) => return Err(Failure::TimedOut.into()),
                    Err(CompileFailure::Diagnostics(text)) => return Err(Failure::Build(text).into()),
                }
            }
            Ok(Variant::read(build)?)
        };
        split_failure(attempt())
    }

    /// The bytes of instructions and constants that `text` compiles to, in place of the source file.
    pub fn code_bytes(&self, text: &[u8]) -> Result<u64, Error> {
        let build = BuildFolder::new(text)?;
        let mut command = self.compile_command(&build);
        command.args(["-w", "-fno-lto", "-g0", "-c", "-o"]).arg(build.output());
        self.run(command, &build, BUILD_LIMIT)?.map_err(|why| Error::Build(why.to_string()))?;
        variant::code_bytes(&build.output())
    }

    /// Builds `instrumented` in place of the source file, and links it with `others` and the runtime.
    pub fn workload(&self, instrumented: &[u8], others: &[PathBuf], arguments: &[OsString]) -> Result<Workload, Error> {
        let runner = self.target()?.runner.clone();
        let (build, runtime) = (BuildFolder::new(instrumented)?, self.runtime()?);
        let link = |extra: &[&str]| {
            let mut command = self.loadable_command(&build);
            command.args(others.iter().map(|path| as_operand(path))).arg(runtime.output());
            command.args(DEBUG_INFO_FLAGS).args(extra).args(&self.libraries).args(RUNTIME_LIBRARIES);
            self.run(command, &build, BUILD_LIMIT)
        };
        match link(&[])? {
            Ok(_) => {}
            // A file taken from a larger project refers to much that its kernels do not need.
            Err(CompileFailure::Diagnostics(_)) if link(&GC_SECTIONS_FLAGS)?.is_ok() => {}
            // The linker would cite lines of the instrumented text.
            Err(why @ CompileFailure::Diagnostics(_)) => {
                return Err(Error::Build(link(&["-g0"])?.err().unwrap_or(why).to_string()));
            }
            Err(why) => return Err(Error::Build(why.to_string())),
        }
        Ok(Workload::new(build, arguments.into(), self.threads, runner, self.cancel.clone()))
    }

    /// Builds the runtime that all workloads share, so that the first workload's build does not include it.
    pub fn build_runtime(&self) -> Result<(), Error> {
        self.runtime().map(drop)
    }

    fn runtime(&self) -> Result<&BuildFolder, Error> {
        self.runtime_object(&self.runtime, RUNTIME)
    }

    fn runtime_object<'a>(&self, kept: &'a OnceCell<BuildFolder>, text: &str) -> Result<&'a BuildFolder, Error> {
        kept.get_or_try_init(|| self.build_runtime_code(text, &["-c"]))
    }

    fn build_runtime_code(&self, text: &str, mode: &[&str]) -> Result<BuildFolder, Error> {
        let build = BuildFolder::new([LIBC_CHECK, text].concat().as_bytes())?;
        let mut command = self.runtime_command();
        command.arg(build.input()).arg("-o").arg(build.output());
        // Every session waits for this build, and the runtime's own time is mostly in `memcpy`.
        command.args(["-std=gnu11", "-O1", "-fno-fast-math", "-fno-lto", "-fPIC", "-w", "-pipe"]).args(mode);
        self.run(command, &build, BUILD_LIMIT)?.map_err(|why| self.broken(CompilerError::Runtime(why)))?;
        Ok(build)
    }

    /// A command for nestune's own C. It takes only the user's ABI flags: their macros or `-ffast-math` would break
    /// that code.
    fn runtime_command(&self) -> Command {
        let (mut command, mut flags) = (self.bare_command(), self.flags.iter());
        while let Some(flag) = flags.next() {
            if ABI_FLAGS_WITH_VALUES.iter().any(|name| flag == name) {
                command.arg(flag).args(flags.next());
            } else if ABI_FLAGS.iter().any(|prefix| starts_with(flag, prefix)) {
                command.arg(flag);
            }
        }
        command
    }

    fn bare_command(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).stdin(Stdio::null());
        command
    }

    fn compile_command(&self, build: &BuildFolder) -> Command {
        self.with_flags(&build.input(), |_| true)
    }

    /// A command for a program that loads shared objects, or for such an object. Sanitizers are dropped: they would be
    /// timed too, and would report the runtime's reads past arrays.
    fn loadable_command(&self, build: &BuildFolder) -> Command {
        let mut command = self.loadable_command_from(&build.input(), &build.output());
        command.args(loadable_mode(&self.flags));
        command
    }

    fn loadable_command_from(&self, input: &Path, output: &Path) -> Command {
        let is_wanted = |flag: &OsStr| {
            !LINK_MODES.iter().any(|mode| flag == *mode) && flag != "-s" && !starts_with(flag, "-fsanitize")
        };
        let mut command = self.with_flags(input, is_wanted);
        let is_given = |prefix: &str| self.flags.iter().any(|flag| starts_with(flag, prefix));
        command.args(STACK_ALIGNMENT_FLAGS.iter().filter(|(prefix, _)| is_given(prefix)).map(|(_, realigns)| realigns));
        command.arg("-w").arg("-o").arg(output);
        command
    }

    fn with_flags(&self, input: &Path, is_wanted: impl Fn(&OsStr) -> bool) -> Command {
        let (mut command, folder) = (self.bare_command(), self.source_folder());
        command.arg("-iquote").arg(self.mirror.as_ref().map_or(folder.into(), |mirror| mirror.redirect(folder)));
        command.args(self.flags.iter().filter(|flag| is_wanted(flag))).arg(input);
        command
    }

    fn source_folder(&self) -> &Path {
        self.source.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Runs `command`, and gives its standard output.
    fn run(
        &self,
        command: Command,
        build: &BuildFolder,
        limit: Duration,
    ) -> Result<Result<Vec<u8>, CompileFailure>, Error> {
        Ok(self.run_with_diagnostics(command, build, limit, MOST_DIAGNOSTIC_BYTES)?.map(|(output, _)| output))
    }

    fn run_with_diagnostics(
        &self,
        mut command: Command,
        build: &BuildFolder,
        limit: Duration,
        most_bytes: usize,
    ) -> Result<Result<(Vec<u8>, String), CompileFailure>, Error> {
        self.cancel.check()?;
        // A compiler that is killed leaves its temporary files behind.
        command.env("TMPDIR", build.folder());
        let spawned =
            Process::spawn(command, Some(OutputLimit::First(MOST_OUTPUT_BYTES)), OutputLimit::First(most_bytes));
        let mut process = spawned.map_err(|error| self.broken(CompilerError::Spawn(error)))?;
        let status = process.wait(deadline_after(limit), &self.cancel)?;
        let (output, diagnostics) = process.end();
        Ok(match status {
            None => Err(CompileFailure::TimedOut(limit)),
            Some(status) if status.success() => Ok((output, diagnostics)),
            Some(status) if diagnostics.is_empty() => {
                Err(CompileFailure::Diagnostics(format!("the compiler {}", describe_ending(status))))
            }
            Some(_) => {
                let (copy, source) = (build.input(), self.source.to_string_lossy());
                let diagnostics = diagnostics.replace(&*copy.to_string_lossy(), &source);
                let unmirrored = self.mirror.as_ref().map(|it| diagnostics.replace(&*it.root().to_string_lossy(), ""));
                Err(CompileFailure::Diagnostics(unmirrored.unwrap_or(diagnostics)))
            }
        })
    }

    fn broken(&self, cause: CompilerError) -> Error {
        Error::BrokenCompiler { command: self.name(), cause }
    }
}

/// The dynamic counterpart of the link mode in `flags`. Code from `-fno-pie` links only at a fixed address, which
/// `-static` implies.
fn loadable_mode(flags: &[OsString]) -> Option<&'static str> {
    let last = flags.iter().rfind(|flag| LINK_MODES.iter().any(|mode| *flag == mode));
    last.map(|mode| if mode == "-static" || mode == "-no-pie" { "-no-pie" } else { "-pie" })
}

fn starts_with(flag: &OsStr, prefix: &str) -> bool {
    flag.as_encoded_bytes().starts_with(prefix.as_bytes())
}

/// Puts `./` before a path that would be taken for an option.
fn as_operand(path: &Path) -> PathBuf {
    if starts_with(path.as_os_str(), "-") { Path::new(".").join(path) } else { path.into() }
}
