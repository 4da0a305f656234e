//! Child processes that have a time limit, can be cancelled, and outlive neither their handle nor nestune.

use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::{Error, Scratch};

/// How long to wait for a pipe to close once its writers are dead. Only a daemon that left the group holds it longer.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);
/// How much of the end of a failing program's standard error is shown.
pub(crate) const QUOTED_STDERR_BYTES: usize = 600;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Makes every wait in the harness end with [`Error::Cancelled`]. Clones share one flag.
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn check(&self) -> Result<(), Error> {
        if self.is_cancelled() { Err(Error::Cancelled) } else { Ok(()) }
    }
}

impl From<Arc<AtomicBool>> for Cancel {
    fn from(flag: Arc<AtomicBool>) -> Self {
        Self(flag)
    }
}

/// A process group that is killed when this handle is dropped, or when nestune dies.
///
/// Its leader is a shell that waits on a pipe from us. The kernel's parent-death signal would not do: it misses
/// grandchildren, such as the compiler's passes, and fires when the spawning thread ends.
struct ProcessGroup(Child);

impl ProcessGroup {
    fn new() -> io::Result<Self> {
        let mut leader = Command::new("/bin/sh");
        // The leader ignores the signals that a program may send to its own group, or that an orphaned group gets.
        leader.args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0"]).env_clear().process_group(0);
        leader.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    /// Kills the group. The leader is reaped last, so its number cannot have passed to another group.
    fn kill(&self) {
        let _already_gone = kill_process_group(Pid::from_child(&self.0), Signal::KILL);
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        self.kill();
        let _status = self.0.wait();
    }
}

/// Which bytes of an output to keep.
#[derive(Clone, Copy)]
pub(crate) enum OutputLimit {
    First(usize),
    Last(usize),
}

/// A thread that reads a child's output, so that the writer never blocks.
pub(crate) struct BackgroundReader<T = Vec<u8>>(mpsc::Receiver<T>);

impl<T: Default + Send + 'static> BackgroundReader<T> {
    pub(crate) fn with(read: impl FnOnce() -> T + Send + 'static) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || sender.send(read()).is_ok())?;
        Ok(Self(receiver))
    }

    /// What was read. Call this once the writers are dead. Empty if the pipe is still open after [`DRAIN_LIMIT`].
    pub(crate) fn finish(self) -> T {
        match self.0.recv_timeout(DRAIN_LIMIT) {
            Ok(output) => output,
            Err(mpsc::RecvTimeoutError::Timeout) => T::default(),
            Err(mpsc::RecvTimeoutError::Disconnected) => panic!("the reader thread sends its output unless it panics"),
        }
    }
}

impl BackgroundReader {
    fn start(mut pipe: impl Read + Send + 'static, keep: OutputLimit) -> io::Result<Self> {
        Self::with(move || {
            let (mut kept, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
            loop {
                match pipe.read(&mut buffer) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => return kept,
                    Ok(count) => kept.extend_from_slice(&buffer[..count]),
                }
                match keep {
                    OutputLimit::First(most) => kept.truncate(most),
                    OutputLimit::Last(most) => drop(kept.drain(..kept.len().saturating_sub(most))),
                }
            }
        })
    }
}

pub(crate) struct Process {
    child: Child,
    group: ProcessGroup,
    stdout: Option<BackgroundReader>,
    stderr: Option<BackgroundReader>,
    pub started: Instant,
    /// The folder that the process writes to. This field is dropped last, when the group is dead.
    pub folder: Option<Scratch>,
}

impl Process {
    /// Starts `command`. Standard output is discarded if `stdout` is `None`. The command is consumed, to close our copy
    /// of its input.
    pub(crate) fn spawn(command: Command, stdout: Option<OutputLimit>, stderr: OutputLimit) -> io::Result<Self> {
        let mut process =
            Self::spawn_into(command, if stdout.is_some() { Stdio::piped() } else { Stdio::null() }, stderr)?;
        let pipe = process.child.stdout.take().zip(stdout);
        process.stdout = pipe.map(|(pipe, keep)| BackgroundReader::start(pipe, keep)).transpose()?;
        Ok(process)
    }

