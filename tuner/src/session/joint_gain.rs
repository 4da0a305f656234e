//! Whether running the passes of a region across calls together pays. If not, the time goes to the regions inside it.

use std::time::Instant;

use crate::report::history::{Attempt, AttemptOutcome};
use crate::space::Space;

/// The fraction of the search's time in which the gain must show.
const TRIAL_SHARE: f64 = 0.4;
/// Over the same passes apart, which their own searches would improve too.
const LEAST_GAIN: f64 = 1.04;

pub(super) struct JointGain {
    /// For each structure, whether it joins the passes.
    joins: Vec<bool>,
    trial_end: Instant,
}

impl JointGain {
    pub(super) fn new(space: &Space, deadline: Instant) -> Self {
        let (now, joins) = (Instant::now(), (0..space.parts()[0].len()).map(|it| space.joins_passes(it)).collect());
        Self { joins, trial_end: now + deadline.saturating_duration_since(now).mul_f64(TRIAL_SHARE) }
    }

    /// The best time of the structures that join the passes, or of the others.
    fn best(&self, attempts: &[Attempt], joins: bool) -> f64 {
        let times = attempts.iter().filter_map(|attempt| match (&attempt.points[..], &attempt.outcome) {
            ([(_, point)], AttemptOutcome::Timed { times, .. }) if self.joins[point.structure] == joins => {
                Some(times[0])
            }
            _ => None,
        });
        times.fold(f64::INFINITY, f64::min)
    }

    pub(super) fn is_shown(&self, attempts: &[Attempt]) -> bool {
        self.best(attempts, true) * LEAST_GAIN < self.best(attempts, false)
    }

    /// Whether it has failed to show in a fair trial: one of every structure, or else as many as the time allowed.
    pub(super) fn is_ruled_out(&self, attempts: &[Attempt]) -> bool {
        let is_tried =
            |structure: usize| attempts.iter().flat_map(|it| &it.points).any(|(_, point)| point.structure == structure);
        let has_had_time = Instant::now() >= self.trial_end && self.best(attempts, false).is_finite();
        !self.is_shown(attempts)
            && (has_had_time || attempts.len() >= 2 * self.joins.len() && (0..self.joins.len()).all(is_tried))
    }
}
