//! A whole program, run from start to end as its user would run it, but with its writes sent to an overlay.

mod remote;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use crate::build_folder::BuildFolder;
use crate::error::{IsolationError, describe_ending};
use crate::file_changes::FileChanges;
use crate::isolation::{Overlay, is_isolation_failure};
use crate::output_digest::OutputDigest;
use crate::process::{BackgroundReader, OutputLimit, Process, QUOTED_STDERR_BYTES, deadline_after};
use crate::runner::{Connection, Endpoint, Local, Runner, retry_on_disconnect};
use crate::stacks::{self, RawStacks, Stack, Symbolizer};
use crate::{Cancel, Error};

#[derive(Clone, Debug, Default)]
pub struct LaunchOptions {
    /// What the program finds in `argv[0]`, which it may print.
    pub name: OsString,
    pub arguments: Vec<OsString>,
    /// The file for the program's standard input, which is otherwise empty.
    pub input: Option<PathBuf>,
    /// Lines of output and of text files that contain one of these texts are not compared.
    pub ignored: Vec<String>,
}

#[derive(Debug)]
pub struct Executable {
    build: Arc<BuildFolder>,
    runner: Runner,
    cancel: Cancel,
    symbolizer: Mutex<Symbolizer>,
}

#[derive(Debug)]
pub struct Run {
    /// The wall-clock time, without the setting up of the overlay or the copying of files into it.
    pub seconds: f64,
    pub status: ExitStatus,
    pub output: OutputDigest,
    pub files: FileChanges,
    /// The end of the program's standard error.
    pub messages: String,
    /// Empty unless the program was linked with the sampler and ran on this machine.
    pub stacks: RawStacks,
}

impl Run {
    /// How the run ended, in words that complete "the program ...".
    pub fn ending(&self) -> String {
        describe_ending(self.status)
    }
}

impl Executable {
    pub(crate) fn new(build: BuildFolder, runner: Runner, cancel: Cancel) -> Self {
        Self { build: Arc::new(build), runner, cancel, symbolizer: Mutex::default() }
    }

    /// Runs the program once. `None` if it is still running at the limit.
    pub fn run(&self, launch: &LaunchOptions, limit: Duration) -> Result<Option<Run>, Error> {
        self.cancel.check()?;
        retry_on_disconnect(|_| match self.runner.endpoint()? {
            Endpoint::Local(local) => self.run_local(&local, launch, limit),
            Endpoint::Remote(connection) => self.run_remote(&connection, launch, limit),
        })
    }

    fn run_remote(
        &self,
        connection: &Connection,
        launch: &LaunchOptions,
        limit: Duration,
    ) -> Result<Option<Run>, Error> {
        let mut command = Command::new(connection.deploy(&self.build)?);
        command.args(&launch.arguments);
        connection.run_whole(&command, launch, limit)
    }

    fn run_local(&self, runner: &Local, launch: &LaunchOptions, limit: Duration) -> Result<Option<Run>, Error> {
        let samples = self.build.folder().join("samples");
        let mut command = Command::new(self.build.output());
        command.args(&launch.arguments).env(stacks::SAMPLES_VARIABLE, &samples);
        // These variables would send the branch counts to another folder.
        command.env_remove("GCOV_PREFIX").env_remove("GCOV_PREFIX_STRIP");
        let overlay = Overlay::new()?.with_report();
        let mut command = runner.command(&command, &overlay, Some(&launch.name));
        let input = launch.input.as_ref().map(File::open).transpose().map_err(Error::io("open the program's input"))?;
        command.stdin(input.map_or(Stdio::null(), Stdio::from));
        let start = || -> io::Result<_> {
            let ((reader, writer), ignored) = (io::pipe()?, launch.ignored.clone());
            let output = BackgroundReader::with(move || OutputDigest::read(reader, &ignored))?;
            Ok((Process::spawn_into(command, writer.into(), OutputLimit::Last(QUOTED_STDERR_BYTES))?, output))
        };
        let (mut process, output) = start().map_err(|error| runner.spawn_error(error))?;
        let status = process.wait(deadline_after(limit), &self.cancel)?;
        let seconds = process.started.elapsed().as_secs_f64();
        let ((_, messages), output) = (process.end(), output.finish());
        let stacks = RawStacks::take(&samples)?;
        let Some(status) = status else { return Ok(None) };
        let (seconds, files) = match overlay.report() {
            Some(report) => (report.seconds, FileChanges::read(report.changed, &launch.ignored, &self.cancel)?),
            None if is_isolation_failure(status) => return Err(IsolationError::Refused { stderr: messages }.into()),
            None if status.success() => return Err(IsolationError::NoReport.into()),
            // The supervisor was killed along with the program.
            None => (seconds, FileChanges::default()),
        };
        Ok(Some(Run { seconds, status, output, files, messages, stacks }))
    }

    /// Resolves the sampled addresses of each of this executable's `runs` to source frames.
    pub fn symbolize(&self, runs: &[RawStacks]) -> Result<Vec<Vec<Stack>>, Error> {
        self.symbolizer.lock().unwrap_or_else(PoisonError::into_inner).symbolize(
            &self.build.output(),
            runs,
            &self.cancel,
        )
    }
}
