//! The two ways to go wrong: an [`Error`] ends the session, and a [`Failure`] ends only one variant.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::process::Signal;

/// The signal that ends the supervisor, and the program with it, when the program cannot be isolated.
pub(crate) const ISOLATION_FAILURE_SIGNAL: Signal = Signal::SYS;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("interrupted")]
    Cancelled,
    #[error("the C compiler `{command}` does not work: {cause}")]
    BrokenCompiler { command: String, cause: CompilerError },
    #[error("the compiler rejects the file:\n{text}{}", help(.0), text = .0)]
    InvalidC(String),
    #[error("the program does not build:\n{text}{}", help(.0), text = .0)]
    Build(String),
    /// `status` is `None` if the build did not end.
    #[error(
        "the build `{command}` {}{}\n  help: it runs in the current folder, with no input; make it work there first",
        .status.map_or("did not end".into(), describe_ending),
        quote_stderr(.messages)
    )]
    UserBuild { command: String, status: Option<ExitStatus>, messages: String },
    #[error("the program {cause}{}", quote_stderr(.stderr))]
    Program { cause: ProgramError, stderr: String },
    #[error("the program did not finish in {:.1} s", .limit.as_secs_f64())]
    ProgramTimedOut { limit: Duration },
    #[error("the simulator `{command}` {cause}")]
    Simulator { command: String, cause: SimulatorError },
    #[error("the runner `{command}` {cause}")]
    Runner { command: String, cause: RunnerError },
    #[error(
        "`{compiler}` builds programs for another machine, and they have to be run\n  \
         help: give an emulator or a host, as in `--runner qemu-aarch64` or `--runner ssh://USER@HOST`"
    )]
    NoRunner { compiler: String },
    #[error("cannot keep the program from changing your files: {0}")]
    Isolation(IsolationError),
    /// The harness handles a lost connection by connecting again.
    #[error("the runner `{command}` lost its connection")]
    ConnectionLost { command: String },
    #[error("cannot {action}: {source}")]
    Io { action: &'static str, source: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, source }
    }
}

impl From<IsolationError> for Error {
    fn from(cause: IsolationError) -> Self {
        Self::Isolation(cause)
    }
}

/// Why a run of the compiler made nothing.
#[derive(Debug, thiserror::Error)]
pub enum CompileFailure {
    #[error("{0}")]
    Diagnostics(String),
    #[error("the compiler gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
}

/// Why a compiler cannot be used at all.
#[derive(Debug, thiserror::Error)]
pub enum CompilerError {
    #[error("it is not a command")]
    NotACommand,
    #[error("its flags have an unclosed quote")]
    UnclosedQuote,
    #[error("it cannot be started: {0}")]
    Spawn(io::Error),
    #[error(transparent)]
    Rejected(#[from] CompileFailure),
    #[error("it compiled nothing; nestune needs gcc or clang")]
    NoOutput,
    #[error("`-###` lists no `cc1`; nestune needs gcc or clang")]
    NoCc1,
    #[error("it cannot build nestune's runtime:\n{0}")]
    Runtime(CompileFailure),
}

/// Why the user's program cannot be measured. The message completes "the program ...".
#[derive(Debug, thiserror::Error)]
pub enum ProgramError {
    #[error("{}", describe_ending(*.0))]
    Ended(ExitStatus),
    #[error("{}{}", describe_ending(*.status), generated_data_help(*.is_synthetic))]
    Crashed { status: ExitStatus, is_synthetic: bool },
    #[error("{} before it reached `main`", describe_ending(*.0))]
    EndedBeforeMain(ExitStatus),
    #[error("exited with status {exit_code} before it ran any loop nest{}", input_help(*.has_input))]
    EndedBeforeAnyRegion { exit_code: i32, has_input: bool },
    #[error("{} before the call that is to be measured; it must do the same work on every run", describe_ending(*.0))]
    EndedBeforeCall(ExitStatus),
    #[error("{} while it was measured", describe_ending(*.0))]
    EndedWhileMeasured(ExitStatus),
    #[error("stopped answering while it was measured")]
    Unresponsive,
    #[error("{failure} when its loop nest was run again{}", generated_data_help(*.is_synthetic))]
    RerunFailed { failure: Failure, is_synthetic: bool },
    #[error("failed a run-time test when it was started again")]
    RestartDeclined,
    #[error("{0} when it was started again")]
    RestartFailed(Failure),
    #[error("sent nestune the unexpected message {0}")]
    UnexpectedMessage(String),
    /// The text of the runtime's `fatal` message.
    #[error("{0}")]
    Fatal(String),
}

fn generated_data_help(is_synthetic: bool) -> &'static str {
    if is_synthetic { " on generated data; add a `main` that calls the kernel" } else { "" }
}

fn input_help(has_input: bool) -> &'static str {
    if has_input { "" } else { " (its standard input was empty; `--stdin FILE` or `--stdin -` gives one)" }
}

/// Why a simulator gave no cost. The message completes "the simulator ...".
#[derive(Debug, thiserror::Error)]
pub enum SimulatorError {
    /// The reason is text, since it may come from the supervisor's standard error.
    #[error("cannot be started: {0}")]
    Spawn(String),
    #[error("{}", ending_with_stderr(*.status, .stderr))]
    Failed { status: ExitStatus, stderr: String },
    #[error("cannot count a program that starts other processes")]
    OtherProcesses,
    #[error("gave no count; it must be the last number on standard output")]
    NoCount,
}

const RESUME_HELP: &str = "what was measured is in the journal, and the same command resumes";

