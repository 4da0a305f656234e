//! The real builder and racer: recipes become C through `transform`, and times through `harness`.

use std::cell::Cell;
use std::time::Instant;

use nestune_harness::{self as harness, Agreement, Capture, Variant};
use nestune_transform::{Step, Truncation};

use crate::Error;
use crate::analysis::Analysis;
use crate::fingerprint::Fingerprint;
use crate::search::{Builder, Choice, Compiled, Failure, Raced, Racer, Samples, Terms};

pub(crate) struct TrialBuilder<'a> {
    pub analysis: &'a Analysis,
    pub region: usize,
    pub steps: &'a (dyn Fn(&Choice) -> Vec<Step> + Sync),
    /// If only a part of the call is run.
    pub truncation: Option<&'a Truncation>,
    /// In bytes.
    pub longest_code: usize,
}

pub(crate) struct Trial {
    pub variant: Variant,
    pub steps: Vec<Step>,
    /// Once it has been simulated.
    pub cycles: Cell<Option<f64>>,
}

impl Builder for TrialBuilder<'_> {
    type Variant = Trial;

    fn recipe(&self, choice: &Choice) -> String {
        self.analysis.recipe(&self.analysis.program.regions()[self.region], (self.steps)(choice)).to_string()
    }

    fn generate(&self, choice: &Choice) -> Result<String, Failure> {
        let Analysis { program, settings, .. } = self.analysis;
        let code = program
            .trial_with(self.region, &(self.steps)(choice), *settings, self.truncation)
            .map_err(|error| Failure::Refused(error.to_string()))?;
        if code.len() > self.longest_code {
            return Err(Failure::Refused("its code would take too long to compile".into()));
        }
        Ok(code)
    }

    fn compile(
        &self,
        choice: &Choice,
        code: &str,
        deadline: Instant,
    ) -> Result<Result<Compiled<Trial>, Failure>, Error> {
        Ok(match self.analysis.compiler.variant(code, deadline)? {
            Ok(variant) => Ok(Compiled {
                machine_code: Fingerprint::of([&variant.assembly]),
                code_bytes: variant.code_bytes,
                longest_loop: variant.longest_loop(),
                variant: Trial { variant, steps: (self.steps)(choice), cycles: Cell::default() },
            }),
            Err(harness::Failure::TimedOut) => Err(Failure::CutShort),
            Err(failure) => Err(classify(failure)),
        })
    }
}

pub(crate) struct CallRunner<'a> {
    pub capture: &'a mut Capture,
    pub agreement: Agreement,
    /// Whether the laps of a run count as one.
    pub is_whole: bool,
    /// If there is one, a result that misses the tolerance sets it, and is not called a defect.
    pub strayed: Option<&'a Cell<bool>>,
}

impl Racer<Trial> for CallRunner<'_> {
    fn race(&mut self, candidate: &Trial, reference: Option<&Trial>, terms: Terms) -> Result<Raced, Error> {
        let Terms { run_limit, deadline, precise } = terms;
        let terms = harness::RaceOptions { run_limit, deadline, precise, agreement: self.agreement };
        let raced = self.capture.race(&candidate.variant, reference.map(|trial| &trial.variant), terms)?;
        let laps = |runs: Vec<Vec<f64>>| {
            if self.is_whole { runs.iter().map(|run| vec![run.iter().sum()]).collect() } else { runs }
        };
        Ok(match (raced, self.strayed) {
            (Ok(samples), _) => Ok(Samples { candidate: laps(samples.candidate), reference: laps(samples.reference) }),
            (Err(harness::Failure::Wrong(_)), Some(strayed)) => {
                strayed.set(true);
                Err(Failure::CutShort)
            }
            (Err(failure), _) => Err(classify(failure)),
        })
    }
}

pub(crate) fn classify(failure: harness::Failure) -> Failure {
    use harness::Failure::{Build, Crashed, GuardDeclined, NoMemory, TimedOut, Wrong};
    match failure {
        Build(_) | Crashed(_) | Wrong(_) => Failure::Defect(failure.to_string()),
        TimedOut => Failure::TooSlow,
        NoMemory | GuardDeclined => Failure::Refused(failure.to_string()),
    }
}
