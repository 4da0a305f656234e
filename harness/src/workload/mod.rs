//! An instrumented program, which can be profiled or stopped at one call of a region.
//!
//! An instrumented region looks like this. `tests/measuring/c` has complete examples.
//!
//! ```text
//! if (nestune_enter(0) && guard(&arguments)) {   /* only at a first or a captured call */
//!     nestune_parameter(0, n);
//!     nestune_array("C", 'f', sizeof(double), 1, C, 2, (long long[]){0, n - 1, 8 * ldc, 0,  0, m - 1, 8, 0});
//!     nestune_accept(&arguments, sizeof arguments);
//! }
//! if (nestune_begin(0) && guard(&arguments) && fast(&arguments)) { } else { /* the original nest */ }
//! nestune_end(0);
//! ```
//!
//! - `nestune_parameter(index, value)` gives an integer parameter to the search's models.
//! - `nestune_array(name, kind, size, flags, address, rank, dims)` describes an array. `kind` is `f`, `i`, `u` or `b`
//!   (`_Bool`). The flags are 1 if it is written, 2 if its extent is unknown, and 4 if it never holds a subscript,
//!   bound or shift count. Each dimension has its first and last subscript, its stride in bytes, and whether it selects
//!   a row pointer.
//! - `nestune_state(address, size)` names anything else that the original assigns, and that is not on the stack.
//! - `nestune_accept(arguments, size)` says that the guard holds. Variants get a copy of the struct.
//! - `nestune_begin(region)` stops the program. It returns once for each run, with the stack restored, and 0 asks for
//!   the original nest.
//! - A driver turns on generated data with `nestune_synthetic()`, gets an area for a pointer from `nestune_arena()`,
//!   and names a declared array with `nestune_object(address, size)`.
//!
//! A variant exports `int nestune_trial(const void *arguments, void (*lap)(int part))`, which returns 0 if it got no
//! scratch memory. Each `lap` charges the time since the last to that part. The runtime does all copying, comparing and
//! timing itself, so the program's data never enters nestune's process.

mod capture;
pub(crate) mod protocol;
mod stopped;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::build_folder::BuildFolder;
use crate::channel::ChannelEvent;
use crate::error::ProgramError;
use crate::process::deadline_after;
use crate::runner::{Endpoint, Runner, retry_on_disconnect};
use crate::stacks::{self, Stack};
use crate::{Cancel, Error};
pub use capture::Capture;
use protocol::{InstrumentedProcess, Message};
use stopped::StoppedProgram;

#[derive(Clone, Debug)]
pub struct Workload {
    pub(crate) build: Arc<BuildFolder>,
    pub(crate) arguments: Vec<OsString>,
    /// The program's standard input, as a build whose output links to the file. So it reaches another machine as any
    /// build does.
    pub(crate) input: Option<Arc<BuildFolder>>,
    threads: u32,
    pub(crate) runner: Runner,
    pub(crate) cancel: Cancel,
    /// The number of calls of each region, once the program is profiled.
    calls: BTreeMap<usize, u64>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub timing: Timing,
    /// The sampled call stacks. Empty if the data is generated.
    pub stacks: Vec<Stack>,
}

/// The times of one whole run.
#[derive(Clone, Debug, Default)]
pub struct Timing {
    /// The whole program's time, on its own machine's clock.
    pub seconds: f64,
    /// The regions that ran outside any other region.
    pub regions: BTreeMap<usize, RegionProfile>,
    /// Maps each region that ran inside another to that outer region, which is charged with its time.
    pub within: BTreeMap<usize, usize>,
    /// The shapes of the calls. Only a profile on the program's own data has any.
    pub shapes: Vec<Shape>,
    /// For each region of a profile, what its probe observed of a few calls. Each stands for an equal part of its time.
    pub observed: BTreeMap<usize, Vec<Vec<i64>>>,
    /// The exit code. A nonzero code is not an error, since small programs often return a result.
    pub exit_code: i32,
    /// The runtime's description of each array that it filled.
    generated: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegionProfile {
    /// The time in the region, summed over all threads and processes.
    pub seconds: f64,
    /// The number of calls. A loop that a team of threads divides is one call.
    pub calls: u64,
    /// The mean number of threads or processes in the region, while any is in it.
    pub at_once: f64,
    /// The time-weighted median call: half of the processor time is in longer calls, and half in shorter ones.
    pub typical: Call,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub region: usize,
    /// The call's position among the region's calls, from 0.
    pub ordinal: u64,
    pub seconds: f64,
}

/// The calls of a region that pass its guard, and whose integer parameters are alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub first: Call,
    /// The index and the value of each integer parameter at the first call.
    pub parameters: Vec<(usize, i64)>,
    /// The processor time of all calls of this shape. It is estimated from a sample if they are many.
    pub seconds: f64,
}

