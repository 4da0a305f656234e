//! How often each block runs, by Knuth's estimate: a walk takes one trip of each loop, and weighs it by their number.

mod integers;

use rustc_hash::FxHashMap;

use crate::geometry::Var;
use crate::ir::{Block, For, ForKind, Function, Instr, Op};
use crate::model::Index;
pub(super) use integers::DEEPEST;
use integers::{Integer, Integers};

const WALKS: usize = 96;
/// Walk `w` takes the trip at the fraction of `w * sqrt(prime)` in the loop of each depth, which spreads them evenly.
const PRIMES: [f64; DEEPEST] = [2., 3., 5., 7., 11., 13., 19., 23., 29., 31., 41., 43., 47., 53., 59., 61.];
/// Guesses, for control that depends on the data.
const TRIPS_OF_REPEAT: f64 = 16.0;
const UNLIKELY: f64 = 0.02;
/// So many rounds of a `while` are followed one by one. Each later one stands for a part of this many.
const ROUNDS: usize = 8;

pub(super) struct Frequencies<'a> {
    /// The function's body, and then each loop that runs, outer ones before those inside them.
    pub loops: Vec<Loop<'a>>,
    integers: Integers,
}

/// A counted loop, a `repeat`, or the function's body.
pub(super) struct Loop<'a> {
    pub instr: Option<&'a Instr>,
    pub body: &'a Block,
    /// The loops from the function's body down to this one, by their numbers.
    pub path: Vec<usize>,
    /// The runs that make at least one trip.
    pub entries: f64,
    pub trips: f64,
    /// Those that share its trips.
    pub workers: f64,
    /// By how much its counter moves in one trip of each loop of the path, summed over `trips`.
    moves: [f64; DEEPEST],
    /// Its instructions outside inner loops, in order, with how often each runs.
    pub instrs: Vec<(&'a Instr, f64)>,
}

impl Loop<'_> {
    pub fn number(&self) -> usize {
        self.path[self.path.len() - 1]
    }

    pub fn head(&self) -> Option<&For> {
        if let Op::For(head) = &self.instr?.op { Some(head) } else { None }
    }

    pub fn mean_trips(&self) -> f64 {
        self.trips / self.entries
    }

    /// By how much its counter moves in one trip of the loop at this place of the path.
    pub fn counter_move(&self, depth: usize) -> f64 {
        self.moves.get(depth).map_or(0.0, |sum| sum / self.trips)
    }
}

impl<'a> Frequencies<'a> {
    pub fn of(function: &'a Function, parameters: &[f64]) -> Self {
        let mut walker = Walker { integers: Integers::new(function, parameters), walk: 0, tallies: Default::default() };
        for walk in 0..WALKS {
            walker.walk = walk;
            walker.block(&function.body, 1.0 / WALKS as f64, 0);
        }
        let mut frequencies = Self { loops: Vec::new(), integers: walker.integers };
        frequencies.add_loop(None, &function.body, &[], 1.0, &walker.tallies);
        frequencies
    }

    /// In the midst of the loops, with one variable raised by one.
    pub fn evaluate(&self, index: &Index, raised: Option<Var>) -> f64 {
        index.evaluate(&|var| self.integers.last_value(var) + f64::from(u8::from(raised == Some(var))))
    }

    fn add_loop(&mut self, instr: Option<&'a Instr>, body: &'a Block, outer: &[usize], workers: f64, all: &Tallies) {
        let Some(tally) = all.get(&key(body)).filter(|tally| tally.runs > 0.0) else { return };
        let (number, entries) = (self.loops.len(), if instr.is_some() { tally.entries } else { 1.0 });
        let (path, instrs) = ([outer, &[number]].concat(), Vec::new());
        self.loops.push(Loop { instr, body, path, entries, trips: tally.runs, workers, moves: tally.moves, instrs });
        self.add_instrs(number, body, workers, all);
    }

    fn add_instrs(&mut self, owner: usize, block: &'a Block, workers: f64, all: &Tallies) {
        let Some(tally) = all.get(&key(block)) else { return };
        for instr in &block.instrs {
            match instr.op {
                Op::For(_) | Op::Repeat => {
                    self.add_loop(Some(instr), &instr.blocks[0], &self.loops[owner].path.clone(), workers, all);
                }
                Op::Parallel(count) => self.add_instrs(owner, &instr.blocks[0], count.into(), all),
                _ => instr.blocks.iter().for_each(|inner| self.add_instrs(owner, inner, workers, all)),
            }
            self.loops[owner].instrs.push((instr, tally.runs));
        }
    }
}

type Tallies<'a> = FxHashMap<*const Block, Tally<'a>>;

fn key(block: &Block) -> *const Block {
    block
}

/// What the walks have seen of a block.
struct Tally<'a> {
    /// The instructions that a walk has to follow.
    control: std::rc::Rc<[&'a Instr]>,
    runs: f64,
    entries: f64,
    moves: [f64; DEEPEST],
}

