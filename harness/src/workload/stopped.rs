//! Commands for a program that is stopped at a region's entry, and for the workers that it forks.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::protocol::{InstrumentedProcess, Message};
use crate::channel::ChannelEvent;
use crate::error::{ErrorOrFailure, ProgramError, describe_ending};
use crate::process::deadline_after;
use crate::{Agreement, Error, Failure, Variant};

/// The time limit of all that is not a run: copying, comparing and loading.
const HOUSEKEEPING_LIMIT: Duration = Duration::from_secs(120);
/// The time added to every run's limit, so that a short run is not lost to the scheduler.
const GRACE: Duration = Duration::from_millis(30);
const LONGEST_RUN: Duration = Duration::from_secs(30 * 24 * 3600);

pub(crate) struct StoppedProgram {
    program: InstrumentedProcess,
    /// The executable's path on the machine where it runs.
    executable: PathBuf,
    pub parameters: Vec<(usize, i64)>,
    pub untouched_bytes: u64,
    has_worker: bool,
}

/// A fresh child of the stopped program. Its slots hold variants or, if it was given none, the program's own code.
pub(crate) struct Worker<'a>(&'a mut StoppedProgram);

impl StoppedProgram {
    pub(crate) fn new(
        program: InstrumentedProcess,
        executable: PathBuf,
        parameters: Vec<(usize, i64)>,
        untouched_bytes: u64,
    ) -> Self {
        Self { program, executable, parameters, untouched_bytes, has_worker: false }
    }

    pub(crate) fn is_synthetic(&self) -> bool {
        self.program.is_synthetic()
    }

    pub(crate) fn is_connected(&self) -> bool {
        self.program.endpoint.is_open()
    }

    /// Where the profile may have stored what the region's first call wrote.
    pub(crate) fn stored_output(&self, region: usize) -> PathBuf {
        self.executable.with_file_name(format!("{region}.output"))
    }

    pub(crate) fn scratch_file(&self, name: &str) -> PathBuf {
        self.executable.with_file_name(format!("{name}.scratch"))
    }

    /// Runs the original nest for the reference output, and gives its seconds.
    pub(crate) fn record(&mut self, limit: f64) -> Result<f64, Error> {
        let limit = run_limit(limit);
        let recorded =
            self.fork_site().and_then(|mut worker| worker.sample(&format!("record {}", limit.as_micros()), limit));
        recorded.map(|parts| parts.iter().sum()).map_err(|error| self.original_error(error, limit))
    }

    /// Takes a variant's output as the reference, and gives its seconds.
    pub(crate) fn record_variant(&mut self, variant: &Variant, limit: f64) -> Result<f64, ErrorOrFailure> {
        let limit = run_limit(limit);
        Ok(self.fork_variants(&[variant])?.sample(&format!("record {}", limit.as_micros()), limit)?.iter().sum())
    }

    fn original_error(&mut self, error: ErrorOrFailure, limit: Duration) -> Error {
        match error {
            ErrorOrFailure::Error(error) => error,
            ErrorOrFailure::Failure(Failure::TimedOut) => Error::ProgramTimedOut { limit },
            ErrorOrFailure::Failure(failure) => {
                self.program.error(ProgramError::RerunFailed { failure, is_synthetic: self.is_synthetic() })
            }
        }
    }

    /// Loads the reference output from a file, and says whether the file held one of the right size.
    pub(crate) fn load(&mut self, path: &Path) -> Result<bool, Error> {
        Ok(self.query(&with_path("load", path))?.is_some())
    }

    pub(crate) fn save(&mut self, path: &Path) -> Result<bool, Error> {
        Ok(self.query(&with_path("save", path))?.is_some())
    }

    pub(crate) fn remove(&mut self, path: &Path) -> Result<(), Error> {
        self.query(&with_path("remove", path)).map(drop)
    }

    /// An array in which the reference output has a NaN, an infinity or a denormal number.
    pub(crate) fn abnormal_array(&mut self) -> Result<Option<String>, Error> {
        self.query(b"abnormal")
    }

    /// Makes every later run pay for the pages of its scratch memory.
    pub(crate) fn use_cold_heap(&mut self) -> Result<(), Error> {
        self.query(b"cold-heap").map(drop)
    }

    /// Whether every later run finds its large arrays in memory, and not in a cache.
    pub(crate) fn use_cold_caches(&mut self, is_cold: bool) -> Result<(), Error> {
        self.query(if is_cold { b"caches cold" } else { b"caches warm" }).map(drop)
    }

