//! Shares the time and the evaluations of a file among its regions.

use std::time::{Duration, Instant};

/// However little of the time a region takes, it gets this weight: enough to try its seeds.
const LEAST_WEIGHT: f64 = 0.05;
/// The least fraction of a region's time that goes to its final comparison, and the least that goes to its search.
const COMPARISON_SHARE: f64 = 0.05;
const SEARCH_SHARE: f64 = 0.15;
/// A third pair of runs makes an interval a third as wide. It may take this fraction of a region's time.
const THIRD_PAIR_SHARE: f64 = 0.12;
/// Sooner than give up on a region, the budget is passed by up to this fraction and this many seconds.
const OVERRUN: (f64, f64) = (0.1, 2.0);

/// Times are in seconds from the start.
pub(super) struct Budget {
    started: Instant,
    total: f64,
    /// For work that follows the searches.
    kept: f64,
    /// Of the regions still to be searched.
    weight: f64,
    waiting: usize,
}

/// A region's allowance.
#[derive(Debug, PartialEq)]
pub(super) struct Allotment {
    pub search: Duration,
    pub comparison: Duration,
}

impl Budget {
    pub(super) fn start(total: Duration) -> Self {
        Self { started: Instant::now(), total: total.as_secs_f64(), kept: 0.0, weight: 0.0, waiting: 0 }
    }

    pub(super) fn spent(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    pub(super) fn end(&self) -> Instant {
        self.started + seconds(self.total)
    }

    /// How long one run of the original program may take.
    pub(super) fn run_limit(&self) -> Duration {
        seconds((self.total - self.spent()).max(OVERRUN.1))
    }

    pub(super) fn keep(&mut self, seconds: f64) {
        self.kept += seconds;
    }

    /// `shares` are the regions' fractions of the original's time.
    pub(super) fn divide_among(&mut self, shares: impl ExactSizeIterator<Item = f64>) {
        self.waiting = shares.len();
        self.weight = shares.map(|share| share.max(LEAST_WEIGHT)).sum();
    }

    /// The fraction of what is left that the next region gets. What it does not use goes to those after it.
    pub(super) fn next_fraction(&mut self, share: f64) -> f64 {
        let weight = share.max(LEAST_WEIGHT);
        let fraction = weight / self.weight.max(weight);
        self.weight -= weight;
        self.waiting = self.waiting.saturating_sub(1);
        fraction
    }

    /// That region's part of the evaluations that are left. If there are enough, each after it gets one too.
    pub(super) fn evaluations(&self, fraction: f64, left: usize) -> usize {
        ((left as f64 * fraction).round() as usize).min(left.saturating_sub(self.waiting)).max(1).min(left)
    }

    /// Whether this much more work can be done. The error is a budget that would do.
    pub(super) fn affords(&self, work: f64) -> Result<(), f64> {
        let needed = self.spent() + self.kept + work;
        if needed <= self.total * (1.0 + OVERRUN.0) + OVERRUN.1 { Ok(()) } else { Err(2.0 * needed) }
    }

    /// The session's length, if an allotment takes it past the budget by more than a tenth.
    pub(super) fn foreseen_overrun(&self, allotment: &Allotment) -> Option<f64> {
        let needed = self.spent() + self.kept + (allotment.search + allotment.comparison).as_secs_f64();
        (needed > self.total * (1.0 + OVERRUN.0)).then_some(needed)
    }

    /// Divides a region's time, of which confirming a winner takes at least `confirmation`, and one more pair `pair`.
    pub(super) fn allot(&self, fraction: f64, confirmation: f64, pair: f64) -> Result<Allotment, f64> {
        let slot = (self.total - self.spent() - self.kept).max(0.0) * fraction;
        let third_pair = if pair <= THIRD_PAIR_SHARE * slot { pair } else { 0.0 };
        let comparison = (confirmation + third_pair).max(COMPARISON_SHARE * slot);
        let search = (slot - comparison).max(SEARCH_SHARE * self.total * fraction).max(OVERRUN.1 / 2.0);
        self.affords(search + confirmation)?;
        Ok(Allotment { search: seconds(search), comparison: seconds(comparison) })
    }
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: f64 = 3600.0;

    fn hours(allotment: Allotment) -> [f64; 2] {
        [allotment.search, allotment.comparison].map(|time| (time.as_secs_f64() / HOUR).round())
    }

    #[test]
    fn regions_get_time_in_proportion_to_their_own() {
        let mut budget = Budget::start(seconds(HOUR));
        let shares = [0.75, 0.2, 0.001];
        budget.divide_among(shares.into_iter());
        assert_eq!(shares.map(|share| (budget.next_fraction(share) * 100.0).round()), [75.0, 80.0, 100.0]);
    }

    #[test]
    fn the_comparison_is_paid_for_first() {
        let mut budget = Budget::start(seconds(120.0 * HOUR));
        budget.keep(20.0 * HOUR);
        assert_eq!(budget.allot(1.0, 0.0, 0.0).map(hours), Ok([95.0, 5.0]));
        assert_eq!(budget.allot(0.5, 30.0 * HOUR, 15.0 * HOUR).map(hours), Ok([20.0, 30.0]));
        assert_eq!(budget.allot(1.0, 20.0 * HOUR, 10.0 * HOUR).map(hours), Ok([70.0, 30.0]));
        assert!(budget.allot(1.0, 100.0 * HOUR, 0.0).is_err_and(|enough| enough > 120.0 * HOUR));
    }
}