struct Walker<'a> {
    integers: Integers,
    walk: usize,
    tallies: Tallies<'a>,
}

impl<'a> Walker<'a> {
    fn tally(&mut self, block: &'a Block) -> &mut Tally<'a> {
        self.tallies.entry(key(block)).or_insert_with(|| Tally {
            control: block.instrs.iter().filter(|instr| self.integers.steers(instr)).collect(),
            runs: 0.0,
            entries: 0.0,
            moves: [0.0; DEEPEST],
        })
    }

    /// With no weight, it only finds where the block's own loops end.
    fn block(&mut self, block: &'a Block, weight: f64, depth: usize) {
        let tally = self.tally(block);
        tally.runs += weight;
        for instr in tally.control.clone().iter() {
            match &instr.op {
                Op::For(head) => self.counted(instr, head, weight, depth + 1),
                Op::While => self.rounds(instr, weight, depth),
                Op::If => self.branch(instr, weight, depth),
                Op::Repeat => {
                    self.tally(&instr.blocks[0]).entries += weight;
                    self.block(&instr.blocks[0], weight * TRIPS_OF_REPEAT, depth + 1);
                }
                _ if instr.blocks.is_empty() => self.integers.compute(instr),
                _ => instr.blocks.iter().for_each(|inner| self.block(inner, weight, depth)),
            }
        }
    }

    fn ends(&self, instr: &Instr) -> (Integer, Integer) {
        let start = self.integers.get(instr.operands[0]).unwrap_or_default();
        (start, self.integers.get(instr.operands[instr.operands.len() - 1]).unwrap_or(start.plus(TRIPS_OF_REPEAT)))
    }

    fn counted(&mut self, instr: &'a Instr, head: &For, weight: f64, depth: usize) {
        let ((start, end), step, body) = (self.ends(instr), head.step as f64, &instr.blocks[0]);
        let room = ((end.value - start.value) / step).max(0.0);
        let mut trips = match head.kind {
            ForKind::Counted | ForKind::Shared => room.floor(),
            ForKind::Once => room.floor().min(1.0),
            ForKind::Masked => room.ceil().min(1.0),
        };
        self.integers.set_var(head.counter, start);
        for constraint in head.condition.constraints() {
            let slack = constraint.evaluate(&|var| self.integers.last_value(var));
            let fall = -(constraint.coefficient(head.counter) as f64) * step;
            let most = if fall > 0.0 { (slack / fall).floor() + 1.0 } else { f64::INFINITY };
            trips = if slack < 0.0 { 0.0 } else { trips.min(most) };
        }
        if trips * weight > 0.0 {
            let fraction = ((self.walk as f64 + 0.5) * PRIMES[depth % DEEPEST].sqrt()).fract();
            let counter = start.plus((trips * fraction).floor() * step).moving(depth, step);
            self.integers.set_var(head.counter, counter);
            self.integers.set(body.params[0], Some(counter));
            let tally = self.tally(body);
            tally.entries += weight;
            tally.moves.iter_mut().zip(counter.moves).for_each(|(sum, by)| *sum += f64::from(by) * weight * trips);
            self.block(body, weight * trips, depth);
        }
        // What is left over moves with the end.
        let reached = Integer { value: (start.value + trips * step).min(end.value), ..end };
        self.integers.set(instr.results[0], Some(if trips > 0.0 { reached } else { start }));
    }

    fn rounds(&mut self, instr: &'a Instr, weight: f64, depth: usize) {
        let ((start, end), body) = (self.ends(instr), &instr.blocks[0]);
        let (mut at, part) = (start, ((end.value - start.value) / ROUNDS as f64).ceil());
        for round in 0..=2 * ROUNDS {
            if at.value >= end.value {
                break;
            }
            self.integers.set(body.params[0], Some(at));
            self.block(body, 0.0, depth);
            let progress = self.integers.get(body.yields[0]).map_or(0.0, |next| next.value - at.value).max(1.0);
            let covered = if round < ROUNDS { progress } else { part.min(end.value - at.value).max(progress) };
            self.block(body, weight * covered / progress, depth);
            at = at.plus(covered);
        }
        self.integers.set(instr.results[0], Some(at));
    }

    fn branch(&mut self, instr: &'a Instr, weight: f64, depth: usize) {
        let chance = match self.integers.get(instr.operands[0]) {
            Some(condition) => f64::from(u8::from(condition.value != 0.0)),
            None if self.integers.is_unlikely(instr.operands[0]) => UNLIKELY,
            None => 0.5,
        };
        // The likelier arm goes last, and gives the results.
        let mut arms = [(&instr.blocks[1], 1.0 - chance), (&instr.blocks[0], chance)];
        arms.sort_by(|a, b| a.1.total_cmp(&b.1));
        for (arm, chance) in arms.into_iter().filter(|(_, chance)| *chance > 0.0) {
            self.block(arm, weight * chance, depth);
            for (&result, &value) in instr.results.iter().zip(&arm.yields) {
                self.integers.set(result, self.integers.get(value));
            }
        }
    }
}
