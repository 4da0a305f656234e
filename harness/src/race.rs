//! Decides how often a candidate and a reference are run in turn, without knowing where or how they run.
//!
//! A machine's speed drifts by more than most differences between variants, so only the ratio within a pair counts.
//!
//! Races are warm: the child touches every page first, and written arrays are restored outside the timed part. The
//! first touch of the arrays' pages counts only in the confirmation.

use std::time::Instant;

use crate::comparison::SELF_WARMING_SECONDS;
use crate::error::ErrorOrFailure;
use crate::{Agreement, Speedup};

/// The runtime repeats a shorter region until its sample takes this long.
const SAMPLE_SECONDS: f64 = 1e-3;
/// A part with less than this share of the time is not worth more runs.
const NEGLIGIBLE_SHARE: f64 = 0.03;
/// A candidate that takes this many times as long has lost, whatever the noise.
const LOSING_SLOWDOWN: f64 = 2.0;

/// When a race stops adding pairs.
struct StoppingRule {
    least_pairs: usize,
    most_pairs: usize,
    /// The total seconds of runs after which `least_pairs` are enough.
    seconds: f64,
    /// Half the relative width of an interval that is tight enough.
    precision: f64,
}

const SCREENING: StoppingRule = StoppingRule { least_pairs: 2, most_pairs: 10, seconds: 0.4, precision: 0.03 };
const FINALS: StoppingRule = StoppingRule { least_pairs: 3, most_pairs: 40, seconds: 1.0, precision: 0.01 };
/// The fewest pairs whose interval is trusted. Fewer can agree closely by luck.
const PAIRS_TO_TRUST: usize = 4;

#[derive(Clone, Copy, Debug)]
pub struct RaceOptions {
    /// A run of the candidate is abandoned after this many seconds.
    pub run_limit: f64,
    /// No pair of runs but the first is started after this deadline.
    pub deadline: Instant,
    /// Whether small differences matter, as they do between finalists.
    pub precise: bool,
    pub agreement: Agreement,
}

/// Seconds, by run and then by part. Runs with the same index were taken in turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    pub candidate: Vec<Vec<f64>>,
    /// Empty if there was no reference.
    pub reference: Vec<Vec<f64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Candidate,
    Reference,
}

/// Runs one side once, checking its results if asked, and gives the seconds of each part.
pub(crate) trait Measure: FnMut(Side, bool) -> Result<Vec<f64>, ErrorOrFailure> {}

impl<F: FnMut(Side, bool) -> Result<Vec<f64>, ErrorOrFailure>> Measure for F {}

fn total(run: &[f64]) -> f64 {
    run.iter().sum()
}

impl Samples {
    /// Runs one checked pair. It is discarded as a warm-up unless it is long.
    fn warmed_up(measure: &mut impl Measure, has_reference: bool) -> Result<Self, ErrorOrFailure> {
        let mut samples = Self::default();
        samples.add_pair(measure, has_reference, true)?;
        Ok(if samples.seconds() < SELF_WARMING_SECONDS { Self::default() } else { samples })
    }

    /// Runs the candidate and then the reference. The sides alternate strictly: one that ran twice in a row would find
    /// its data in the caches the second time.
    fn add_pair(
        &mut self,
        measure: &mut impl Measure,
        has_reference: bool,
        is_checked: bool,
    ) -> Result<(), ErrorOrFailure> {
        self.candidate.push(measure(Side::Candidate, is_checked)?);
        if has_reference {
            self.reference.push(measure(Side::Reference, is_checked)?);
        }
        Ok(())
    }

    fn pairs(&self) -> usize {
        self.candidate.len()
    }

    fn seconds(&self) -> f64 {
        self.candidate.iter().chain(&self.reference).map(|run| total(run).max(SAMPLE_SECONDS)).sum()
    }

    /// The speedup in the quantity that `time` takes from a run. With no reference, only the width of the interval
    /// means anything.
    fn speedup(&self, time: impl Fn(&[f64]) -> f64) -> Speedup {
        let reference = |index: usize| self.reference.get(index).map_or(1.0, |run| time(run));
        Speedup::from_pairs(self.candidate.iter().enumerate().map(|(index, run)| (time(run), reference(index))))
    }

