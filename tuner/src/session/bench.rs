//! The real builder and racer: recipes become C through `transform`, and times through `harness`.

use std::time::Instant;

use nestune_harness::{self as harness, Agreement, Capture, Variant};
use nestune_transform::Step;

use crate::Error;
use crate::analysis::Analysis;
use crate::search::{Builder, Choice, Failure, Raced, Racer, Samples, Terms};
use crate::space::Space;

pub(super) struct TrialBuilder<'a> {
    pub analysis: &'a Analysis,
    pub region: usize,
    pub space: Space,
}

impl TrialBuilder<'_> {
    pub(super) fn steps(&self, choice: &Choice) -> Vec<Step> {
        let points = choice.iter().enumerate().filter_map(|(part, point)| Some((part, point.as_ref()?)));
        points.flat_map(|(part, point)| self.space.steps(part, point)).collect()
    }
}

impl Builder for TrialBuilder<'_> {
    type Variant = Variant;

    fn recipe(&self, choice: &Choice) -> String {
        self.analysis.recipe(&self.analysis.program.regions()[self.region], self.steps(choice)).to_string()
    }

    fn generate(&self, choice: &Choice) -> Result<String, Failure> {
        let Analysis { program, settings, .. } = self.analysis;
        let code = program
            .trial(self.region, &self.steps(choice), *settings)
            .map_err(|error| Failure::Refused(error.to_string()))?;
        if code.len() > self.space.longest_code() {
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
}

impl Racer<Variant> for Track<'_> {
    fn race(&mut self, candidate: &Variant, reference: Option<&Variant>, terms: Terms) -> Result<Raced, Error> {
        let Terms { run_limit, deadline, precise } = terms;
        let terms = harness::Terms { run_limit, deadline, precise, agreement: self.agreement };
        let raced = self.capture.race(candidate, reference, terms)?;
        Ok(raced.map(|harness::Samples { candidate, reference }| Samples { candidate, reference }).map_err(classify))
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
