//! Shares the time and the evaluations of a file among its regions.

use std::time::{Duration, Instant};

use nestune_harness::ComparisonBudget;

/// With no `--budget`: the shortest budget, the longest, and the longest first run of the original.
const SHORTEST_DEFAULT: f64 = 60.0;
pub(crate) const LONGEST_DEFAULT: Duration = Duration::from_secs(3600);
const LONGEST_FIRST_RUN: Duration = Duration::from_secs(600);
/// With no `--budget`, the search gets the time of so many runs of the original, within these bounds.
const SEARCH_RUNS: f64 = 2.0;
const DEFAULT_SEARCH: (f64, f64) = (45.0, 120.0);

/// However little of the time a region takes, it gets this weight: enough to try its seeds.
const LEAST_WEIGHT: f64 = 0.05;
/// The least fraction of a region's time that goes to its final comparison, and the least that goes to its search.
const COMPARISON_SHARE: f64 = 0.05;
const SEARCH_SHARE: f64 = 0.15;
/// A third pair of runs makes an interval a third as wide. It may take this fraction of a region's time.
const THIRD_PAIR_SHARE: f64 = 0.12;
/// No comparison plans more pairs of runs.
const MOST_PAIRS: f64 = 20.0;
/// In seconds. Beyond its pairs, no comparison has a use for more.
const QUICK_COMPARISON: f64 = 10.0;
/// Sooner than give up on a region, the budget is passed by up to this fraction and this many seconds.
const OVERRUN: (f64, f64) = (0.1, 2.0);

/// Times are in seconds from the start.
#[derive(Clone)]
pub(super) struct Budget {
    started: Instant,
    total: f64,
    /// Whether the user gave none. It then grows sooner than leave a region out.
    is_default: bool,
    /// For work that follows the searches.
    kept: f64,
    /// The part of that which is for the real builds.
    kept_to_last: f64,
    /// Of the regions still to be searched.
    weight: f64,
    waiting: usize,
    /// Of all regions, and of the one whose turn it is.
    whole_weight: f64,
    own_weight: f64,
}

/// A region's allowance.
#[derive(Debug, PartialEq)]
pub(super) struct Allotment {
    pub search: Duration,
    pub comparison: Duration,
}

impl Budget {
    pub(super) fn start(given: Option<Duration>) -> Self {
        let (total, is_default) = (given.map_or(SHORTEST_DEFAULT, |total| total.as_secs_f64()), given.is_none());
        Self {
            started: Instant::now(),
            total,
            is_default,
            kept: 0.0,
            kept_to_last: 0.0,
            weight: 0.0,
            waiting: 0,
            whole_weight: 1.0,
            own_weight: 1.0,
        }
    }

    /// Makes a default budget hold what is kept, this much more work and a search, and gives it.
    pub(super) fn size(&mut self, work: f64, run_seconds: f64) -> Option<Duration> {
        self.is_default.then(|| {
            let search = (SEARCH_RUNS * run_seconds).clamp(DEFAULT_SEARCH.0, DEFAULT_SEARCH.1);
            let tens = ((self.spent() + self.kept + work + search) / 10.0).round();
            self.total = (10.0 * tens).clamp(SHORTEST_DEFAULT, LONGEST_DEFAULT.as_secs_f64());
            seconds(self.total)
        })
    }

    pub(super) fn spent(&self) -> f64 {
        self.started.elapsed().as_secs_f64()
    }

    /// The most that the budget can become.
    fn ceiling(&self) -> f64 {
        if self.is_default { LONGEST_DEFAULT.as_secs_f64() } else { self.total }
    }

    /// How long one run of the original program may take.
    pub(super) fn run_limit(&self) -> Duration {
        if self.is_default { LONGEST_FIRST_RUN } else { seconds((self.total - self.spent()).max(OVERRUN.1)) }
    }

    pub(super) fn keep(&mut self, seconds: f64) {
        self.kept += seconds;
    }

    pub(super) fn keep_for_real_builds(&mut self, seconds: f64) {
        self.keep(seconds);
        self.kept_to_last += seconds;
    }

    /// Two pairs give an interval, if a wide one.
    pub(super) fn least_pairs(&self) -> f64 {
        if self.is_default { 3.0 } else { 2.0 }
    }

    /// For comparing the real builds, of which a pair of runs takes `pair`.
    pub(super) fn real_time(&self, pair: f64) -> f64 {
        let pairs = if pair <= THIRD_PAIR_SHARE * self.total { 3.0 } else { self.least_pairs() };
        (pairs * pair).max((COMPARISON_SHARE * self.total).min(MOST_PAIRS * pair))
    }

    /// Whether this much more work would still leave time for a search.
    pub(super) fn has_room_for(&self, work: f64) -> bool {
        self.affords(work + SEARCH_SHARE * self.ceiling() + OVERRUN.1).is_ok()
    }

    /// For a comparison that starts now, and was given `time`.
    pub(super) fn comparison_budget(&self, time: Duration, precedes_real_builds: bool) -> ComparisonBudget {
        let kept = if precedes_real_builds { self.kept_to_last } else { 0.0 };
        let deadline = self.started + seconds(self.total - kept);
        let grace = seconds(self.total * OVERRUN.0 + OVERRUN.1);
        let left = (deadline + grace / 2).saturating_duration_since(Instant::now());
        // Slow builds can use up the grace, and a gain that is left unproved wastes the whole search.
        let grace = grace.max(deadline.elapsed() + seconds(OVERRUN.1));
        ComparisonBudget { time: if self.is_default { time } else { time.min(left) }, deadline, grace }
    }

