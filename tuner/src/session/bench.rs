//! The real builder and racer: recipes become C through `transform`, and times through `harness`.

use std::cell::Cell;
use std::time::Instant;

use nestune_harness::{self as harness, Agreement, Capture, Variant};
use nestune_transform::Step;

use crate::Error;
use crate::analysis::Analysis;
use crate::search::{Builder, Choice, Failure, Raced, Racer, Samples, Terms};

pub(super) struct TrialBuilder<'a> {
    pub analysis: &'a Analysis,
    pub region: usize,
    pub steps: &'a (dyn Fn(&Choice) -> Vec<Step> + Sync),
    /// A parameter that gets another value.
    pub changed: Option<(usize, i64)>,
    /// In bytes.
    pub longest_code: usize,
}

impl Builder for TrialBuilder<'_> {
    type Variant = Variant;

    fn recipe(&self, choice: &Choice) -> String {
        self.analysis.recipe(&self.analysis.program.regions()[self.region], (self.steps)(choice)).to_string()
    }

    fn generate(&self, choice: &Choice) -> Result<String, Failure> {
        let Analysis { program, settings, .. } = self.analysis;
        let code = program
            .trial_with(self.region, &(self.steps)(choice), *settings, self.changed)
            .map_err(|error| Failure::Refused(error.to_string()))?;
        if code.len() > self.longest_code {
            return Err(Failure::Refused("its code would take too long to compile".into()));
        }
        Ok(code)
    }

    fn compile(&self, code: &str, deadline: Instant) -> Result<Result<Variant, Failure>, Error> {
        Ok(self.analysis.compiler.variant(code, deadline)?.map_err(|failure| match failure {
            harness::Failure::TimedOut => Failure::CutShort,
            failure => classify(failure),
        }))
    }
}

pub(super) struct Track<'a> {
    pub capture: &'a mut Capture,
    pub agreement: Agreement,
    /// Whether the laps of a run count as one.
    pub is_whole: bool,
    /// If there is one, a result that misses the tolerance sets it, and is not called a defect.
    pub strayed: Option<&'a Cell<bool>>,
}

impl Racer<Variant> for Track<'_> {
    fn race(&mut self, candidate: &Variant, reference: Option<&Variant>, terms: Terms) -> Result<Raced, Error> {
        let Terms { run_limit, deadline, precise } = terms;
        let terms = harness::Terms { run_limit, deadline, precise, agreement: self.agreement };
        let raced = self.capture.race(candidate, reference, terms)?;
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

pub(super) fn classify(failure: harness::Failure) -> Failure {
    use harness::Failure::{Build, Crashed, GuardDeclined, NoMemory, TimedOut, Wrong};
    match failure {
        Build(_) | Crashed(_) | Wrong(_) => Failure::Defect(failure.to_string()),
        TimedOut => Failure::TooSlow,
        NoMemory | GuardDeclined => Failure::Refused(failure.to_string()),
    }
}
