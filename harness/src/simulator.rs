//! Takes a program's cost from a simulator instead of a clock.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{fs, io};

use crate::error::SimulatorError;
use crate::isolation::Overlay;
use crate::process::{OutputLimit, Process};
use crate::runner::{LIBRARY_ROOT, Local, Runner};
use crate::{Cache, Call, Error, Scratch, Workload};

/// The cycles charged for each of cachegrind's events: an instruction, and a miss in the first and the last cache.
const CYCLES_PER_EVENT: [(&str, f64); 7] =
    [("Ir", 1.0), ("I1mr", 10.0), ("D1mr", 10.0), ("D1mw", 10.0), ("ILmr", 100.0), ("DLmr", 100.0), ("DLmw", 100.0)];
/// The instruction cache is fixed, so that the cost does not depend on the machine that simulates.
const INSTRUCTION_CACHE: Cache = Cache { bytes: 32 << 10, ways: 8, line: 64 };
const KEPT_BYTES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Simulator {
    Cachegrind {
        first: Cache,
        last: Cache,
    },
    /// The user's simulator. The simulated program's path replaces `{}` in the arguments, or else follows them.
    Command {
        program: String,
        arguments: Vec<String>,
    },
}

/// Where a simulated program stops, relative to one call.
#[derive(Clone, Copy, Debug)]
pub enum StopPoint {
    UpTo(Call),
    Through(Call),
    /// The program runs through the call, having forked a child that stops before it.
    Both(Call),
}

impl StopPoint {
    /// C to append to an instrumented program, since a simulator may not pass the environment on.
    pub fn definition(self) -> String {
        let (word, Call { region, ordinal, .. }) = match self {
            Self::UpTo(call) => ("up-to", call),
            Self::Through(call) => ("through", call),
            Self::Both(call) => ("both", call),
        };
        format!("\nconst char nestune_task[32] = \"{word} {region} {ordinal}\";\n")
    }
}

impl Simulator {
    /// The runs that measure `call`: its cost is the second run's cycles less the first's. cachegrind counts both in
    /// one run, which is exact: the set-ups of two runs differ by a few misses.
    pub fn stop_points(&self, call: Call) -> (Option<StopPoint>, StopPoint) {
        match self {
            Self::Cachegrind { .. } => (None, StopPoint::Both(call)),
            Self::Command { .. } => (Some(StopPoint::UpTo(call)), StopPoint::Through(call)),
        }
    }

    /// The cycles of a workload that was built with a [`StopPoint`]. `None` if it is still running at the deadline.
    pub fn cycles(&self, workload: &Workload, deadline: Instant) -> Result<Option<f64>, Error> {
        let counts = Scratch::new().map_err(Error::io("write to the temporary folder"))?;
        let (simulator, overlay) = (self.command(&workload.build.output(), counts.path()), Overlay::new()?);
        let mut command = overlay.supervise(&simulator);
        let input = workload.input.as_ref().map(|input| fs::File::open(input.output())).transpose();
        let input = input.map_err(Error::io("open the program's input"))?;
        command.args(&workload.arguments).stdin(input.map_or(Stdio::null(), Stdio::from));
        if let Runner::Local(Local { library_root: Some(root), .. }) = &workload.runner {
            command.env(LIBRARY_ROOT, root);
        }
        let name = simulator.get_program().to_string_lossy().into_owned();
        let failed = |cause| Error::Simulator { command: name.clone(), cause };

        let spawned = Process::spawn(command, Some(OutputLimit::Last(KEPT_BYTES)), OutputLimit::Last(KEPT_BYTES));
        let mut process = spawned.map_err(|error| failed(SimulatorError::Spawn(error.to_string())))?;
        let Some(status) = process.wait(deadline, &workload.cancel)? else { return Ok(None) };
        let (printed, stderr) = process.end();
        // The supervisor starts the simulator, so a failure to start shows on standard error.
        if let Some(cause) = stderr.strip_prefix(&format!("{name} cannot be started: ")) {
            return Err(failed(SimulatorError::Spawn(cause.into())));
        }
        if !status.success() {
            return Err(failed(SimulatorError::Failed { status, stderr }));
        }
        let cycles = match self {
            Self::Cachegrind { .. } => {
                match cycles_by_process(counts.path()).map_err(Error::io("read cachegrind's counts"))?[..] {
                    [Some(first), Some(second)] => Ok((first - second).abs()),
                    _ => Err(SimulatorError::OtherProcesses),
                }
            }
            Self::Command { .. } => last_number(&String::from_utf8_lossy(&printed)).ok_or(SimulatorError::NoCount),
        };
        cycles.map(Some).map_err(failed)
    }

    fn command(&self, executable: &Path, counts: &Path) -> Command {
        match self {
            Self::Cachegrind { first, last } => {
                let mut command = Command::new("valgrind");
                command.args(["--quiet", "--tool=cachegrind", "--cache-sim=yes", "--vgdb=no"]);
                for (name, Cache { bytes, ways, line }) in [("I1", &INSTRUCTION_CACHE), ("D1", first), ("LL", last)] {
                    command.arg(format!("--{name}={bytes},{ways},{line}"));
                }
                // The path goes through a variable, since valgrind would expand a `%` in it.
                command
                    .arg("--cachegrind-out-file=%q{NESTUNE_COUNTS}/%p")
                    .env("NESTUNE_COUNTS", counts)
                    .arg(executable);
                command
            }
            Self::Command { program, arguments } => {
                let mut command = Command::new(program);
                let word =
                    |word: &String| word.split("{}").map(OsStr::new).collect::<Vec<_>>().join(executable.as_os_str());
                command.args(arguments.iter().map(word));
                command.args(arguments.iter().all(|word| !word.contains("{}")).then_some(executable));
                command
            }
        }
    }
}

/// The cycles of each process, from cachegrind's output files in `folder`.
fn cycles_by_process(folder: &Path) -> io::Result<Vec<Option<f64>>> {
    fs::read_dir(folder)?.map(|file| Ok(weighted_cycles(&String::from_utf8_lossy(&fs::read(file?.path())?)))).collect()
}

fn weighted_cycles(counts: &str) -> Option<f64> {
    let words = |key| Some(counts.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace());
    let totals: Vec<_> = words("events:")?.zip(words("summary:")?).collect();
    let cycles = |(event, each): (&str, f64)| {
        Some(each * totals.iter().find(|(name, _)| *name == event)?.1.parse::<f64>().ok()?)
    };
    CYCLES_PER_EVENT.into_iter().map(cycles).sum()
}

/// The last number in `printed`. Commas and underscores may group its digits.
fn last_number(printed: &str) -> Option<f64> {
    let number = |word: &str| word.replace([',', '_'], "").parse::<f64>().ok().filter(|number| number.is_finite());
    printed.rsplit(|c: char| c.is_whitespace() || ":=".contains(c)).find_map(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn misses_are_weighted_by_their_level() {
        let counts = "cmd: a\nevents: Ir I1mr ILmr Dr D1mr DLmr Dw D1mw DLmw \nfn=f\nsummary: 7 1 1 900 2 0 900 3 2\n";
        assert_eq!(weighted_cycles(counts), Some(367.0));
        assert_eq!(weighted_cycles("events: Ir\nsummary: 7\n"), None);
    }

    #[test]
    fn a_count_is_found_among_words() {
        let found = ["3 runs\ncycles=1,204,000 in all\n", "1.5e3", "nan", ""].map(last_number);
        assert_eq!(found, [Some(1_204_000.0), Some(1500.0), None, None]);
    }
}
