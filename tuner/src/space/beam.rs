//! A beam search over the rules, for one body. Each round rewrites the cheapest sketches so far that are unlike.

use std::collections::HashSet;

use nestune_transform::Step;

use super::body::{Body, Subject};
use super::pricer::{Price, Pricer};
use super::prover::{Prover, Stage};
use super::rules::{self, Nest, Rewritten, Rule};
use super::sketch::{Kind, OpenStep, Sketch};
use super::{Machine, side_by_side};

/// Each trait that a sketch shares with one already taken makes it look this much dearer.
const SAMENESS: f64 = 1.1;
/// A sketch that is so many times dearer than the best is not rewritten further, unless packing could save it.
const HOPELESS: f64 = 3.0;
/// The shares of the time that misses must take for tiles, and for a second level of them.
const WORTH_TILING: (f64, f64) = (0.05, 0.2);
/// A sum is taken in vectors only if that brings it below this fraction of the scalar loop's time.
const WORTH_SUMMING: f64 = 0.9;

/// Ratios of prices.
const MUCH_THE_SAME: f64 = 1.03;
const DEAR: f64 = 1.5;

/// A legal sketch for a body.
#[derive(Clone)]
pub(super) struct Candidate {
    pub sketch: Sketch,
    pub stage: Stage,
    pub price: Price,
    pub traits: Traits,
}

/// What makes sketches alike. Loops are known by their places in the [`Body`].
#[derive(Clone, PartialEq)]
pub(super) struct Traits {
    pub vector: Option<usize>,
    pub holds_sums: bool,
    pub jams: Vec<usize>,
    pub tiles: usize,
    pub packs: usize,
    pub innermost: Option<usize>,
}

impl Traits {
    fn likeness(&self, other: &Self) -> i32 {
        let same_vectors = self.vector == other.vector && self.holds_sums == other.holds_sums;
        let same_registers = same_vectors && self.jams == other.jams;
        let same_tiles = self.tiles == other.tiles && self.packs == other.packs;
        [same_vectors, same_registers, same_tiles, same_registers && same_tiles].into_iter().map(i32::from).sum()
    }
}

/// How far the rules may go.
#[derive(Clone, Copy)]
pub(super) struct Scope {
    /// The sketches that each round rewrites. With none, the body is only ordered and vectorized.
    pub width: usize,
    /// The body takes little of the time, so its code is to be short.
    pub is_light: bool,
    pub is_in_place: bool,
    pub may_tile: bool,
    /// The pricer's effort at which no further sketch is rewritten.
    pub most_effort: f64,
}

pub(super) struct Beam<'a, 'b> {
    pub subject: Subject<'a>,
    pub machine: Machine<'a>,
    pub prover: &'b Prover<'a>,
    pub pricer: &'b Pricer<'a>,
    /// The schedule before any step on the body.
    pub from: &'b Stage,
    pub body: &'b Body,
    pub scope: Scope,
    /// Sketches that are not worth pricing again, since they were dear in much the same loops.
    pub dear: &'b [Vec<Step>],
}

impl Beam<'_, '_> {
    /// All that it has found, cheapest first.
    pub(super) fn search(self) -> Vec<Candidate> {
        let Scope { width, may_tile, .. } = self.scope;
        let mut pool = self.priced(rules::vectorize(&self.nest(&Sketch::at(self.body.statement), self.from)));
        let scalar = least(pool.iter().filter(|it| it.traits.vector.is_none()).map(|it| it.price.core));
        let sums_in_lanes = |it: &Candidate| it.traits.vector.is_some_and(|at| self.body.loops[at].reduces);
        pool.retain(|it| !sums_in_lanes(it) || it.price.core < WORTH_SUMMING * scalar);

        let mut parents = hopeful(&pool, width);
        // Lanes across rows are dear until a jam shares them.
        for best in best_for_each_vector(&pool, |it| it.traits.holds_sums && width > 1) {
            parents.extend(parents.iter().all(|it| it.traits != best.traits).then_some(best));
        }
        self.extend(&mut pool, &parents, rules::jam);
        let mut parents = hopeful(&pool, width.min(1));
        parents.retain(|it| it.traits.jams.len() == 1 && width > 2);
        self.extend(&mut pool, &parents, rules::jam);

        if may_tile && width > 0 {
            let mut parents = hopeful(&pool, width);
            let mut place = 0..;
            parents.retain(|it| place.next() == Some(0) || it.price.share_of_misses() > WORTH_TILING.0);
            let mut packed = best_for_each_vector(&pool, |it| it.traits.holds_sums && it.traits.jams.len() == 1);
            packed.extend(best_for_each_vector(&pool, |it| it.traits.holds_sums && it.traits.jams.is_empty()));
            packed.truncate(width.div_ceil(2));
            self.extend(&mut pool, &packed, rules::pack);
            bound_depths(&mut pool);
            self.extend(&mut pool, &parents, rules::tile);
            let mut parents = varied(&pool, 1, |it| it.price.whole);
            parents.retain(|it| it.traits.tiles > 1 && it.price.share_of_misses() > WORTH_TILING.1);
            self.extend(&mut pool, &parents, rules::tile_again);
        }
        pool.sort_by(|a, b| a.price.whole.total_cmp(&b.price.whole));
        pool
    }

    fn extend(&self, pool: &mut Vec<Candidate>, parents: &[Candidate], rule: Rule) {
        let count = match () {
            _ if self.prover.is_exhausted() => 0,
            _ if self.pricer.effort() < self.scope.most_effort => parents.len(),
            _ => 1,
        };
        let children = parents.iter().take(count).flat_map(|parent| rule(&self.nest(&parent.sketch, &parent.stage)));
        for child in self.priced(children.collect()) {
            if pool.iter().all(|known| known.stage.schedule.body != child.stage.schedule.body) {
                pool.push(child);
            }
        }
    }