/// Why a runner cannot be used. The message completes "the runner ...".
#[derive(Debug, thiserror::Error)]
pub enum RunnerError {
    #[error("is not a command")]
    NotACommand,
    #[error("has an unclosed quote")]
    UnclosedQuote,
    #[error("names no host")]
    NoHost,
    #[error("cannot be started: {0}")]
    Spawn(io::Error),
    #[error("needs OpenSSH {}.{} or later, and this is {}.{}", .least.0, .least.1, .found.0, .found.1)]
    OldClient { least: (u32, u32), found: (u32, u32) },
    #[error("cannot connect: {stderr}")]
    Connect { stderr: String },
    #[error("gave no answer in {} s", .0.as_secs())]
    TimedOut(Duration),
    #[error("cannot make a temporary folder on its host: {0}")]
    TempFolder(ScriptFailure),
    #[error("cannot use a $TMPDIR with a line break or a backslash on its host")]
    UnusableTempFolder,
    #[error("cannot {action}: {detail}")]
    Command { action: &'static str, detail: String },
    #[error("cannot run a small program that `{compiler}` built: {error}")]
    Survey { compiler: String, error: Box<Error> },
    #[error("loses its connection at once")]
    DropsAtOnce,
    #[error("lost its connection, and after {tries} tries it still {last}\n  help: {RESUME_HELP}")]
    Reconnect { tries: usize, last: Box<RunnerError> },
    #[error("lost its connection {0} times in one measurement\n  help: {RESUME_HELP}")]
    TooManyDrops(usize),
}

/// A script that failed on a remote host.
#[derive(Debug, thiserror::Error)]
pub enum ScriptFailure {
    /// The message has the status too, since standard error may be empty, or hold only what every login prints.
    #[error("the command {}", ending_with_stderr(*.status, .stderr))]
    Ended { status: ExitStatus, stderr: String },
    #[error("{stderr}")]
    TimedOut { stderr: String },
}

impl ScriptFailure {
    pub(crate) fn status(&self) -> Option<ExitStatus> {
        match self {
            Self::Ended { status, .. } => Some(*status),
            Self::TimedOut { .. } => None,
        }
    }
}

/// Why a program's writes cannot be sent to an overlay.
#[derive(Debug, thiserror::Error)]
pub enum IsolationError {
    #[error("that needs x86-64 or AArch64")]
    UnsupportedArchitecture,
    #[error("the runner `{runner}` has another process start it")]
    Unsupervised { runner: String },
    /// The supervisor gave its own reason on standard error.
    #[error("{stderr}")]
    Refused { stderr: String },
    #[error("the supervisor {}", describe_ending(*.0))]
    SupervisorEnded(ExitStatus),
    #[error("the supervisor gave no answer")]
    SupervisorTimedOut,
    #[error("the supervisor left no report")]
    NoReport,
}

/// How a process ended, in words that complete "the program ...".
pub(crate) fn describe_ending(status: ExitStatus) -> String {
    let Some(number) = status.signal() else { return format!("exited with status {}", status.code().unwrap_or(-1)) };
    match Signal::from_named_raw(number) {
        Some(Signal::SEGV) => "crashed with a segmentation fault".into(),
        Some(Signal::BUS) => "crashed with a bus error".into(),
        Some(Signal::FPE) => "crashed with an arithmetic exception, such as a division by zero".into(),
        Some(Signal::ILL | Signal::TRAP) => "crashed on an illegal instruction".into(),
        Some(Signal::ABORT) => "crashed by aborting".into(),
        Some(Signal::KILL) => "was killed, perhaps for lack of memory".into(),
        Some(ISOLATION_FAILURE_SIGNAL) => "was stopped, since it could not be kept from changing your files".into(),
        _ => format!("was ended by signal {number}"),
    }
}

fn ending_with_stderr(status: ExitStatus, stderr: &str) -> String {
    format!("{}\n{stderr}", describe_ending(status)).trim_end().into()
}

/// Advice for the two diagnostics that mean a part of the user's build command was left out.
fn help(diagnostics: &str) -> &'static str {
    let says = |text: &str| diagnostics.contains(text);
    if says("undefined reference") || says("undefined symbol") {
        "\n  help: name the program's other C files after the file or folder to tune, and its libraries with -l"
    } else if says("fatal error: ") && (says("No such file or directory") || says("file not found")) {
        "\n  help: give the folders of the headers with -I, or the build's compile_commands.json with -p"
    } else {
        ""
    }
}

fn quote_stderr(stderr: &str) -> String {
    if stderr.is_empty() { String::new() } else { format!("\nits last messages were:\n{stderr}") }
}

/// Why a variant has no time. The message completes "a variant ...".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("did not build:\n{0}")]
    Build(String),
    #[error("{0}")]
    Crashed(String),
    #[error("{0}")]
    Wrong(String),
    #[error("ran past its time limit")]
    TimedOut,
    #[error("got no scratch memory")]
    NoMemory,
    #[error("was declined by its guard")]
    GuardDeclined,
}

/// An [`Error`] or a [`Failure`], so that `?` carries both.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ErrorOrFailure {
    #[error(transparent)]
    Error(#[from] Error),
    #[error(transparent)]
    Failure(#[from] Failure),
}

pub(crate) fn split_failure<T>(result: Result<T, ErrorOrFailure>) -> Result<Result<T, Failure>, Error> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(ErrorOrFailure::Failure(failure)) => Ok(Err(failure)),
        Err(ErrorOrFailure::Error(error)) => Err(error),
    }
}
