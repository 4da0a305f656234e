//! Runs `tune` in another process, and keeps it to its time.
//!
//! A thread could not be stopped when it hangs, nor give back all that it leaked. A Slurm task runs the same child and
//! leaves the same record, so results from anywhere merge alike.

use std::ffi::OsString;
use std::io::{self, Read, Seek, Write};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, thread};

use nestune_harness::{Cancel, Scratch};

use crate::session::LONGEST_DEFAULT;
use crate::{Interrupt, Tuning};

/// A run is taken to hang after this multiple of its budget, and this much longer.
const PATIENCE: (f64, Duration) = (1.5, Duration::from_secs(20));
/// For a run that has been asked to stop, before it is killed.
pub(super) const GRACE: Duration = Duration::from_secs(10);
const NAP: Duration = Duration::from_millis(20);

pub(super) struct Finished {
    pub status: ExitStatus,
    pub printed: Vec<u8>,
    pub overran: bool,
}

pub(super) fn time_limit(tuning: &Tuning) -> Duration {
    tuning.budget.unwrap_or(LONGEST_DEFAULT).mul_f64(PATIENCE.0) + PATIENCE.1
}

/// Its standard error is ours.
pub(super) fn run(arguments: &[OsString], limit: Duration, interrupt: &Interrupt) -> io::Result<Finished> {
    // One that is killed leaves its temporary files behind.
    let scratch = Scratch::new()?;
    let mut output = tempfile::tempfile_in(scratch.path())?;
    let mut command = Command::new(env::current_exe()?);
    command.args(arguments).env("TMPDIR", scratch.path()).stdin(Stdio::piped()).stdout(output.try_clone()?);
    let (status, overran) = supervise(command.spawn()?, Instant::now() + limit, interrupt)?;
    let mut printed = Vec::new();
    output.rewind()?;
    output.read_to_end(&mut printed)?;
    Ok(Finished { status, printed, overran })
}

/// With whether it passed the deadline. Its input also ends if this process is killed, so it does not outlive us.
fn supervise(mut child: Child, deadline: Instant, interrupt: &Interrupt) -> io::Result<(ExitStatus, bool)> {
    let (mut leash, mut was_asked) = (child.stdin.take(), false);
    loop {
        let is_late = Instant::now() >= deadline;
        if let Some(status) = child.try_wait()? {
            return Ok((status, is_late));
        }
        if Instant::now() >= deadline + GRACE {
            child.kill()?;
        } else if interrupt.cancel().is_cancelled() {
            leash = None;
        } else if let Some(leash) = leash.as_mut().filter(|_| !was_asked && (is_late || interrupt.is_raised())) {
            let _already_gone = leash.write_all(b"\n");
            was_asked = true;
        }
        thread::sleep(NAP);
    }
}

/// For the little that this process asks of the compiler itself. It is cancelled at the limit, or by a second Ctrl-C.
pub(super) fn watched<T>(limit: Duration, interrupt: &Interrupt, work: impl FnOnce(Cancel) -> T) -> T {
    let (cancel, deadline, (working, ended)) = (Cancel::default(), Instant::now() + limit, mpsc::channel::<()>());
    let (alarm, interrupt) = (cancel.clone(), interrupt.cancel());
    // Without the thread, the compiler's own limit still holds.
    let _watchdog = thread::Builder::new().spawn(move || {
        while ended.recv_timeout(NAP) == Err(RecvTimeoutError::Timeout) {
            if Instant::now() >= deadline || interrupt.is_cancelled() {
                return alarm.cancel();
            }
        }
    });
    let result = work(cancel);
    drop(working);
    result
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_late_child_is_asked_to_stop_and_then_killed() {
        let ending = |script: &str, late_by: Duration| {
            let child = Command::new("sh").args(["-c", script]).stdin(Stdio::piped()).spawn().unwrap();
            let (status, overran) = supervise(child, Instant::now() - late_by, &Interrupt::default()).unwrap();
            (status.code(), status.signal(), overran)
        };
        assert_eq!(ending("read line && exit 7", Duration::ZERO), (Some(7), None, true));
        assert_eq!(ending("exec sleep 1000", GRACE), (None, Some(9), true));
    }
}