impl RegionProfile {
    /// The approximate wall-clock time of the region's calls, allowing for those that overlap.
    pub fn wall_seconds(&self) -> f64 {
        self.seconds / self.at_once.max(1.0)
    }
}

impl Timing {
    /// The typical call of the region that takes most time, if any ran.
    pub fn hottest_call(&self) -> Option<Call> {
        self.regions.values().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).map(|region| region.typical)
    }
}

impl Workload {
    pub(crate) fn new(
        build: BuildFolder,
        arguments: Vec<OsString>,
        threads: u32,
        runner: Runner,
        cancel: Cancel,
    ) -> Self {
        Self { build: Arc::new(build), arguments, input: None, threads, runner, cancel, calls: BTreeMap::new() }
    }

    /// Makes every run read `file` as its standard input, which is otherwise empty.
    pub fn with_input(self, file: Option<&Path>) -> Result<Self, Error> {
        let link = |file| {
            let build = BuildFolder::new(b"")?;
            let linked = std::path::absolute(file).and_then(|file| symlink(file, build.output()));
            linked.map(|()| Arc::new(build)).map_err(Error::io("write to the temporary folder"))
        };
        Ok(Self { input: file.map(link).transpose()?, ..self })
    }

    /// Runs the program to its end. What a slow first call of a region writes is kept as its reference output.
    pub fn profile(&mut self, limit: Duration) -> Result<Profile, Error> {
        retry_on_disconnect(|_| self.profile_once(limit))
    }

    fn profile_once(&mut self, limit: Duration) -> Result<Profile, Error> {
        let endpoint = self.runner.endpoint()?;
        let executable = endpoint.deploy(&self.build)?;
        let folder = executable.parent().expect("a deployed executable has a folder of its own");
        let task = OsString::from_iter(["profile ".as_ref(), folder.as_os_str()]);
        let samples = executable.with_file_name("samples");
        let mut command = self.serial_command(&endpoint, &executable, task)?;
        command.env(stacks::SAMPLES_VARIABLE, &samples);
        let mut program = InstrumentedProcess::start(&endpoint, command, &self.cancel)?;
        let timing = collect_timing(&mut program, limit)?;
        if timing.exit_code != 0 && timing.regions.is_empty() {
            let (exit_code, has_input) = (timing.exit_code, self.input.is_some());
            return Err(program.error(ProgramError::EndedBeforeAnyRegion { exit_code, has_input }));
        }
        self.calls = timing.regions.iter().map(|(&index, region)| (index, region.calls)).collect();
        let mut stacks = Vec::new();
        if !program.is_synthetic() {
            stacks =
                stacks::symbolize(&self.build.output(), &[endpoint.take_stacks(&samples)?], &self.cancel)?.concat();
        }
        Ok(Profile { timing, stacks })
    }

    /// Runs the program to its end with as many threads as its user would get, and with no sampler.
    pub fn time(&self, limit: Duration) -> Result<Timing, Error> {
        retry_on_disconnect(|_| collect_timing(&mut self.start_whole("time")?, limit))
    }

    /// The seconds of one call of each function of a driver with no probes. The functions get the data that was
    /// generated in `probed`, a run of the same text with probes.
    pub fn time_functions(&self, probed: &Timing, limit: Duration) -> Result<Vec<f64>, Error> {
        retry_on_disconnect(|_| {
            let (mut program, deadline) = (self.start_whole("repeat")?, deadline_after(limit));
            let (mut arrays, mut seconds) = (probed.generated.iter(), Vec::new());
            loop {
                match program.next(deadline)? {
                    ChannelEvent::Message(Message::Yes(_)) => {
                        program.send(arrays.next().map_or(b"go", String::as_bytes))
                    }
                    ChannelEvent::Message(Message::Timed(call)) => seconds.push(call.iter().sum()),
                    ChannelEvent::Message(other) => return Err(program.unexpected_message(&other)),
                    ChannelEvent::TimedOut => return Err(Error::ProgramTimedOut { limit }),
                    ChannelEvent::Exited(status) if status.success() => return Ok(seconds),
                    ChannelEvent::Exited(status) => return Err(program.crashed(status)),
                }
            }
        })
    }

    /// Lets a captured call use a team of this size.
    pub fn with_threads(&self, threads: u32) -> Self {
        Self { threads, ..self.clone() }
    }

    /// Runs the program up to `call`. `None` if the region's guard declines that call.
    pub fn capture(&self, call: Call, limit: Duration) -> Result<Option<Capture>, Error> {
        retry_on_disconnect(|_| {
            self.runner.endpoint()?; // Waiting for a connection is no part of the lead time.
            let started = Instant::now();
            let Some(stopped) = self.stop_at(call, limit)? else { return Ok(None) };
            Capture::new(self.clone(), stopped, call, started.elapsed()).map(Some)
        })
    }

