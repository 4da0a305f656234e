//! What a search is told, and what it tells.

use std::time::Instant;

use super::{Choice, Front};
use crate::CodeSize;
use crate::fingerprint::Fingerprint;
use crate::report::history::{Attempt, History};
use crate::report::{Defect, Stop};
use crate::search::lattice::Structure;
use crate::search::strategy::Method;

/// What to search, and within which limits.
pub(crate) struct SearchRequest<'a> {
    pub parts: &'a [Vec<Structure>],
    /// Of the region and its workload. Journal entries about anything else are not used.
    pub subject: Fingerprint,
    pub original_seconds: f64,
    pub method: Method,
    /// Of one variant.
    pub code_size: CodeSize,
    pub seed: u64,
    pub deadline: Instant,
    pub evaluations: Option<usize>,
    /// How many variants may be pending on the second thread. With none, the search is repeatable.
    pub ahead: usize,
}

pub(crate) trait Observer {
    /// `best` is one run of the best variant so far, in seconds.
    fn progress(&mut self, evaluations: usize, best: Option<f64>);
    fn defect(&mut self, defect: Defect);
    fn warning(&mut self, warning: String);
    fn is_interrupted(&self) -> bool;
    /// Whether what has been tried shows that more would be of no use.
    fn gives_up(&self, _attempts: &[Attempt]) -> bool {
        false
    }
}

pub(crate) struct Searched {
    /// It has steps, and was checked against the original in this run.
    pub winner: Option<Winner>,
    pub history: History,
    pub counts: Counts,
    pub front: Front,
    pub stop: Stop,
}

/// Of variants.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub evaluations: usize,
    pub reused: usize,
    /// Those that were compiled and not run.
    pub pruned: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, more: Self) {
        self.evaluations += more.evaluations;
        self.reused += more.reused;
        self.pruned += more.pruned;
    }
}

#[derive(Clone)]
pub(crate) struct Winner {
    pub choice: Choice,
    /// On the search's scale.
    pub time: f64,
    /// One run, roughly.
    pub seconds: f64,
    pub code_bytes: u64,
}