    /// Whether every part is negligible, lost or measured precisely. Each part has its own search, so a candidate that
    /// loses in one may still win in another.
    fn is_decided(&self, rule: &StoppingRule) -> bool {
        let first_runs = || self.candidate.first().into_iter().chain(self.reference.first());
        let parts = first_runs().map(Vec::len).max().expect("a race is judged only after its first pair");
        (0..parts).all(|part| {
            let time = |run: &[f64]| run.get(part).copied().unwrap_or(0.0);
            let speedup = self.speedup(time);
            let is_trusted = self.pairs() >= PAIRS_TO_TRUST;
            // One short run can be slow through a single interruption.
            let is_far_slower = speedup.estimate < 1.0 / LOSING_SLOWDOWN
                && (self.pairs() > 1 || self.seconds() >= SELF_WARMING_SECONDS);
            let has_lost = is_far_slower || speedup.high < 1.0 - rule.precision;
            first_runs().all(|run| time(run) < NEGLIGIBLE_SHARE * total(run))
                || has_lost && !self.reference.is_empty()
                || is_trusted && speedup.is_within(rule.precision)
        })
    }

    fn has_reached_limit(&self, rule: &StoppingRule) -> bool {
        self.pairs() >= rule.most_pairs || self.pairs() >= rule.least_pairs && self.seconds() >= rule.seconds
    }
}

/// Checks the candidate, then times it until each part's interval is tight, or it has clearly lost there.
pub(crate) fn race(
    measure: &mut impl Measure,
    has_reference: bool,
    options: RaceOptions,
) -> Result<Samples, ErrorOrFailure> {
    let rule = if options.precise { &FINALS } else { &SCREENING };
    let mut samples = Samples::warmed_up(measure, has_reference)?;
    // While runs are this slow, the search gains more from new candidates than from a second pair.
    let is_slow = |samples: &Samples| !options.precise && samples.seconds() >= 2.0 * rule.seconds;
    while samples.pairs() == 0
        || !(samples.is_decided(rule)
            || samples.has_reached_limit(rule)
            || is_slow(&samples)
            || Instant::now() >= options.deadline)
    {
        samples.add_pair(measure, has_reference, false)?;
    }
    Ok(samples)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    /// A machine whose speed wanders, with noise on each run and an occasional interruption.
    fn machine(seed: u64, candidate: &[f64], reference: &[f64]) -> impl Measure {
        let (mut rng, mut slowdown) = (ChaCha8Rng::seed_from_u64(seed), 1.0f64);
        move |side, _| {
            slowdown = (slowdown * rng.random_range(0.98..1.02)).clamp(1.0, 1.7);
            let noise = rng.random_range(0.95..1.05) * if rng.random_bool(0.03) { 1.5 } else { 1.0 };
            let parts = if side == Side::Candidate { candidate } else { reference };
            Ok(parts.iter().map(|seconds| seconds * slowdown * noise).collect())
        }
    }

    fn far_off() -> Instant {
        Instant::now() + Duration::from_secs(100_000)
    }

    fn pairs_raced(candidate: &[f64], reference: &[f64], precise: bool, deadline: Instant) -> usize {
        let options = RaceOptions { run_limit: 1.0, deadline, precise, agreement: Agreement::Exact };
        let samples = race(&mut machine(1, candidate, reference), true, options).unwrap();
        assert_eq!(samples.candidate.len(), samples.reference.len());
        samples.pairs()
    }

    #[test]
    fn runs_go_to_the_races_that_are_open() {
        assert_eq!(pairs_raced(&[0.2], &[0.02], true, far_off()), 1);
        assert_eq!(pairs_raced(&[0.01], &[0.002], false, far_off()), 2);
        let close = pairs_raced(&[0.002], &[0.002], false, far_off());
        assert!(close >= PAIRS_TO_TRUST && close < pairs_raced(&[0.002], &[0.002], true, far_off()));
        assert_eq!(pairs_raced(&[0.002], &[0.002], true, Instant::now()), 1);
    }

    #[test]
    fn losing_one_part_does_not_end_the_race_for_another() {
        assert!(pairs_raced(&[0.01, 0.002], &[0.002, 0.002], false, far_off()) >= PAIRS_TO_TRUST);
        assert_eq!(pairs_raced(&[0.01, 1e-6], &[0.002, 1e-6], false, far_off()), 2);
    }
}
