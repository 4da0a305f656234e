//! Tries a winner on small and thin calls, and keeps it from those where it loses, and from sparse ones.
//!
//! The original loops still move in the program, as they would after any edit. On AMD Zen a very short loop takes up to
//! twice as long if it comes to lie across a 64-byte line.

use std::time::{Duration, Instant};

use nestune_harness::{Capture, Variant};
use nestune_transform::{Fp, Isa, Region, Settings, Step};

use crate::Error;
use crate::analysis::Analysis;
use crate::space::Shapes;

/// What the trial usually takes, and the most that it may. Its two builds are most of that.
pub(super) const USUAL_TIME: Duration = Duration::from_secs(1);
const LONGEST_TIME: Duration = Duration::from_secs(20);
/// Each side's time for a shape is its least in so many runs.
const ROUNDS: usize = 4;
/// A winner loses on a shape if it takes this multiple of the plain loops' time, and these seconds more for each call.
const LOSS: (f64, f64) = (1.08, 1e-9);
const RUN_LIMIT: f64 = 5.0;
/// A winner that was found on sparser data than this percentage already keeps the skips.
const SPARSE: f64 = 4.0;

pub(super) struct OtherInputs<'a, 'c> {
    pub analysis: &'a Analysis,
    pub region: usize,
    pub capture: &'c mut Capture,
}

impl<'a> OtherInputs<'a, '_> {
    /// `steps` with the clauses that it needs. It is `speedup` times as fast as the original on the captured call.
    pub(super) fn tried(&mut self, mut steps: Vec<Step>, speedup: f64) -> Result<Vec<Step>, Error> {
        let captured = self.capture.parameters().to_vec();
        let shapes = Shapes::new(self.region(), &captured);
        let Some(losses) = self.losses(&shapes, &steps)? else { return Ok(self.untried(steps)) };
        let least = steps.extract_if(.., |step| matches!(step, Step::Least(_))).last();
        steps.extend(shapes.excluding(&losses, if let Some(Step::Least(least)) = least { least } else { 1 }));
        steps.extend(self.region().density(&captured).and_then(|seen| least_density(seen, speedup)));
        Ok(steps)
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

    /// The numbers of the shapes. `None` if they could not be timed.
    fn losses(&mut self, shapes: &Shapes, steps: &[Step]) -> Result<Option<Vec<usize>>, Error> {
        if shapes.all.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let deadline = Instant::now() + LONGEST_TIME;
        let Analysis { program, compiler, settings, .. } = self.analysis;
        // The original cannot be called at other sizes. Its own order stands in, with all that the user's flags allow.
        let plain =
            program.shapes_trial(self.region, None, Settings { isa: Isa::Portable, fp: Fp::Fma }, &shapes.all)?;
        let tuned = program.shapes_trial(self.region, Some(steps), *settings, &shapes.all)?;
        let (Ok(plain), Ok(tuned)) = (compiler.variant(&plain, deadline)?, compiler.variant(&tuned, deadline)?) else {
            return Ok(None);
        };
        let turns: Vec<&Variant> = [&plain, &tuned].repeat(ROUNDS);
        let Ok(runs) =
            self.capture.run_each(&turns, None, RUN_LIMIT, || false)?.into_iter().collect::<Result<Vec<_>, _>>()
        else {
            return Ok(None);
        };
        let least = |side: usize, shape: usize| {
            runs.iter()
                .skip(side)
                .step_by(2)
                .filter_map(|parts| parts.get(shape).copied())
                .fold(f64::INFINITY, f64::min)
        };
        let loses = |&at: &usize| least(1, at) > LOSS.0 * least(0, at) + LOSS.1 * f64::from(shapes.all[at].repeats);
        Ok(Some((0..shapes.all.len()).filter(loses).collect()))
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
