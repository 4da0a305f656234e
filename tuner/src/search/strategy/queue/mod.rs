//! The search of Bodin, Kisuki, Knijnenburg, O'Boyle and Rohou, "Iterative compilation in a non-linear optimisation
//! space" (1998), section 5, run on each structure. This file shares the evaluations among the structures.

mod within;

use super::{Outcome, Rng, Strategy};
use crate::search::lattice::{Point, Structure};
use within::LatticeSearch;

/// This many structures have their first seed measured before anything else.
const LEADING_STRUCTURES: usize = 8;
/// After those, one evaluation in this many goes to a structure not yet tried.
const NEWCOMER_PERIOD: usize = 6;

/// Spaced samples, then the neighbourhoods of the good ones, with the budget flowing to the winning structures.
pub(super) struct Queue {
    searches: Vec<LatticeSearch>,
}

impl Queue {
    pub(super) fn new(structures: &[Structure], samples: usize) -> Self {
        Self { searches: structures.iter().map(|structure| LatticeSearch::new(structure, samples)).collect() }
    }

    /// Every structure, in the order in which they deserve the next evaluation.
    fn claimants(&self) -> Vec<usize> {
        let all = || self.searches.iter().enumerate();
        let untried = all().filter(|(_, search)| search.asked() == 0).map(|(index, _)| index);
        let untimed = all().filter(|(_, search)| search.asked() > 0 && search.minimum().is_none());
        let mut untimed: Vec<_> = untimed.map(|(index, _)| index).collect();
        untimed.sort_by_key(|&index| self.searches[index].asked());
        let asked: usize = self.searches.iter().map(LatticeSearch::asked).sum();
        if asked < LEADING_STRUCTURES || asked.is_multiple_of(NEWCOMER_PERIOD) {
            untried.chain(self.timed_by_claim()).chain(untimed).collect()
        } else {
            self.timed_by_claim().into_iter().chain(untried).chain(untimed).collect()
        }
    }

    /// The structures that have a time, starting with the one furthest behind its share of the evaluations.
    fn timed_by_claim(&self) -> Vec<usize> {
        let timed = self.searches.iter().enumerate().filter_map(|(index, s)| Some((index, s.minimum()?, s.asked())));
        let mut ranking: Vec<_> = timed.collect();
        ranking.sort_by(|a, b| a.1.total_cmp(&b.1));
        let Some(&(_, fastest, _)) = ranking.first() else { return Vec::new() };
        // The share falls with the gap, and with the rank so that many close structures do not starve the leader.
        let share = |rank: usize, minimum: f64| (fastest / minimum).powi(3) / (rank as f64).powf(1.3);
        let mut claims: Vec<_> = (1..)
            .zip(ranking)
            .map(|(rank, (index, minimum, asked))| (index, share(rank, minimum) / (asked + 1) as f64))
            .collect();
        claims.sort_by(|a, b| b.1.total_cmp(&a.1));
        claims.into_iter().map(|(index, _)| index).collect()
    }
}

impl Strategy for Queue {
    fn ask(&mut self, rng: &mut Rng) -> Option<Point> {
        self.claimants()
            .into_iter()
            .find_map(|structure| Some(Point { structure, coordinates: self.searches[structure].ask(rng)? }))
    }

    fn tell(&mut self, point: &Point, outcome: Outcome) {
        if let Some(search) = self.searches.get_mut(point.structure) {
            search.tell(&point.coordinates, outcome);
        }
    }
}
