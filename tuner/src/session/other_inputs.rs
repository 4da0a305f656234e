//! Tries a winner on small and thin calls, and keeps it from those where it loses, and from sparse ones.
//!
//! The original loops still move in the program, as they would after any edit. On AMD Zen a very short loop takes up to
//! twice as long if it comes to lie across a 64-byte line.

use std::time::{Duration, Instant};

use nestune_harness::{Capture, Failure, Variant};
use nestune_transform::{Fp, Isa, Region, Settings, Step};

use crate::Error;
use crate::analysis::Analysis;
use crate::space::Shapes;

/// What the trial usually takes, and the most that it may. Its two builds are most of that.
pub(super) const USUAL_TIME: Duration = Duration::from_secs(1);
const LONGEST_TIME: Duration = Duration::from_secs(20);
/// Each side's time for a shape is its least in so many runs.
const ROUNDS: usize = 4;
/// A winner loses on a shape if it takes this multiple of the plain loops' time, and `LOSS_SECONDS` more for each call.
const LOSS_RATIO: f64 = 1.08;
const LOSS_SECONDS: f64 = 1e-9;
const RUN_LIMIT: f64 = 5.0;
/// A winner that was found on sparser data than this percentage already keeps the skips.
const SPARSE: f64 = 4.0;

pub(super) struct OtherInputs<'a, 'c> {
    pub analysis: &'a Analysis,
    pub region: usize,
    pub capture: &'c mut Capture,
}

/// How a winner did on the shapes.
enum Trial {
    /// It lost on the shapes with these numbers.
    Timed(Vec<usize>),
    Untimed,
    /// It crashed where the plain loops did not.
    Failed(Failure),
}

impl<'a> OtherInputs<'a, '_> {
    /// `steps` with the clauses that it needs. It is `speedup` times as fast as the original on the captured call.
    pub(super) fn tried(&mut self, mut steps: Vec<Step>, speedup: f64) -> Result<Result<Vec<Step>, Failure>, Error> {
        let captured = self.capture.parameters().to_vec();
        let shapes = Shapes::new(self.region(), &captured);
        let losses = match self.trial(&shapes, &steps)? {
            Trial::Timed(losses) => losses,
            Trial::Untimed => return Ok(Ok(self.untried(steps))),
            Trial::Failed(failure) => return Ok(Err(failure)),
        };
        let least = steps.extract_if(.., |step| matches!(step, Step::Least(_))).last();
        steps.extend(shapes.excluding(&losses, if let Some(Step::Least(least)) = least { least } else { 1 }));
        steps.extend(self.region().density(&captured).and_then(|seen| least_density(seen, speedup)));
        Ok(Ok(steps))
    }

    /// `steps` with clauses that keep it from every thin or sparser call.
    pub(super) fn untried(&self, mut steps: Vec<Step>) -> Vec<Step> {
        let (region, captured) = (self.region(), self.capture.parameters());
        steps.extend(Shapes::new(region, captured).cautious());
        steps.extend(region.density(captured).and_then(|seen| least_density(seen, 1.0)));
        steps
    }

    fn region(&self) -> &'a Region {
        &self.analysis.program.regions()[self.region]
    }

    fn trial(&mut self, shapes: &Shapes, steps: &[Step]) -> Result<Trial, Error> {
        if shapes.all.is_empty() {
            return Ok(Trial::Timed(Vec::new()));
        }
        let deadline = Instant::now() + LONGEST_TIME;
        let Analysis { program, compiler, settings, .. } = self.analysis;
        // The original cannot be called at other sizes. Its own order stands in, with all that the user's flags allow.
        let plain =
            program.shapes_trial(self.region, None, Settings { isa: Isa::Portable, fp: Fp::Fma }, &shapes.all)?;
        let tuned = program.shapes_trial(self.region, Some(steps), *settings, &shapes.all)?;
        let (Ok(plain), Ok(tuned)) = (compiler.variant(&plain, deadline)?, compiler.variant(&tuned, deadline)?) else {
            return Ok(Trial::Untimed);
        };
        let turns: Vec<&Variant> = [&plain, &tuned].repeat(ROUNDS);
        let runs = self.capture.run_each(&turns, None, RUN_LIMIT, || false)?;
        let is_plain_sound = runs.iter().step_by(2).all(Result::is_ok);
        let runs = match runs.into_iter().collect::<Result<Vec<_>, _>>() {
            Ok(runs) => runs,
            Err(failure @ Failure::Crashed(_)) if is_plain_sound => return Ok(Trial::Failed(failure)),
            Err(_) => return Ok(Trial::Untimed),
        };
        let least = |side: usize, shape: usize| {
            runs.iter()
                .skip(side)
                .step_by(2)
                .filter_map(|parts| parts.get(shape).copied())
                .fold(f64::INFINITY, f64::min)
        };
        let loses =
            |&at: &usize| least(1, at) > LOSS_RATIO * least(0, at) + LOSS_SECONDS * f64::from(shapes.all[at].repeats);
        Ok(Trial::Timed((0..shapes.all.len()).filter(loses).collect()))
    }
}

/// The original's time falls with the density and the winner's need not, so they meet at `seen / speedup`.
fn least_density(seen: i64, speedup: f64) -> Option<Step> {
    let seen = seen as f64;
    (seen >= SPARSE).then(|| Step::Dense((seen * (1.2 / speedup).min(0.7)).ceil().max(1.0) as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_faster_winner_is_trusted_with_sparser_data() {
        let least = [(100, 12.0), (100, 1.1), (20, 4.0), (2, 4.0)].map(|(seen, speedup)| least_density(seen, speedup));
        assert_eq!(least, [Some(Step::Dense(10)), Some(Step::Dense(70)), Some(Step::Dense(6)), None]);
    }
}
