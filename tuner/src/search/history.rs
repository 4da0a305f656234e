//! All that a search tried, in order, which the report draws.

use super::journal::Verdict;
use super::{Failure, Proposal, Winner};
use crate::lattice::{Point, Structure};

pub(crate) struct History {
    pub parts: Vec<Vec<Structure>>,
    pub attempts: Vec<Attempt>,
    pub winner: Option<Winner>,
}

pub(crate) struct Attempt {
    /// The points on trial, each with its part. The other parts stood at their best, or had no steps.
    pub points: Vec<(usize, Point)>,
    pub fate: Fate,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    /// The time of each part, on the search's scale.
    Timed {
        times: Vec<f64>,
        code_bytes: u64,
    },
    Untimed(Setback),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Setback {
    Defect,
    TooSlow,
    Pruned,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    ThisRun,
    Journal,
    /// It has the code of an earlier attempt, and so takes that one's fate.
    Twin,
}

impl Attempt {
    /// `None` if the verdict says nothing about the variant.
    pub(super) fn new(Proposal { choice, on_trial }: &Proposal, verdict: &Verdict, origin: Origin) -> Option<Self> {
        let fate = match verdict {
            Verdict::Timed { times, code_bytes, .. } => Fate::Timed { times: times.clone(), code_bytes: *code_bytes },
            Verdict::Failed(Failure::Defect(_)) => Fate::Untimed(Setback::Defect),
            Verdict::Failed(Failure::TooSlow) => Fate::Untimed(Setback::TooSlow),
            Verdict::Failed(Failure::Pruned(_)) => Fate::Untimed(Setback::Pruned),
            Verdict::Failed(Failure::Refused(_)) => Fate::Untimed(Setback::Refused),
            Verdict::Failed(Failure::CutShort) => return None,
        };
        let points = on_trial.iter().filter_map(|&part| Some((part, choice[part].clone()?))).collect();
        Some(Self { points, fate, origin })
    }

    pub(crate) fn is_evaluation(&self) -> bool {
        self.origin != Origin::Twin && !matches!(self.fate, Fate::Untimed(Setback::Pruned | Setback::Refused))
    }
}

impl History {
    /// What became of each point of one part. Of points that failed together, none is blamed.
    pub(crate) fn of_part(&self, part: usize) -> impl Iterator<Item = (&Point, Result<f64, Setback>)> {
        self.attempts.iter().filter_map(move |Attempt { points, fate, .. }| {
            let (_, point) = points.iter().find(|(own, _)| *own == part)?;
            match fate {
                Fate::Timed { times, .. } => Some((point, Ok(times[part]))),
                Fate::Untimed(setback) => (points.len() == 1).then_some((point, Err(*setback))),
            }
        })
    }

    pub(crate) fn winning_point(&self, part: usize) -> Option<&Point> {
        self.winner.as_ref()?.choice[part].as_ref()
    }
}
