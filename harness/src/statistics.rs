//! The ratio of two times, estimated from pairs of runs.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::{Data, Median, Statistics};

/// The chance that an ordinary interval misses the true speedup.
const DEFAULT_ALPHA: f64 = 0.05;
/// One in this many pairs is trimmed from each end, since an interruption can ruin either run of a pair.
const TRIMMED_ONE_IN: usize = 5;
/// The fewest pairs to trim for a claim. The trimmed interval of fewer misses the true speedup more often than it says.
const FEWEST_TO_TRIM: usize = 8;
/// The floor of a time, since a run can be too short for the clock.
const SHORTEST_SECONDS: f64 = 1e-9;

/// The reference's time over the candidate's, with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Speedup {
    pub estimate: f64,
    pub low: f64,
    pub high: f64,
    pub pairs: usize,
    /// The fraction by which a pair's ratio typically misses the estimate: their mean distance from it.
    pub scatter: f64,
    /// The median time of the reference's runs.
    pub reference_seconds: f64,
}

/// The estimate, its low bound and its high bound.
impl From<Speedup> for [f64; 3] {
    fn from(Speedup { estimate, low, high, .. }: Speedup) -> Self {
        [estimate, low, high]
    }
}

impl Speedup {
    /// Estimates a speedup from pairs of the candidate's and the reference's seconds: the trimmed mean of the
    /// logarithms of their ratios, with Tukey and McLaughlin's interval. One pair gives an unbounded interval.
    pub(crate) fn from_pairs(pairs: impl IntoIterator<Item = (f64, f64)>) -> Self {
        Self::estimated(pairs, DEFAULT_ALPHA, 0)
    }

    /// Estimates a speedup for a claim, whose interval must not miss the true value more often than `alpha`.
    pub(crate) fn with_alpha(pairs: impl IntoIterator<Item = (f64, f64)>, alpha: f64) -> Self {
        Self::estimated(pairs, alpha, FEWEST_TO_TRIM)
    }

    fn estimated(pairs: impl IntoIterator<Item = (f64, f64)>, alpha: f64, fewest_to_trim: usize) -> Self {
        let log = |seconds: f64| seconds.max(SHORTEST_SECONDS).ln();
        let (mut ratios, references): (Vec<_>, Vec<_>) =
            pairs.into_iter().map(|(candidate, reference)| (log(reference) - log(candidate), reference)).unzip();
        ratios.sort_by(f64::total_cmp);
        let count = ratios.len();
        let trimmed = if count < fewest_to_trim { 0 } else { count / TRIMMED_ONE_IN };
        let kept = &ratios[trimmed..count - trimmed];
        let half_width = match (kept, StudentsT::new(0.0, 1.0, kept.len() as f64 - 1.0)) {
            ([least, .., greatest], Ok(student)) => {
                let winsorised = ratios.iter().map(|ratio| ratio.max(*least).min(*greatest));
                let error = winsorised.std_dev() * (count as f64).sqrt() / kept.len() as f64;
                student.inverse_cdf(1.0 - alpha / 2.0) * error
            }
            _ => f64::INFINITY,
        };
        let centre = kept.mean();
        Self {
            estimate: centre.exp(),
            low: (centre - half_width).exp(),
            high: (centre + half_width).exp(),
            pairs: count,
            scatter: ratios.iter().map(|ratio| (ratio - centre).abs()).mean().exp_m1(),
            reference_seconds: Data::new(references).median(),
        }
    }

    /// Widens the interval to allow for an independent error of this fraction.
    pub(crate) fn widened(self, fraction: f64) -> Self {
        let factor = (self.high / self.estimate).ln().hypot(fraction.ln_1p()).exp();
        Self { low: self.estimate / factor, high: self.estimate * factor, ..self }
    }

    /// Whether the interval reaches no further than this fraction from the estimate.
    pub(crate) fn is_within(&self, fraction: f64) -> bool {
        self.high <= self.estimate * (1.0 + fraction)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_pairs_give_students_interval() {
        let speedup = Speedup::from_pairs([0.9f64, 1.0, 1.1].map(|log| (2.0, 2.0 * log.exp())));
        let half_width = 4.302_653 * 0.1 / 3f64.sqrt();
        assert!((speedup.estimate.ln() - 1.0).abs() < 1e-9);
        assert!((speedup.low.ln() - (1.0 - half_width)).abs() < 1e-4);
        assert!((speedup.high.ln() - (1.0 + half_width)).abs() < 1e-4);
    }

    #[test]
    fn one_pair_proves_nothing_and_one_outlier_spoils_nothing() {
        let single = Speedup::from_pairs([(1.0, 9.0)]);
        assert_eq!((single.low, single.high), (0.0, f64::INFINITY));
        let disturbed = Speedup::from_pairs([2.0, 2.01, 1.99, 2.0, 50.0].map(|reference| (1.0, reference)));
        assert!(disturbed.is_within(0.03) && (disturbed.reference_seconds - 2.0).abs() < 1e-9);
    }
}
