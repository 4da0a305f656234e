//! Asks the cost model what steps would take, and keeps count of its work.

use std::sync::atomic::{AtomicUsize, Ordering};

use nestune_transform::Step;
use nestune_transform::cost::{Cache, Call, Constants};

use super::Machine;
use super::body::Subject;

/// Code counts as slower by its length to this power, since compiling it costs other points their turn.
const LENGTH_WEIGHT: f64 = 0.02;
/// Each tiled loop must gain this factor, which is about the error of the model's sampling.
const TILE_HANDICAP: f64 = 1.01;
/// In instructions of the IR, for each body that is priced. Longer code would be refused as too slow to compile.
const LONGEST_CODE: usize = 5000;
/// What any price takes, as so many instructions.
const LEAST_EFFORT: usize = 200;

/// In cycles.
#[derive(Clone, Copy, Debug)]
pub(super) struct Price {
    pub whole: f64,
    /// If all the data were in the first cache.
    pub core: f64,
}

impl Price {
    /// What may be left once tiles have done what they can.
    pub(super) fn hopeful(self) -> f64 {
        self.core + (self.whole - self.core) / 4.0
    }

    pub(super) fn share_of_misses(self) -> f64 {
        1.0 - self.core / self.whole
    }
}

pub(super) struct Pricer<'a> {
    subject: Subject<'a>,
    caches: Vec<Cache>,
    constants: Constants,
    effort: AtomicUsize,
}

impl<'a> Pricer<'a> {
    pub(super) fn new(subject: Subject<'a>, machine: Machine) -> Self {
        Self { subject, caches: machine.cache_levels(), constants: Constants::fitted(), effort: AtomicUsize::new(0) }
    }

    /// The instructions of the IR that it has priced. They limit the search in place of a clock, so that a space is
    /// the same in every run.
    pub(super) fn effort(&self) -> f64 {
        self.effort.load(Ordering::Relaxed) as f64
    }

    /// Of the loops around some statements, which make up so many bodies. The steps must be legal.
    pub(super) fn price(&self, steps: &[Step], statements: &[usize], bodies: usize) -> Option<Price> {
        let Subject { region, sizes, settings } = self.subject;
        let work = region.work(steps, settings, statements, Call { parameters: sizes.values(), caches: &self.caches });
        let instructions = work.as_ref().map_or(LONGEST_CODE, |work| work.instructions);
        self.effort.fetch_add(LEAST_EFFORT + instructions, Ordering::Relaxed);
        let work = work.filter(|work| work.instructions <= LONGEST_CODE * bodies)?;
        let tiles: usize = steps.iter().map(|step| if let Step::Tile(loops) = step { loops.len() } else { 0 }).sum();
        let handicap = (instructions.max(1) as f64).powf(LENGTH_WEIGHT) * TILE_HANDICAP.powi(tiles as i32);
        let cycles = |constants| (1.0 + work.cycles(constants)) * handicap;
        let price = Price { whole: cycles(&self.constants), core: cycles(&self.constants.without_misses()) };
        price.whole.is_finite().then_some(price)
    }
}