    /// `shares` are the regions' fractions of the original's time.
    pub(super) fn divide_among(&mut self, shares: impl ExactSizeIterator<Item = f64>) {
        self.waiting = shares.len();
        self.weight = shares.map(|share| share.max(LEAST_WEIGHT)).sum();
        self.whole_weight = self.weight;
    }

    /// The fraction of what is left that the next region gets. What it does not use goes to those after it.
    pub(super) fn next_fraction(&mut self, share: f64) -> f64 {
        let weight = share.max(LEAST_WEIGHT);
        let fraction = weight / self.weight.max(weight);
        (self.own_weight, self.weight) = (weight, self.weight - weight);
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
        if self.may_last(needed) { Ok(()) } else { Err(2.0 * needed) }
    }

    /// The same, once nothing is kept for later.
    pub(super) fn affords_now(&self, work: f64) -> bool {
        self.may_last(self.spent() + work)
    }

    fn may_last(&self, seconds: f64) -> bool {
        seconds <= self.ceiling() * (1.0 + OVERRUN.0) + OVERRUN.1
    }

    /// The session's length, if an allotment takes it past the budget by more than a tenth.
    pub(super) fn foreseen_overrun(&self, allotment: &Allotment) -> Option<f64> {
        let needed = self.spent() + self.kept + (allotment.search + allotment.comparison).as_secs_f64();
        (needed > self.total * (1.0 + OVERRUN.0)).then_some(needed)
    }

    /// The present region's part of the whole budget, in seconds, however much of that has been spent.
    pub(super) fn own_part(&self) -> f64 {
        self.total * self.own_weight / self.whole_weight
    }

    /// Divides a region's time. Confirming a winner takes `once`, and `pair` for each pair of runs.
    pub(super) fn allot(&self, fraction: f64, once: f64, pair: f64) -> Result<Allotment, f64> {
        let slot = (self.total - self.spent() - self.kept).max(0.0) * fraction;
        let pairs = if pair <= THIRD_PAIR_SHARE * slot { 3.0 } else { self.least_pairs() };
        let comparison = once + (pairs * pair).max((COMPARISON_SHARE * slot).min(QUICK_COMPARISON + MOST_PAIRS * pair));
        let least = match self.is_default {
            true => DEFAULT_SEARCH.0 * 2.0 / 3.0 * self.own_weight / self.whole_weight,
            false => SEARCH_SHARE * self.total * fraction,
        };
        let search = (slot - comparison).max(least).max(OVERRUN.1 / 2.0);
        self.affords(search + once + 2.0 * pair)?;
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

    #[test]
    fn a_comparison_that_starts_late_has_time_to_prove_a_gain() {
        let mut budget = Budget::start(Some(seconds(10.0)));
        budget.keep_for_real_builds(3.0);
        budget.started -= seconds(11.0);
        let before = Instant::now();
        let late = budget.comparison_budget(seconds(1.0), true);
        assert_eq!(late.time, Duration::ZERO);
        assert!(late.deadline + late.grace >= before + seconds(2.0), "{late:?}");
    }

    fn hours(allotment: Allotment) -> [f64; 2] {
        [allotment.search, allotment.comparison].map(|time| (time.as_secs_f64() / HOUR).round())
    }

    #[test]
    fn regions_get_time_in_proportion_to_their_own() {
        let mut budget = Budget::start(Some(seconds(HOUR)));
        let shares = [0.75, 0.2, 0.001];
        budget.divide_among(shares.into_iter());
        assert_eq!(shares.map(|share| (budget.next_fraction(share) * 100.0).round()), [75.0, 80.0, 100.0]);
    }

    #[test]
    fn the_comparison_is_paid_for_first() {
        let mut budget = Budget::start(Some(seconds(120.0 * HOUR)));
        budget.keep(20.0 * HOUR);
        assert_eq!(budget.allot(1.0, 0.0, 0.0).map(hours), Ok([100.0, 0.0]));
        assert_eq!(budget.allot(1.0, 0.0, HOUR).map(hours), Ok([95.0, 5.0]));
        assert_eq!(budget.allot(0.5, 0.0, 15.0 * HOUR).map(hours), Ok([20.0, 30.0]));
        assert_eq!(budget.allot(1.0, 0.0, 10.0 * HOUR).map(hours), Ok([70.0, 30.0]));
        assert!(budget.allot(1.0, 100.0 * HOUR, 0.0).is_err_and(|enough| enough > 120.0 * HOUR));
    }

    #[test]
    fn a_last_region_does_not_take_a_default_budget_far_past_its_end() {
        let mut budget = Budget::start(None);
        budget.divide_among([0.9, 0.1].into_iter());
        budget.keep(58.0);
        let fractions = [0.9, 0.1].map(|share| budget.next_fraction(share));
        assert_eq!(budget.allot(fractions[1], 0.0, 0.0).map(|it| it.search.as_secs_f64().round()), Ok(3.0));
    }

    #[test]
    fn only_a_default_budget_grows_with_the_program() {
        let sized = |given, work, run| Budget::start(given).size(work, run).map(|budget| budget.as_secs());
        assert_eq!([sized(None, 3.0, 0.5), sized(None, 300.0, 40.0)], [Some(60), Some(380)]);
        assert_eq!([sized(None, 1e6, 500.0), sized(Some(seconds(60.0)), 300.0, 40.0)], [Some(3600), None]);
        assert!(Budget::start(None).allot(1.0, 200.0, 50.0).is_ok_and(|it| it.search >= seconds(29.0)));
        assert!(Budget::start(Some(seconds(60.0))).allot(1.0, 200.0, 50.0).is_err());
    }
}