    fn nest<'n>(&'n self, sketch: &'n Sketch, stage: &'n Stage) -> Nest<'n> {
        let (kernel, schedule) = (self.subject.region.kernel(), &stage.schedule);
        Nest { kernel, machine: self.machine, body: self.body, sketch, schedule, is_in_place: self.scope.is_in_place }
    }

    /// Each that is legal, at the cheapest of its guesses.
    fn priced(&self, children: Vec<Rewritten>) -> Vec<Candidate> {
        let (mut tries, mut known) = (Vec::new(), HashSet::new());
        for (child, Rewritten { sketch, guesses }) in children.into_iter().enumerate() {
            let guessed: Vec<_> = guesses.iter().map(|model| sketch.clone().by(model)).collect();
            for mut sketch in guessed.into_iter().chain(guesses.is_empty().then_some(sketch)) {
                let vectors = sketch.numbers.iter_mut().filter(|number| number.kind == Kind::Vectors);
                vectors.filter(|_| self.scope.is_light).for_each(|number| number.at = 0);
                if known.insert(sketch.steps()) {
                    tries.push((child, sketch));
                }
            }
        }
        let is_dear = |child: usize| tries.iter().any(|(own, it)| *own == child && self.dear.contains(&it.steps()));
        let tries = Vec::from_iter(tries.iter().filter(|it| !is_dear(it.0)).cloned());
        let priced = side_by_side(&tries, |(child, sketch)| (*child, self.candidate(sketch.clone())));
        let cheapest = |guesses: &[(usize, Option<Candidate>)]| {
            guesses.iter().flat_map(|(_, it)| it).min_by(|a, b| a.price.whole.total_cmp(&b.price.whole)).cloned()
        };
        priced.chunk_by(|a, b| a.0 == b.0).filter_map(cheapest).collect()
    }

    fn candidate(&self, sketch: Sketch) -> Option<Candidate> {
        let (sketch, stage) = self.prover.made_legal(self.from, sketch)?;
        let Some(price) = self.pricer.price(&stage.steps, &self.body.reach, 1) else {
            // Its code may only have been too long.
            let shorter = sketch.clone().with_least_code();
            return (shorter.steps() != sketch.steps()).then(|| self.candidate(shorter))?;
        };
        let nest = self.nest(&sketch, &stage);
        let traits = Traits {
            vector: nest.vector(),
            holds_sums: nest.holds_sums(),
            jams: nest.jams(),
            tiles: sketch.numbers.iter().filter(|number| number.kind == Kind::Tile).count(),
            packs: sketch.marks.iter().filter(|it| matches!(it, OpenStep::Fixed(Step::Pack { .. }))).count(),
            innermost: nest.order().last().copied(),
        };
        Some(Candidate { sketch, stage, price, traits })
    }
}

/// Of two packings that cost much the same, keeps the one that also tiles the sum. Its buffers do not grow with the size.
fn bound_depths(pool: &mut Vec<Candidate>) {
    let packed: Vec<_> = pool.iter().filter(|it| it.traits.packs > 0).map(|it| (it.traits.clone(), it.price)).collect();
    pool.retain(|it| {
        let twin = Traits { tiles: it.traits.tiles + 1, ..it.traits.clone() };
        !packed.iter().any(|(traits, price)| *traits == twin && price.whole < MUCH_THE_SAME * it.price.whole)
    });
}

fn least(prices: impl Iterator<Item = f64>) -> f64 {
    prices.fold(f64::INFINITY, f64::min)
}

/// Those that promise most once they have tiles.
fn hopeful(pool: &[Candidate], count: usize) -> Vec<Candidate> {
    let limit = HOPELESS * least(pool.iter().map(|it| it.price.hopeful()));
    let mut chosen = varied(pool, count, |it| it.price.hopeful());
    chosen.retain(|it| it.price.hopeful() <= limit);
    chosen
}

/// Cheapest first.
fn best_for_each_vector(pool: &[Candidate], test: impl Fn(&Candidate) -> bool) -> Vec<Candidate> {
    let mut sorted: Vec<_> = pool.iter().filter(|it| it.traits.vector.is_some() && test(it)).collect();
    sorted.sort_by(|a, b| a.price.hopeful().total_cmp(&b.price.hopeful()));
    let mut best: Vec<Candidate> = Vec::new();
    for candidate in sorted {
        best.extend(best.iter().all(|it| it.traits.vector != candidate.traits.vector).then(|| candidate.clone()));
    }
    best
}

/// The steps of those that promise far less than the best.
pub(super) fn dear(pool: &[Candidate]) -> Vec<Vec<Step>> {
    let is_plain = |it: &&Candidate| it.traits.jams.is_empty() && it.traits.tiles == 0;
    let limit = DEAR * least(pool.iter().filter(is_plain).map(|it| it.price.hopeful()));
    pool.iter().filter(|it| it.price.hopeful() > limit).map(|it| it.sketch.steps()).collect()
}

/// The cheapest, with a penalty on those that are like one already taken.
pub(super) fn varied(pool: &[Candidate], count: usize, price: impl Fn(&Candidate) -> f64) -> Vec<Candidate> {
    let (mut left, mut chosen): (Vec<_>, _) = (pool.iter().map(|it| (it, price(it))).collect(), Vec::new());
    while chosen.len() < count
        && let Some(cheapest) = (0..left.len()).min_by(|&a, &b| left[a].1.total_cmp(&left[b].1))
    {
        let (taken, _) = left.remove(cheapest);
        left.iter_mut().for_each(|(other, price)| *price *= SAMENESS.powi(taken.traits.likeness(&other.traits)));
        chosen.push(taken.clone());
    }
    chosen
}