    pub(crate) fn stop_at(&self, call: Call, limit: Duration) -> Result<Option<StoppedProgram>, Error> {
        let (endpoint, task) = (self.runner.endpoint()?, format!("capture {} {}", call.region, call.ordinal));
        let executable = endpoint.deploy(&self.build)?;
        let mut program = InstrumentedProcess::start(
            &endpoint,
            self.serial_command(&endpoint, &executable, task.into())?,
            &self.cancel,
        )?;
        let deadline = deadline_after(limit);
        let mut parameters = Vec::new();
        loop {
            match program.next(deadline)? {
                ChannelEvent::Message(Message::Parameter(index, value)) => parameters.push((index, value)),
                ChannelEvent::Message(Message::Stopped(untouched)) => {
                    return Ok(Some(StoppedProgram::new(program, executable, parameters, untouched)));
                }
                ChannelEvent::Message(Message::Declined) => return Ok(None),
                ChannelEvent::Message(other) => return Err(program.unexpected_message(&other)),
                ChannelEvent::TimedOut => return Err(Error::ProgramTimedOut { limit }),
                ChannelEvent::Exited(status) if status.code().is_none() => {
                    return Err(program.crashed(status));
                }
                ChannelEvent::Exited(status) => return Err(program.error(ProgramError::EndedBeforeCall(status))),
            }
        }
    }

    pub(crate) fn runs_once(&self, region: usize) -> bool {
        self.calls.get(&region) == Some(&1)
    }

    fn command(&self, endpoint: &Endpoint, executable: &Path, task: OsString) -> Result<Command, Error> {
        let (mut command, input) = (Command::new(executable), self.input.as_ref().map(|input| endpoint.deploy(input)));
        command.args(&self.arguments).env("NESTUNE_TASK", task);
        command.envs(input.transpose()?.map(|path| ("NESTUNE_INPUT", path)));
        Ok(command)
    }

    fn start_whole(&self, task: &str) -> Result<InstrumentedProcess, Error> {
        let endpoint = self.runner.endpoint()?;
        InstrumentedProcess::start(
            &endpoint,
            self.command(&endpoint, &endpoint.deploy(&self.build)?, task.into())?,
            &self.cancel,
        )
    }

    /// A serial command, for a run that stops at a call and for the profile, which must make the same calls.
    fn serial_command(&self, endpoint: &Endpoint, executable: &Path, task: OsString) -> Result<Command, Error> {
        let (mut command, threads) = (self.command(endpoint, executable, task)?, self.threads.to_string());
        // A child forked after a parallel OpenMP region hangs in its next one, so only workers turn parallelism on.
        command.env("OMP_MAX_ACTIVE_LEVELS", "0").env("OMP_NUM_THREADS", &threads).env("OMP_THREAD_LIMIT", &threads);
        // Lazy binding and a shared heap would both change bytes next to the program's arrays during a check.
        command.env("LD_BIND_NOW", "1").env_remove("MALLOC_ARENA_MAX");
        Ok(command)
    }
}

/// Collects what a program reports until it ends.
fn collect_timing(program: &mut InstrumentedProcess, limit: Duration) -> Result<Timing, Error> {
    let (started, deadline) = (Instant::now(), deadline_after(limit));
    let (mut timing, mut own_seconds) = (Timing::default(), None);
    loop {
        match program.next(deadline)? {
            ChannelEvent::Message(Message::Region(region)) => {
                // The reports of two processes can overtake each other.
                let known = timing.regions.entry(region.typical.region).or_insert(region);
                *known = if region.seconds >= known.seconds { region } else { *known };
            }
            ChannelEvent::Message(Message::Within(inner, outer)) => drop(timing.within.insert(inner, outer)),
            ChannelEvent::Message(Message::Observed(region, values)) => {
                timing.observed.entry(region).or_default().push(values)
            }
            ChannelEvent::Message(Message::Shape(shape)) => timing.shapes.push(shape),
            ChannelEvent::Message(Message::Generated(array)) => timing.generated.push(array),
            ChannelEvent::Message(Message::Timed(run)) => own_seconds = Some(run.iter().sum()),
            ChannelEvent::Message(other) => return Err(program.unexpected_message(&other)),
            ChannelEvent::TimedOut => return Err(Error::ProgramTimedOut { limit }),
            ChannelEvent::Exited(status) => {
                let exit_code = status.code().ok_or_else(|| program.crashed(status))?;
                return Ok(Timing {
                    seconds: own_seconds.unwrap_or(started.elapsed().as_secs_f64()),
                    exit_code,
                    ..timing
                });
            }
        }
    }
}
