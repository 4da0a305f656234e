//! Keeps the names of regions as more C comes to be accepted.
//!
//! A saved recipe names a region by its place in its function, as in `f#2`. So the regions that the first edition of
//! the rules finds keep their numbers. Those that need a later edition follow, even where they enclose an earlier one.

use std::cell::Cell;

use super::ModelledRegion;
use super::decline::DeclineReason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edition {
    First,
    /// Adds the C that the manual lists as numbered last, and better models of some older C.
    Second,
    /// Adds regions across calls. They do not replace the regions inside them, but stand beside those.
    Third,
}

/// The edition that one attempt at a model may use.
pub struct Rules {
    edition: Edition,
    was_asked: Cell<bool>,
    can_be_refined: Cell<bool>,
}

impl Rules {
    pub fn of(edition: Edition) -> Self {
        Self { edition, was_asked: Cell::new(false), can_be_refined: Cell::new(false) }
    }

    pub fn edition(&self) -> Edition {
        self.edition
    }

    /// Whether a construct of the second edition may be accepted. Ask only on meeting one.
    pub fn admit_second(&self) -> bool {
        self.was_asked.set(true);
        self.edition >= Edition::Second
    }

    /// Whether to use the second edition's better model of a construct that the first accepts too.
    pub fn refine(&self) -> bool {
        self.can_be_refined.set(true);
        self.admit_second()
    }

    pub fn can_be_refined(&self) -> bool {
        self.can_be_refined.get()
    }

    /// Whether the attempt could have gone otherwise under another edition.
    pub fn mattered(&self) -> bool {
        self.was_asked.get()
    }
}

/// Why the first edition declines a construct of the second. No user sees it, since the second is then tried.
pub fn too_new() -> DeclineReason {
    DeclineReason::new("the code needs a later edition")
}

/// Numbers a function's regions. `latest` are those of the latest edition, and `first` finds those of the first.
pub fn numbered(mut latest: Vec<ModelledRegion>, first: impl FnOnce() -> Vec<ModelledRegion>) -> Vec<ModelledRegion> {
    let is_later = |region: &ModelledRegion| region.edition > Edition::First;
    let mut all = if latest.iter().any(is_later) { first() } else { std::mem::take(&mut latest) };
    latest.retain(|region| is_later(region) || all.iter().all(|known| known.span != region.span));
    all.extend(latest.into_iter().map(|region| ModelledRegion { edition: Edition::Second, ..region }));
    all.iter_mut().zip(1..).for_each(|(region, ordinal)| region.ordinal = ordinal);
    all.sort_by_key(|region| region.span);
    all
}
