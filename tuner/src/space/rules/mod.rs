//! Rules that rewrite the schedule of one body. None knows whether its result is legal, or what the back end makes of it.

mod jams;
mod packing;
mod tiles;
mod vectors;

use nestune_transform::Step;
use nestune_transform::model::Kernel;
use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::{Origin, Schedule};

use super::Machine;
use super::body::Body;
use super::sketch::{Kind, Model, Number, OpenStep, Sketch};
pub(super) use jams::jam;
pub(super) use packing::pack;
pub(super) use tiles::{tile, tile_again};
pub(super) use vectors::vectorize;

pub(super) const BLIS: Model = "BLIS";
const BLIS_REGISTERS: Model = "BLIS registers";

pub(super) type Rule = fn(&Nest) -> Vec<Rewritten>;

pub(super) struct Rewritten {
    pub sketch: Sketch,
    /// The models whose numbers are worth pricing at once. With none, its numbers stay as they are.
    pub guesses: Vec<Model>,
}

/// The loops of a body, as a sketch has left them. Loops are known by their places in the [`Body`].
pub(super) struct Nest<'a> {
    pub kernel: &'a Kernel,
    pub machine: Machine<'a>,
    pub body: &'a Body,
    pub sketch: &'a Sketch,
    pub schedule: &'a Schedule,
    /// Moving a loop would take passes apart again that an opening has joined.
    pub is_in_place: bool,
}

impl Nest<'_> {
    /// Outermost first.
    pub(super) fn order(&self) -> Vec<usize> {
        let heads = self.schedule.site(self.body.statement).map(|site| site.loops).unwrap_or_default();
        let points = heads.into_iter().filter(|head| head.origin == Origin::Source);
        points.filter_map(|head| self.body.loops.iter().position(|each| each.var == head.var)).collect()
    }

    fn name(&self, at: usize) -> LoopName {
        self.body.loops[at].name.clone()
    }

    fn place(&self, name: &LoopName) -> Option<usize> {
        self.body.loops.iter().position(|each| each.name == *name)
    }

    pub(super) fn vector(&self) -> Option<usize> {
        let mut marks = self.sketch.marks.iter();
        marks.find_map(|mark| if let OpenStep::Vectorize(name, _) = mark { self.place(name) } else { None })
    }

    pub(super) fn jams(&self) -> Vec<usize> {
        let marks = self.sketch.marks.iter();
        marks.filter_map(|mark| if let OpenStep::Jam(name) = mark { self.place(name) } else { None }).collect()
    }

    fn reduces(&self, at: usize) -> bool {
        self.body.loops[at].reduces
    }

    /// Whether the innermost loop leaves the results in registers.
    pub(super) fn holds_sums(&self) -> bool {
        self.order().last().is_some_and(|&at| self.reduces(at))
    }

    /// The sketch, with another order in place of its own. It must have no tiles yet.
    fn in_order(&self, order: &[usize]) -> Sketch {
        let moved = order.iter().enumerate().skip_while(|&(place, &at)| place == at).map(|(_, &at)| self.name(at));
        let step = Some(moved.collect::<Vec<_>>()).filter(|moved| !moved.is_empty()).map(Step::Order);
        Sketch { moves: step.map(OpenStep::Fixed).into_iter().collect(), ..self.sketch.clone() }
    }

    /// Its values end with the first that covers the loop, if each stands for so many iterations.
    fn number(&self, kind: Kind, at: usize, values: &[u32], iterations_each: u32) -> Number {
        let is_beyond = |value: &u32| f64::from(value * iterations_each) >= self.body.loops[at].trips.mean;
        let count = values.iter().position(is_beyond).map_or(values.len(), |last| last + 1);
        Number::new(kind, self.name(at), values[..count].to_vec())
    }

    /// What the BLIS model makes of the registers and caches.
    fn blocking(&self) -> crate::models::Blocking {
        let Machine { settings, caches, .. } = self.machine;
        let lanes = self.vector().map_or(1, |at| self.sketch.value(Kind::Lanes, &self.name(at)));
        let registers = settings.isa.registers() / self.body.results();
        crate::models::blis(
            caches,
            self.element_bytes(),
            lanes as usize,
            registers,
            settings.fp != nestune_transform::Fp::Exact,
        )
    }

    fn element_bytes(&self) -> usize {
        self.body.references.iter().filter(|it| !it.writes).map(|it| it.bytes as usize).max().unwrap_or(8)
    }
}
