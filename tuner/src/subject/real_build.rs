//! The original or the output as its user builds it, with no probes: how long it takes, and what it does.

use std::time::Duration;

use nestune_harness::{
    self as harness, Executable, ExpectedOutput, Failure, LaunchOptions, LeftOut, OutputCheck, Run, Timing, Workload,
};

use crate::Error;

pub(crate) enum RealBuild {
    Program(Executable, LaunchOptions),
    /// A program that reports its own time, through the runtime, since it links only without its unused code.
    Reporting(Workload),
    /// A file with a generated `main`, and a run with probes that says what data to generate.
    Kernel(Workload, Timing),
}

pub(crate) struct RealRun {
    /// Of the whole process, or of one call of each function of a kernel.
    pub seconds: Vec<f64>,
    /// If it could be observed.
    pub result: Option<Run>,
}

impl RealBuild {
    pub(crate) fn run(&self, limit: Duration) -> Result<Result<RealRun, Failure>, Error> {
        let timed = |seconds| RealRun { seconds, result: None };
        let run = match self {
            Self::Program(executable, launch) => executable.run(launch, limit).and_then(|run| match run {
                None => Err(harness::Error::ProgramTimedOut { limit }),
                Some(run) if run.status.code().is_none() => Err(harness::Error::Program {
                    cause: harness::ProgramError::Ended(run.status),
                    stderr: run.messages,
                }),
                Some(run) => Ok(RealRun { seconds: vec![run.seconds], result: Some(run) }),
            }),
            Self::Reporting(workload) => workload.time(limit).map(|timing| timed(vec![timing.seconds])),
            Self::Kernel(workload, probed) => workload.time_functions(probed, limit).map(timed),
        };
        blame_program(run)
    }
}

/// Separates what a program did wrong from what ends the session.
pub(crate) fn blame_program<T>(outcome: Result<T, harness::Error>) -> Result<Result<T, Failure>, Error> {
    match outcome {
        Ok(value) => Ok(Ok(value)),
        Err(harness::Error::Program { cause, .. }) => Ok(Err(Failure::Crashed(cause.to_string()))),
        Err(harness::Error::Build(log)) => Ok(Err(Failure::Build(log))),
        Err(harness::Error::ProgramTimedOut { .. }) => Ok(Err(Failure::TimedOut)),
        Err(error) => Err(error.into()),
    }
}

/// The status, output and files of the original's runs, and the runs of the output that may differ from them.
pub(crate) struct Outcomes {
    /// Rounding may change what is printed and written, but not the status or which files are written.
    check: OutputCheck,
    expected: Option<ExpectedOutput>,
    suspects: Vec<Run>,
}

impl Outcomes {
    pub(crate) fn new(is_exact: bool) -> Self {
        Self {
            check: if is_exact { OutputCheck::Contents } else { OutputCheck::FileNames },
            expected: None,
            suspects: Vec::new(),
        }
    }

    pub(crate) fn add_original(&mut self, run: Run) {
        self.expected.get_or_insert_with(|| ExpectedOutput::new(&run, LeftOut::Line)).add_original_run(&run);
    }

    pub(crate) fn add_output(&mut self, run: Run) {
        let suspects = std::mem::take(&mut self.suspects).into_iter().chain([run]);
        self.suspects = suspects.filter(|run| self.describe(run).is_some()).collect();
    }

    /// Completes "the output ...".
    pub(crate) fn difference(&self) -> Option<String> {
        self.suspects.iter().find_map(|run| self.describe(run))
    }

    /// Whether another run of the original may yet show that a difference is none.
    pub(crate) fn is_in_doubt(&self) -> bool {
        self.expected.as_ref().is_some_and(|expected| !expected.has_enough_runs()) && self.difference().is_some()
    }

    /// What has varied between runs of the original, and so is not compared in full.
    pub(crate) fn unchecked(&self) -> Vec<String> {
        self.expected
            .iter()
            .filter(|_| self.check != OutputCheck::FileNames)
            .flat_map(ExpectedOutput::unchecked)
            .collect()
    }

    fn describe(&self, run: &Run) -> Option<String> {
        Some(self.expected.as_ref()?.difference(run, self.check)?.to_string())
    }
}
