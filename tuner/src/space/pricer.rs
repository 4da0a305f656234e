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
/// In instructions of the IR, for each body that is priced. Copies that make code longer take too long to compile.
const LONGEST_CODE: f64 = 5000.0;
/// What any price takes for each loop around the deepest statement, as so many instructions.
const EFFORT_OF_LOOP: f64 = 150.0;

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

    /// Its work so far, as instructions of the IR. That limits the search in place of a clock, so that a space is
    /// the same in every run.
    pub(super) fn effort(&self) -> f64 {
        self.effort.load(Ordering::Relaxed) as f64
    }

    /// Of the loops around some statements, which make up so many bodies. The steps must be legal.
    pub(super) fn price(&self, steps: &[Step], statements: &[usize], bodies: usize) -> Option<Price> {
        let Subject { region, sizes, settings } = self.subject;
        let work = region.work(steps, settings, statements, Call { parameters: sizes.values(), caches: &self.caches });
        let tiles: usize = steps.iter().map(added_loops).sum();
        let depths = statements.iter().map(|&at| region.kernel().statements[at].loops.len() + tiles);
        let effort = EFFORT_OF_LOOP * depths.max().unwrap_or(0) as f64;
        let effort = effort + work.as_ref().map_or(LONGEST_CODE, |work| work.priced_instructions);
        self.effort.fetch_add(effort as usize, Ordering::Relaxed);
        let has_copies = steps.iter().any(|step| matches!(step, Step::Jam(..) | Step::Unroll(..)));
        let work = work.filter(|work| !has_copies || work.instructions <= LONGEST_CODE * bodies as f64)?;
        let handicap = work.instructions.max(1.0).powf(LENGTH_WEIGHT) * TILE_HANDICAP.powi(tiles as i32);
        let cycles = |constants| (1.0 + work.cycles(constants)) * handicap;
        let price = Price { whole: cycles(&self.constants), core: cycles(&self.constants.without_misses()) };
        price.whole.is_finite().then_some(price)
    }
}

fn added_loops(step: &Step) -> usize {
    match step {
        Step::Tile(loops) => loops.len(),
        Step::Block { inside: None, .. } => 1,
        _ => 0,
    }
}