    pub(crate) fn spawn_into(mut command: Command, stdout: Stdio, stderr: OutputLimit) -> io::Result<Self> {
        let (group, started) = (ProcessGroup::new()?, Instant::now());
        command.stdout(stdout).stderr(Stdio::piped());
        let child = command.process_group(Pid::from_child(&group.0).as_raw_nonzero().get()).spawn()?;
        let mut process = Self { child, group, stdout: None, stderr: None, started, folder: None };
        process.stderr = process.child.stderr.take().map(|pipe| BackgroundReader::start(pipe, stderr)).transpose()?;
        Ok(process)
    }

    pub(crate) fn status(&mut self) -> Result<Option<ExitStatus>, Error> {
        self.child.try_wait().map_err(Error::io("wait for a process"))
    }

    /// Waits for the process to end. `None` if it is still running at the deadline.
    pub(crate) fn wait(&mut self, deadline: Instant, cancel: &Cancel) -> Result<Option<ExitStatus>, Error> {
        // A watcher wakes this thread as soon as the process ends, which a timed run needs.
        let (child, waiter) = (Pid::from_child(&self.child), thread::current());
        let watch = move || {
            let _reaped_already = waitid(WaitId::Pid(child), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            waiter.unpark();
        };
        thread::Builder::new().spawn(watch).map_err(Error::io("wait for a process"))?;
        loop {
            cancel.check()?;
            let status = self.status()?;
            if status.is_some() || Instant::now() >= deadline {
                return Ok(status);
            }
            thread::park_timeout(POLL_INTERVAL.min(deadline.saturating_duration_since(Instant::now())));
        }
    }

    /// Kills whatever still runs, and gives what was kept of standard output and standard error.
    pub(crate) fn end(&mut self) -> (Vec<u8>, String) {
        self.group.kill();
        let _already_gone = self.child.kill();
        let kept = |drain: Option<BackgroundReader>| drain.map(BackgroundReader::finish);
        let stderr = kept(self.stderr.take()).unwrap_or_default();
        (kept(self.stdout.take()).unwrap_or_default(), String::from_utf8_lossy(&stderr).trim_end().to_owned())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The child is killed directly too, in case it left the group.
        let _already_gone = self.child.kill();
        let _status = self.child.wait();
    }
}

/// The instant `limit` from now. The limit is capped at a year, so that the sum cannot overflow.
pub(crate) fn deadline_after(limit: Duration) -> Instant {
    Instant::now() + limit.min(Duration::from_secs(365 * 24 * 3600))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, keep: OutputLimit) -> Process {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).stdin(Stdio::null());
        Process::spawn(command, Some(keep), keep).unwrap()
    }

    fn finished(script: &str, keep: OutputLimit) -> Process {
        let mut process = shell(script, keep);
        assert!(process.wait(deadline_after(Duration::MAX), &Cancel::default()).unwrap().unwrap().success());
        process
    }

    #[test]
    fn only_the_wanted_end_of_an_output_is_kept() {
        let script = "echo first; seq 100000; echo last";
        assert_eq!(finished(script, OutputLimit::First(5)).end().0, b"first");
        assert_eq!(finished(script, OutputLimit::Last(5)).end().0, b"last\n");
    }

    #[test]
    fn grandchildren_die_when_our_end_of_the_pipe_closes() {
        let mut process = finished("sleep 1000 & echo started", OutputLimit::First(100));
        drop(process.group.0.stdin.take());
        // The output ends only once `sleep`, which inherited it, is dead.
        let output = process.stdout.take().unwrap().0.recv_timeout(Duration::from_secs(100));
        assert_eq!(output.unwrap(), b"started\n");
    }

    #[test]
    fn a_wait_ends_at_its_deadline_or_when_cancelled() {
        let (mut process, cancel) = (shell("sleep 1000", OutputLimit::First(0)), Cancel::default());
        assert!(process.wait(Instant::now(), &cancel).unwrap().is_none());
        cancel.cancel();
        assert!(matches!(process.wait(deadline_after(Duration::MAX), &cancel), Err(Error::Cancelled)));
    }
}
