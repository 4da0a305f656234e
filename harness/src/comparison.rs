//! The paired comparison from which a speedup is claimed: a group-sequential test with three looks.
//!
//! Adding pairs until an interval shows a gain finds gains that are not there. So the numbers of pairs at which the
//! data is looked at are fixed before any ratio is known, and the looks share one 5% chance of error. By Bonferroni's
//! inequality their intervals then hold together, and it does not matter after which look, or why, the comparison
//! stops.

use std::time::{Duration, Instant};

use crate::Speedup;

/// For each look, the chance that its interval misses the true speedup.
const ALPHA_BY_LOOK: [f64; 3] = [0.03, 0.01, 0.01];
/// The range of pairs before the first look: the fewest that have a variance, and the most that are worth their time.
const FIRST_LOOK_PAIRS: (usize, usize) = (2, 20);
/// However small the budget, the first look gets up to this many pairs, as far as they fit in this many seconds.
const CHEAP_PAIRS: (usize, f64) = (5, 0.5);
/// A first pair that takes this long has warmed itself up, and costs too much to discard.
pub(crate) const SELF_WARMING_SECONDS: f64 = 0.1;
/// Two processes of one program differ by up to this fraction, through where their pages lie. Repeating runs does not
/// reveal the effect.
const PLACEMENT_EFFECT: f64 = 0.03;
/// An interval that reaches further than this fraction from its estimate is worth another look.
const WIDE_INTERVAL: f64 = 0.25;

/// The time that a paired comparison may take.
#[derive(Clone, Copy, Debug)]
pub struct ComparisonBudget {
    /// The time for the pairs before the first look.
    pub time: Duration,
    /// No later look is begun that would end after this deadline.
    pub deadline: Instant,
    /// A look that may prove a gain can end this long after the deadline.
    pub grace: Duration,
}

impl ComparisonBudget {
    /// A budget for the fewest pairs and no second look.
    pub fn minimal() -> Self {
        Self { time: Duration::ZERO, deadline: Instant::now(), grace: Duration::ZERO }
    }
}

/// The seconds of the candidate and of the reference in one pair of runs, for each quantity that is timed.
type PairTimes = Vec<(f64, f64)>;

/// Gives a speedup for each quantity that `run_pair` times. There is a further look only if `is_in_doubt` holds, or a
/// gain's interval is too wide.
pub fn compare_in_pairs<E>(
    budget: ComparisonBudget,
    mut run_pair: impl FnMut() -> Result<PairTimes, E>,
    is_in_doubt: impl Fn(&[Speedup]) -> bool,
) -> Result<Vec<Speedup>, E> {
    let started = Instant::now();
    let first = run_pair()?;
    let cost = started.elapsed().as_secs_f64();
    let is_warm = first.iter().map(|(candidate, reference)| candidate + reference).sum::<f64>() >= SELF_WARMING_SECONDS;
    let affordable = (budget.time.as_secs_f64() / cost).round() as usize;
    let planned = affordable
        .max(CHEAP_PAIRS.0.min((CHEAP_PAIRS.1 / cost) as usize))
        .clamp(FIRST_LOOK_PAIRS.0, FIRST_LOOK_PAIRS.1);
    let should_continue = |speedups: &[Speedup], more: usize| {
        let ends_by = |end: Instant| more as f64 * cost < end.saturating_duration_since(Instant::now()).as_secs_f64();
        is_in_doubt(speedups) && ends_by(budget.deadline + budget.grace)
            || speedups.iter().any(|it| it.low > 1.0 && !it.is_within(WIDE_INTERVAL)) && ends_by(budget.deadline)
    };
    sequential_test(Vec::from_iter(is_warm.then_some(first)), planned, run_pair, should_continue)
}