    pub(crate) fn fork_site(&mut self) -> Result<Worker<'_>, ErrorOrFailure> {
        self.fork(b"fork site")
    }

    pub(crate) fn fork_variants(&mut self, variants: &[&Variant]) -> Result<Worker<'_>, ErrorOrFailure> {
        let mut worker = self.fork(b"fork variants")?;
        for (slot, variant) in variants.iter().enumerate() {
            worker.open(slot, variant)?;
        }
        Ok(worker)
    }

    fn fork(&mut self, command: &[u8]) -> Result<Worker<'_>, ErrorOrFailure> {
        self.has_worker = true;
        let mut worker = Worker(self);
        worker.expect_yes(command)?;
        Ok(worker)
    }

    /// The text of the runtime's `yes` to `command`, or `None` if it answers `no`.
    fn query(&mut self, command: &[u8]) -> Result<Option<String>, Error> {
        match self.ask(command, Duration::ZERO)? {
            Message::Yes(text) => Ok(Some(text)),
            Message::No(_) => Ok(None),
            other => Err(self.program.unexpected_message(&other)),
        }
    }

    /// Sends a command and waits for the reply. Workers keep their own time limits. The limit here is for a worker that
    /// cannot, and ends the whole program.
    fn ask(&mut self, command: &[u8], run_limit: Duration) -> Result<Message, Error> {
        self.program.send(command);
        match self.program.next(deadline_after(run_limit + HOUSEKEEPING_LIMIT))? {
            ChannelEvent::Message(message) => {
                self.has_worker &= !matches!(message, Message::Ended(_) | Message::Overran);
                Ok(message)
            }
            ChannelEvent::Exited(status) => Err(self.program.error(ProgramError::EndedWhileMeasured(status))),
            ChannelEvent::TimedOut => Err(self.program.error(ProgramError::Unresponsive)),
        }
    }
}

impl Worker<'_> {
    pub(crate) fn open(&mut self, slot: usize, variant: &Variant) -> Result<(), ErrorOrFailure> {
        let path = self.0.program.endpoint.deploy(&variant.build)?;
        self.expect_yes(&with_path(&format!("open {slot}"), &path))
    }

    /// The seconds of each part, in a run from the state at the region's entry. Its results are checked if asked.
    pub(crate) fn run(
        &mut self,
        slot: usize,
        limit: f64,
        check: Option<Agreement>,
    ) -> Result<Vec<f64>, ErrorOrFailure> {
        let limit = run_limit(limit);
        let command = match check.map(Agreement::tolerances) {
            None => format!("time {slot} {}", limit.as_micros()),
            Some((float, double)) => format!("check {slot} {} {float:e} {double:e}", limit.as_micros()),
        };
        self.sample(&command, limit)
    }

    fn sample(&mut self, command: &str, limit: Duration) -> Result<Vec<f64>, ErrorOrFailure> {
        match self.0.ask(command.as_bytes(), limit)? {
            Message::Timed(parts) => Ok(parts),
            other => Err(self.failure_from(other)),
        }
    }

    fn expect_yes(&mut self, command: &[u8]) -> Result<(), ErrorOrFailure> {
        match self.0.ask(command, Duration::ZERO)? {
            Message::Yes(_) => Ok(()),
            other => Err(self.failure_from(other)),
        }
    }

    fn failure_from(&mut self, message: Message) -> ErrorOrFailure {
        // A machine that is shutting down kills workers and removes files.
        if matches!(message, Message::No(_) | Message::Ended(_))
            && let Err(error) = self.0.program.endpoint.require_intact()
        {
            return error.into();
        }
        ErrorOrFailure::Failure(match message {
            Message::No(why) => Failure::Build(why),
            Message::Wrong(what) => Failure::Wrong(what),
            Message::NoMemory => Failure::NoMemory,
            Message::Overran => Failure::TimedOut,
            Message::Ended(status) => Failure::Crashed(describe_ending(status)),
            other => return self.0.program.unexpected_message(&other).into(),
        })
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if self.0.has_worker {
            // An error here has ended the program, and so recurs at the next command.
            let _ended = self.0.ask(b"quit", Duration::ZERO);
        }
    }
}

fn with_path(verb: &str, path: &Path) -> Vec<u8> {
    [verb.as_bytes(), b" ", path.as_os_str().as_encoded_bytes()].concat()
}

pub(crate) fn run_limit(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds.max(0.0)).map_or(LONGEST_RUN, |limit| limit.min(LONGEST_RUN)) + GRACE
}
