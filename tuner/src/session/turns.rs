//! The order in which hot regions are searched. One across calls comes before those that it takes in, and may take their turn.

use std::collections::VecDeque;
use std::rc::Rc;

use nestune_transform::Region;

use super::budget::Budget;
use super::hot::Hot;

/// Regions across calls are searched only if they have this fraction of the time of those that they take in, since a
/// winner leaves the other calls of those untuned.
pub(super) const LEAST_COVER: f64 = 0.7;

pub(super) struct Turns<'a> {
    regions: &'a [Region],
    waiting: VecDeque<Hot>,
    /// Whether the budget is divided among exactly those that wait.
    is_divided: bool,
}

impl<'a> Turns<'a> {
    pub(super) fn new(regions: &'a [Region], mut hot: Vec<Hot>) -> Self {
        let taken_in = |hot: &Hot| regions.iter().filter(|other| regions[hot.call.region].takes_in(other)).count();
        hot.sort_by_cached_key(|hot| (!regions[hot.call.region].spans_calls(), std::cmp::Reverse(taken_in(hot))));
        let mut turns = Self { regions, waiting: hot.into(), is_divided: false };
        let covering: Vec<_> = turns.waiting.iter().map(|hot| turns.covers_its_passes(hot)).collect();
        turns.waiting =
            turns.waiting.into_iter().zip(covering).filter_map(|(hot, covers)| covers.then_some(hot)).collect();
        turns
    }

    fn spans_calls(&self, hot: &Hot) -> bool {
        self.regions[hot.call.region].spans_calls()
    }

    fn takes_in(&self, outer: &Hot, inner: &Hot) -> bool {
        Rc::ptr_eq(&outer.subject, &inner.subject)
            && self.regions[outer.call.region].takes_in(&self.regions[inner.call.region])
    }

    /// Several regions may share their passes, and do so between them.
    fn covers_its_passes(&self, hot: &Hot) -> bool {
        let passes: Vec<_> = self.waiting.iter().filter(|it| !self.spans_calls(it) && self.takes_in(hot, it)).collect();
        let is_outermost = |it: &&Hot| self.waiting.iter().all(|outer| !self.takes_in(outer, it));
        let sharing =
            self.waiting.iter().filter(is_outermost).filter(|it| passes.iter().any(|pass| self.takes_in(it, pass)));
        sharing.map(Hot::share_of_run).sum::<f64>()
            >= LEAST_COVER * passes.iter().map(|it| it.share_of_run()).sum::<f64>()
    }

    /// A region across calls gets the share of those that it takes in.
    pub(super) fn next(&mut self, budget: &mut Budget) -> Option<Hot> {
        let hot = self.waiting.pop_front()?;
        if !self.is_divided {
            let own_turns = self
                .waiting
                .iter()
                .filter(|it| self.waiting.iter().chain([&hot]).all(|outer| !self.takes_in(outer, it)));
            budget.divide_among(Vec::from_iter([&hot].into_iter().chain(own_turns).map(|it| it.share)).into_iter());
        }
        self.is_divided = !self.spans_calls(&hot);
        Some(hot)
    }

    /// Notes that a region has a winner, which does the work of those that it takes in.
    pub(super) fn won(&mut self, winner: &Hot) {
        let waiting = std::mem::take(&mut self.waiting);
        self.waiting = waiting.into_iter().filter(|hot| !self.takes_in(winner, hot)).collect();
    }
}
