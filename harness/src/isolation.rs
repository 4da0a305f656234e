//! Runs a program under the supervisor, which sends its writes to a private overlay. See `docs/files.md`.
//!
//! The supervisor, in `runtime/supervisor/`, starts the program under a seccomp filter that stops it at each system
//! call that names a file. Through `ptrace` it replaces the path with one in the overlay, and lets the kernel make the
//! call. If the supervisor dies, the kernel kills the program.
//!
//! The alternatives fall short. User namespaces and FUSE are forbidden in most containers and on many clusters.
//! `LD_PRELOAD` misses static executables and raw system calls. Seccomp's user notification needs Linux 5.9, and cannot
//! change a call's path, which `chdir` and `execve` require.
//!
//! The supervisor is in C because it must also run over ssh, as part of the deputy that the user's compiler builds. For
//! this machine it is built with nestune, since the user's compiler may be a cross compiler. `NESTUNE_SEEDS=1000 cargo
//! test --test isolation` compares more random calls with and without it.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::error::{ISOLATION_FAILURE_SIGNAL, IsolationError};
use crate::process::{OutputLimit, Process, QUOTED_STDERR_BYTES, deadline_after};
use crate::{Cancel, Error, Scratch};

/// The supervisor's executable. Empty on an architecture that it does not support.
const SUPERVISOR: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/supervisor"));
/// The supervisor's source, without a `main`.
pub(crate) const SUPERVISOR_SOURCE: &str = include_str!(concat!(env!("OUT_DIR"), "/supervisor.c"));
const SELF_TEST_LIMIT: Duration = Duration::from_secs(60);

/// The folder for one run's writes, which must outlive the run.
#[derive(Debug)]
pub(crate) struct Overlay {
    folder: Scratch,
    wants_report: bool,
}

/// What the supervisor saw of a run that has ended.
pub(crate) struct SupervisorReport {
    /// The time from the program's start to its end, less the supervisor's own work.
    pub seconds: f64,
    /// Each changed entry: its path as the program saw it, and its path in the overlay unless it was removed.
    pub changed: Vec<(PathBuf, Option<PathBuf>)>,
}

impl Overlay {
    pub(crate) fn new() -> Result<Self, Error> {
        if SUPERVISOR.is_empty() {
            return Err(IsolationError::UnsupportedArchitecture.into());
        }
        let make = || {
            let overlay = Self { folder: Scratch::new()?, wants_report: false };
            write_executable(&overlay.supervisor(), SUPERVISOR).map(|()| overlay)
        };
        make().map_err(Error::io("write to the temporary folder"))
    }

    pub(crate) fn with_report(self) -> Self {
        Self { wants_report: true, ..self }
    }

    pub(crate) fn into_folder(self) -> Scratch {
        self.folder
    }

    /// The words that put a command under the supervisor. `name` is for the command's `argv[0]`.
    pub(crate) fn words(&self, name: Option<&OsStr>) -> [OsString; 5] {
        let report = if self.wants_report { self.report_path() } else { PathBuf::new() };
        let (own, folder) = (self.folder.root().into(), self.folder.path().into());
        [self.supervisor().into(), own, folder, report.into(), name.unwrap_or_default().into()]
    }

    /// `command` under the supervisor. Only its arguments and environment variables carry over.
    pub(crate) fn supervise(&self, command: &Command) -> Command {
        with_prefix(self.words(None), command)
    }

    /// The supervisor's report. `None` if the supervisor did not get as far as writing it.
    pub(crate) fn report(&self) -> Option<SupervisorReport> {
        let bytes = fs::read(self.report_path()).ok()?;
        let words: Vec<_> = bytes.strip_suffix(b"\0")?.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        let (nanoseconds, paths) = words.split_first()?;
        let entry = |&[path, now]: &[&OsStr; 2]| (path.into(), (!now.is_empty()).then(|| now.into()));
        let seconds = nanoseconds.to_str()?.parse::<f64>().ok()? * 1e-9;
        Some(SupervisorReport { seconds, changed: paths.as_chunks().0.iter().map(entry).collect() })
    }

    fn supervisor(&self) -> PathBuf {
        self.folder.path().join("nestune-supervisor")
    }

    fn report_path(&self) -> PathBuf {
        self.folder.path().join("report")
    }
}

/// `command`, with its arguments and environment variables, after the prefix `words`.
pub(crate) fn with_prefix(words: impl IntoIterator<Item = impl Into<OsString>>, command: &Command) -> Command {
    let own = [command.get_program()].into_iter().chain(command.get_args());
    let mut words = words.into_iter().map(Into::into).chain(own.map(OsString::from));
    let mut whole = Command::new(words.next().expect("the words include the command's own program"));
    whole.args(words);
    for (name, value) in command.get_envs() {
        match value {
            Some(value) => whole.env(name, value),
            None => whole.env_remove(name),
        };
    }
    whole
}

/// Fails, with the cause, if this machine does not let the supervisor work.
pub(crate) fn require_support(cancel: &Cancel) -> Result<(), Error> {
    let overlay = Overlay::new()?;
    let [supervisor, arguments @ ..] = overlay.words(None);
    let mut command = Command::new(supervisor);
    command.args(arguments).stdin(Stdio::null());
    let spawned = Process::spawn(command, None, OutputLimit::Last(QUOTED_STDERR_BYTES));
    let mut process = spawned.map_err(Error::io("run a program from the temporary folder, which $TMPDIR chooses"))?;
    match process.wait(deadline_after(SELF_TEST_LIMIT), cancel)? {
        Some(status) if status.success() => Ok(()),
        Some(status) if is_isolation_failure(status) => Err(IsolationError::Refused { stderr: process.end().1 }.into()),
        Some(status) => Err(IsolationError::SupervisorEnded(status).into()),
        None => Err(IsolationError::SupervisorTimedOut.into()),
    }
}

pub(crate) fn is_isolation_failure(status: ExitStatus) -> bool {
    status.signal() == Some(ISOLATION_FAILURE_SIGNAL.as_raw())
}

/// Writes a file that can be run at once. Linux will not run a file that is open for writing, and another thread's
/// child has our descriptor until its exec. The lock on that descriptor lasts just as long, so this waits for the lock.
pub(crate) fn write_executable(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = File::options().write(true).create_new(true).mode(0o700).open(path)?;
    file.write_all(bytes)?;
    let is_locked = file.lock().is_ok();
    drop(file);
    if is_locked { File::open(path)?.lock_shared() } else { Ok(()) }
}
