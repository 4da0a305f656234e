//! Runs a program from start to end on another machine, and reads its result as `deputy whole` sends it.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::str::FromStr;
use std::time::Duration;

use crate::error::IsolationError;
use crate::file_changes::{FileChanges, FileDigest};
use crate::isolation::is_isolation_failure;
use crate::output_digest::OutputDigest;
use crate::process::deadline_after;
use crate::runner::Connection;
use crate::{Cancel, Error, LaunchOptions, RawStacks, Run};

/// How long to wait for the program's standard error, which arrives apart from its result.
const STDERR_WAIT_LIMIT: Duration = Duration::from_secs(2);

impl Connection {
    /// Runs `command` to its end. `None` if it is still running at the limit. The deputy enforces the limit, so that a
    /// slow connection does not count towards it.
    pub(super) fn run_whole(
        &self,
        command: &Command,
        launch: &LaunchOptions,
        limit: Duration,
    ) -> Result<Option<Run>, Error> {
        let input = launch.input.as_deref().map(|input| self.upload_input(input)).transpose()?;
        let mut channel = self.start_deputy("whole", command, &launch.name)?;
        channel.send(input.unwrap_or("/dev/null".into()).as_os_str().as_encoded_bytes());
        channel.send(limit.as_millis().clamp(1, i32::MAX as u128).to_string().as_bytes());

        let cancel = channel.cancel.clone();
        let result = read_result(BufReader::new(&mut channel), &self.work_folder(), &launch.ignored, &cancel);
        let status = channel.process.wait(deadline_after(STDERR_WAIT_LIMIT), &cancel)?;
        let messages = channel.process.end().1;
        match result {
            Ok(Some(run)) if is_isolation_failure(run.status) => {
                Err(IsolationError::Refused { stderr: messages }.into())
            }
            Ok(run) => Ok(run.map(|run| Run { messages, ..run })),
            Err(_) => Err(self.early_exit_error("run the program on its host", status, &messages)),
        }
    }
}

/// Parses the deputy's result. Paths are made relative to `work`, since that folder changes with each connection.
fn read_result(mut stream: impl BufRead, work: &Path, ignored: &[String], cancel: &Cancel) -> io::Result<Option<Run>> {
    if number::<u8>(&mut stream)? == 0 {
        return Ok(None);
    }
    let (status, nanoseconds) = (ExitStatus::from_raw(number(&mut stream)?), number::<f64>(&mut stream)?);
    let size = number(&mut stream)?;
    let (output, mut files) = (OutputDigest::read(stream.by_ref().take(size), ignored), FileChanges::default());
    loop {
        let path = PathBuf::from(OsString::from_vec(word(&mut stream)?));
        if path.as_os_str().is_empty() {
            let (seconds, messages, stacks) = (nanoseconds * 1e-9, String::new(), RawStacks::default());
            return Ok(Some(Run { seconds, status, output, files, messages, stacks }));
        }
        let (mode, size) = (number(&mut stream)?, number(&mut stream)?);
        let mut written = FileDigest::with_mode(Some(mode).filter(|&mode| mode != 0));
        written.add_contents(stream.by_ref().take(size), ignored, cancel)?;
        files.0.insert(path.strip_prefix(work).unwrap_or(&path).into(), written);
    }
}

fn word(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.read_until(0, &mut bytes)?;
    bytes.pop_if(|last| *last == 0).map(|_| bytes).ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn number<T: FromStr>(stream: &mut impl BufRead) -> io::Result<T> {
    String::from_utf8_lossy(&word(stream)?).parse().map_err(|_| io::ErrorKind::InvalidData.into())
}