/// Runs pairs up to each look in turn. `should_continue` is given the speedups so far, and how many more pairs the next
/// look needs.
fn sequential_test<E>(
    mut pairs: Vec<PairTimes>,
    planned: usize,
    mut run_pair: impl FnMut() -> Result<PairTimes, E>,
    should_continue: impl Fn(&[Speedup], usize) -> bool,
) -> Result<Vec<Speedup>, E> {
    let mut speedups = Vec::new();
    for (look, alpha) in [planned, planned + planned.div_ceil(2), 4 * planned].into_iter().zip(ALPHA_BY_LOOK) {
        if !speedups.is_empty() && !should_continue(&speedups, look - pairs.len()) {
            break;
        }
        while pairs.len() < look {
            pairs.push(run_pair()?);
        }
        let timed = pairs.iter().map(Vec::len).min().expect("every look has at least one pair");
        let speedup = |at: usize| Speedup::with_alpha(pairs.iter().map(|pair| pair[at]), alpha);
        speedups = (0..timed).map(|at| speedup(at).widened(PLACEMENT_EFFECT)).collect();
    }
    Ok(speedups)
}

impl Speedup {
    /// Whether the estimate suggests a gain that more pairs could prove.
    pub fn is_unproved(&self) -> bool {
        self.low <= 1.0 && self.estimate > 1.0 + PLACEMENT_EFFECT
    }
}

#[cfg(test)]
mod tests {
    use rand::distr::Distribution;
    use rand::{Rng, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    const TRIALS: u64 = 2000;

    /// The outcome on a machine whose runs have log-normal noise and an occasional interruption.
    fn simulated(seed: u64, truth: f64, noise: f64, planned: usize, should_continue: fn(&Speedup) -> bool) -> Speedup {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut run = || {
            let normal = Normal::standard().inverse_cdf(rand::distr::Open01.sample(&mut rng));
            (noise * normal).exp() * if rng.random_bool(0.03) { 1.5 } else { 1.0 }
        };
        let pair = || Ok::<_, ()>(vec![(run(), truth * run())]);
        sequential_test(Vec::new(), planned, pair, |speedups, _| should_continue(&speedups[0])).unwrap()[0]
    }

    #[test]
    fn equals_seldom_win_even_if_pairs_are_added_until_they_do() {
        for (noise, planned) in [(0.1, 3), (0.2, 2), (0.2, 3), (0.2, 5), (0.2, 8), (0.1, 10), (0.2, 20)] {
            let wins = (0..TRIALS).filter(|&seed| simulated(seed, 1.0, noise, planned, |it| it.low <= 1.0).low > 1.0);
            let rate = wins.count() as f64 / TRIALS as f64;
            assert!(rate <= 0.025, "{rate} false gains at noise {noise} from {planned} pairs");
        }
    }

    #[test]
    fn a_real_gain_is_found_and_lies_in_its_interval() {
        for (truth, noise, planned) in [(2.0, 0.2, 3), (1.5, 0.1, 3), (1.2, 0.1, 10)] {
            let outcomes: Vec<_> =
                (0..500).map(|seed| simulated(seed, truth, noise, planned, Speedup::is_unproved)).collect();
            let covered = outcomes.iter().filter(|it| it.low <= truth && truth <= it.high).count();
            let found = outcomes.iter().filter(|it| it.low > 1.0).count();
            assert!(covered >= 475 && found >= 475, "{truth}x: {covered} covered, {found} found");
        }
    }

    #[test]
    fn a_gain_that_placement_could_explain_is_not_proved() {
        let speedup = simulated(1, 1.02, 0.001, 20, |_| true);
        assert!(speedup.low < 1.0 && 1.0 < speedup.estimate && speedup.pairs == 80, "{speedup:?}");
    }

    #[test]
    fn only_a_short_first_pair_is_a_warm_up() {
        for (seconds, discarded) in [(0.001, 1), (1.0, 0)] {
            let mut runs = 0;
            let pair = || {
                runs += 1;
                Ok::<_, ()>(vec![(seconds, 2.0 * seconds)])
            };
            let pairs = compare_in_pairs(ComparisonBudget::minimal(), pair, |_| false).unwrap()[0].pairs;
            assert_eq!(runs, pairs + discarded);
        }
    }
}
