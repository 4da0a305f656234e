//! An instrumented program, which can be profiled or stopped at one call of a region.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::built::Built;
use crate::channel::Event;
use crate::process::{deadline_after, describe_ending};
use crate::protocol::{Message, Program};
use crate::runner::{Runner, Venue, despite_drops};
use crate::stacks::{self, Stack};
use crate::stopped::Stopped;
use crate::{Cancel, Capture, Error};

#[derive(Clone, Debug)]
pub struct Workload {
    pub(crate) built: Arc<Built>,
    pub(crate) arguments: Vec<OsString>,
    threads: u32,
    pub(crate) runner: Runner,
    pub(crate) cancel: Cancel,
    /// By region, once profiled.
    calls: BTreeMap<usize, u64>,
}

#[derive(Clone, Debug)]
pub struct Profile {
    /// Of the whole program.
    pub seconds: f64,
    /// Only those that ran.
    pub regions: BTreeMap<usize, RegionProfile>,
    /// Not an error, since small programs often return a result.
    pub exit_code: i32,
    /// Empty if the data is generated.
    pub stacks: Vec<Stack>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RegionProfile {
    pub seconds: f64,
    pub calls: u64,
    pub heaviest: Call,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Call {
    pub region: usize,
    /// From 0.
    pub ordinal: u64,
    pub seconds: f64,
}

impl Profile {
    /// The heaviest call of the region that takes most time, if any ran.
    pub fn hottest_call(&self) -> Option<Call> {
        self.regions.values().max_by(|a, b| a.seconds.total_cmp(&b.seconds)).map(|region| region.heaviest)
    }
}

impl Workload {
    pub(crate) fn new(built: Built, arguments: Vec<OsString>, threads: u32, runner: Runner, cancel: Cancel) -> Self {
        Self { built: Arc::new(built), arguments, threads, runner, cancel, calls: BTreeMap::new() }
    }

    /// Runs the program to its end. What a slow first call of a region writes is kept as its reference output.
    pub fn profile(&mut self, limit: Duration) -> Result<Profile, Error> {
        despite_drops(|_| self.profile_once(limit))
    }

    fn profile_once(&mut self, limit: Duration) -> Result<Profile, Error> {
        let venue = self.runner.venue()?;
        let executable = venue.place(&self.built)?;
        let task = OsString::from_iter(["profile ".as_ref(), executable.parent().unwrap_or(&executable).as_os_str()]);
        let samples = executable.with_file_name("samples");
        let mut program = self.start(&venue, &executable, task, Some(&samples))?;
        let (started, deadline) = (Instant::now(), deadline_after(limit));
        let mut regions = BTreeMap::new();
        let status = loop {
            match program.next(deadline)? {
                Event::Message(Message::Region(region)) => regions.insert(region.heaviest.region, region),
                Event::Message(other) => return Err(program.confused(&other)),
                Event::TimedOut => return Err(Error::TooLong { limit }),
                Event::Exited(status) => break status,
            };
        };
        let exit_code = match status.code() {
            None => return Err(program.crashed(&describe_ending(status))),
            Some(1..) if regions.is_empty() => {
                return Err(program.error(format!("{} before it ran any loop nest", describe_ending(status))));
            }
            Some(code) => code,
        };
        self.calls = regions.iter().map(|(&index, region)| (index, region.calls)).collect();
        let (seconds, mut stacks) = (started.elapsed().as_secs_f64(), Vec::new());
        if !program.is_synthetic() {
            stacks = stacks::name(&self.built.output(), &[venue.take_stacks(&samples)?], &self.cancel)?.concat();
        }
        Ok(Profile { seconds, regions, exit_code, stacks })
    }

    /// Runs the program up to `call`. `None` if the region's guard declines that call.
    pub fn capture(&self, call: Call, limit: Duration) -> Result<Option<Capture>, Error> {
        despite_drops(|_| {
            self.runner.venue()?; // Waiting for a connection is no part of the lead time.
            let started = Instant::now();
            let Some(stopped) = self.stop_at(call, limit)? else { return Ok(None) };
            Capture::new(self.clone(), stopped, call, started.elapsed()).map(Some)
        })
    }

    pub(crate) fn stop_at(&self, call: Call, limit: Duration) -> Result<Option<Stopped>, Error> {
        let (venue, task) = (self.runner.venue()?, format!("capture {} {}", call.region, call.ordinal));
        let executable = venue.place(&self.built)?;
        let mut program = self.start(&venue, &executable, task.into(), None)?;
        let deadline = deadline_after(limit);
        let mut parameters = Vec::new();
        loop {
            match program.next(deadline)? {
                Event::Message(Message::Parameter(index, value)) => parameters.push((index, value)),
                Event::Message(Message::Stopped) => return Ok(Some(Stopped::new(program, executable, parameters))),
                Event::Message(Message::Declined) => return Ok(None),
                Event::Message(other) => return Err(program.confused(&other)),
                Event::TimedOut => return Err(Error::TooLong { limit }),
                Event::Exited(status) if status.code().is_none() => {
                    return Err(program.crashed(&describe_ending(status)));
                }
                Event::Exited(status) => {
                    let what = "before the call that is to be measured; it must do the same work on every run";
                    return Err(program.error(format!("{} {what}", describe_ending(status))));
                }
            }
        }
    }

    pub(crate) fn runs_once(&self, region: usize) -> bool {
        self.calls.get(&region) == Some(&1)
    }

    fn start(
        &self,
        venue: &Venue,
        executable: &Path,
        task: OsString,
        samples: Option<&Path>,
    ) -> Result<Program, Error> {
        let mut command = venue.command(executable);
        command.args(&self.arguments).env("NESTUNE_TASK", task).envs(samples.map(|path| (stacks::VARIABLE, path)));
        // A child forked after a parallel OpenMP region hangs in its next one, so only workers turn those on.
        let threads = self.threads.to_string();
        command.env("OMP_MAX_ACTIVE_LEVELS", "0").env("OMP_NUM_THREADS", &threads).env("OMP_THREAD_LIMIT", &threads);
        // Lazy binding and a shared heap would both change bytes next to the program's arrays during a check.
        command.env("LD_BIND_NOW", "1").env_remove("MALLOC_ARENA_MAX");
        venue.start(command, &self.cancel)
    }
}
