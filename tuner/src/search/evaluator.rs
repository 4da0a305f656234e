//! What the search needs from the world: variants built, and variants raced. Tests simulate both.

use std::time::Instant;

use nestune_harness::InnerLoop;
use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, Median};

use super::Choice;
use crate::Error;
use crate::fingerprint::Fingerprint;

/// Makes variants, on two threads at once.
pub(crate) trait Builder: Sync {
    type Variant: Send;

    fn recipe(&self, choice: &Choice) -> String;

    /// The variant's C.
    fn generate(&self, choice: &Choice) -> Result<String, Failure>;

    /// The outer error means that nothing more can be built.
    fn compile(
        &self,
        choice: &Choice,
        code: &str,
        deadline: Instant,
    ) -> Result<Result<Compiled<Self::Variant>, Failure>, Error>;

    fn build(&self, choice: &Choice, deadline: Instant) -> Result<Result<Compiled<Self::Variant>, Failure>, Error> {
        match self.generate(choice) {
            Ok(code) => self.compile(choice, &code, deadline),
            Err(failure) => Ok(Err(failure)),
        }
    }
}

/// A variant, and what can be known of it without a run.
pub(crate) struct Compiled<Variant> {
    pub variant: Variant,
    pub machine_code: Fingerprint,
    pub code_bytes: u64,
    pub longest_loop: InnerLoop,
}

/// Checks and times variants.
pub(crate) trait Racer<Variant> {
    /// Checks `candidate` against the original, then times it in turn with `reference`.
    /// The outer error means that no more races can be run.
    fn race(&mut self, candidate: &Variant, reference: Option<&Variant>, terms: Terms) -> Result<Raced, Error>;
}

pub(crate) type Raced = Result<Samples, Failure>;

#[derive(Clone, Copy)]
pub(crate) struct Terms {
    /// A run of the candidate is abandoned after this many seconds.
    pub run_limit: f64,
    /// No further pair of runs is started after this.
    pub deadline: Instant,
    /// Whether small differences matter, as they do between finalists.
    pub precise: bool,
}

/// Why a variant has no time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Failure {
    Refused(String),
    /// Its machine code rules it out.
    Pruned(Flaw),
    /// It was so much slower than the best that it was not left to finish.
    TooSlow,
    /// It did not build, crashed or was wrong. The text completes "a variant ...".
    Defect(String),
    /// The budget or Ctrl-C cut it short, which says nothing about the variant.
    CutShort,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Flaw {
    OverSizeLimit,
    Spills,
    LongLoop,
}

/// Seconds, by run and then by part. Runs with the same index were taken in turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Samples {
    pub candidate: Vec<Vec<f64>>,
    /// Empty if there was no reference.
    pub reference: Vec<Vec<f64>>,
}

impl Samples {
    /// The candidate's time in each part. Given the reference's times, it is on their scale: the machine's speed
    /// drifts, so only the ratio within a pair means anything.
    pub(super) fn times(&self, parts: usize, reference: Option<&[f64]>) -> Vec<f64> {
        // A lap can be too short for the clock.
        let lap = |run: &[f64], part: usize| run.get(part).map_or(1e-9, |seconds| seconds.max(1e-9));
        let time = |part: usize| match reference.and_then(|times| times.get(part)) {
            Some(scale) if !self.reference.is_empty() => {
                let pairs = self.candidate.iter().zip(&self.reference);
                scale * median(pairs.map(|(candidate, reference)| lap(candidate, part) / lap(reference, part)))
            }
            _ => median(self.candidate.iter().map(|run| lap(run, part))),
        };
        (0..parts).map(time).collect()
    }

    /// One run of the candidate, by the clock.
    pub(super) fn seconds(&self) -> f64 {
        median(self.candidate.iter().map(|run| run.iter().sum()))
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    Data::new(values.collect::<Vec<_>>()).median()
}
