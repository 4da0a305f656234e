//! Picks a vector loop or none, an order that suits it, and a loop to unroll.

use nestune_transform::Step;

use super::{BLIS_REGISTERS, Nest, Rewritten};
use crate::space::sketch::{Kind, Model, Number, OpenStep, Sketch};

/// Only so many of the innermost loops are moved, which bounds the number of orders.
const MOST_MOVED: usize = 7;
const NEAREST: usize = 3;
/// A recurrence with room for fewer lanes gains nothing from them.
const FEWEST_LANES: u32 = 4;
/// In operations. A longer body seldom gains from copies.
const LONG_BODY: usize = 40;
/// The sums that hide the latency of an addition.
const SUMS: usize = 8;

const MOST_LANES: Model = "most lanes";
const ONE_VECTOR: Model = "one vector";
const HALF_VECTOR: Model = "half a vector";
const SHORTEST_VECTOR: Model = "shortest vector";

pub(in crate::space) fn vectorize(nest: &Nest) -> Vec<Rewritten> {
    let depth = nest.body.loops.len();
    let mut choices = Vec::new();
    for start in depth.saturating_sub(MOST_MOVED)..depth {
        let loops = (start..depth).filter(|&at| !nest.body.is_in_vector && (!nest.reduces(at) || at + 1 == depth));
        for vector in [None].into_iter().chain(loops.map(Some)) {
            let sorted = |rank: &dyn Fn(usize) -> u8| {
                let mut order: Vec<_> = (0..depth).collect();
                order[start..].sort_by_key(|&at| rank(at));
                (vector, order)
            };
            choices.push(sorted(&|_| 0));
            if !nest.is_in_place {
                // With no vector loop, one of the nearest may be better as the innermost.
                let inner = vector.or(Some(start).filter(|start| start + NEAREST >= depth));
                choices.push(sorted(&|at| (Some(at) == inner).into()));
                choices.push(sorted(&|at| if nest.reduces(at) { 2 } else { (Some(at) == vector).into() }));
            }
        }
    }
    choices.sort();
    choices.dedup();
    choices.into_iter().filter_map(|(vector, order)| rewritten(nest, vector, &order)).collect()
}

fn rewritten(nest: &Nest, vector: Option<usize>, order: &[usize]) -> Option<Rewritten> {
    let (mut sketch, innermost) = (nest.in_order(order), *order.last()?);
    let Some(vector) = vector else {
        let is_long = nest.body.operations > LONG_BODY;
        unroll(nest, &mut sketch, innermost, if is_long { 1 } else { 4 });
        return Some(Rewritten { sketch, guesses: Vec::new() });
    };
    let (name, this) = (nest.name(vector), &nest.body.loops[vector]);
    let usual = usual_lanes(nest, &sketch, vector)?;
    let is_chained = vector == innermost && (this.recurs || this.reduces);
    let fewest = if is_chained { FEWEST_LANES.min(usual) } else { usual };
    let lanes = (0..).map(|doublings| fewest << doublings).take_while(|&it| it <= nest.body.most_lanes.max(usual));
    let lanes: Vec<_> = lanes.filter(|&it| it <= usual || f64::from(it / 2) < this.trips.mean).collect();
    let most = *lanes.last()?;
    sketch.open(Number::new(Kind::Lanes, &name, lanes), usual);
    sketch.open(nest.number(Kind::Vectors, vector, &[1, 2, 3, 4, 6, 8, 12], usual), 1);
    sketch.marks.push(OpenStep::Vectorize(name.clone(), usual));
    sketch.marks.extend(nest.body.may_approximate.then_some(OpenStep::Fixed(Step::Approximate)));

    // Rows that the lanes cross can move whole once the loop along them is unrolled.
    let mut references = nest.body.references.iter();
    let transposes = references.any(|it| it.crosses_rows_in(vector) && it.is_contiguous_in(innermost));
    match order {
        _ if vector != innermost => unroll(nest, &mut sketch, innermost, if transposes { 4 } else { 1 }),
        [.., outer, _] if nest.body.loops[*outer].trips.short_length().is_some() && this.trips.fixed <= Some(most) => {
            this.trips.fixed.iter().for_each(|_| unroll(nest, &mut sketch, *outer, 1));
        }
        _ => {}
    }

    let wanted = match () {
        _ if nest.body.operations > LONG_BODY => 1,
        _ if nest.reduces(innermost) && !transposes => (SUMS / nest.body.results()).max(2),
        _ => 2,
    };
    let mut guesses = Vec::new();
    let mut guess = |model: Model, lanes: u32, vectors: usize| {
        let fitting = (this.trips.mean / f64::from(lanes)) as usize;
        sketch.propose(model, Kind::Lanes, &name, lanes as usize);
        sketch.propose(model, Kind::Vectors, &name, vectors.min(fitting));
        guesses.push(model);
    };
    guess(BLIS_REGISTERS, usual, wanted);
    if most > usual {
        guess(MOST_LANES, most, wanted * usual as usize / most as usize);
    }
    if is_chained || transposes {
        guess(ONE_VECTOR, usual, 1);
    }
    if fewest < usual {
        guess(HALF_VECTOR, usual / 2, 1);
        guess(SHORTEST_VECTOR, fewest, 1);
    }
    Some(Rewritten { sketch, guesses })
}

/// Other statements in the loop may have wider types than the body's.
fn usual_lanes(nest: &Nest, ordered: &Sketch, vector: usize) -> Option<u32> {
    let mut schedule = nest.schedule.clone();
    let steps = [vec![Step::At(nest.body.statement)], ordered.steps(), vec![Step::Vectorize(nest.name(vector), None)]];
    steps.concat().iter().try_for_each(|step| schedule.apply(step, nest.kernel, nest.machine.settings)).ok()?;
    schedule.site(nest.body.statement)?.loops.iter().map(|head| head.unroll.lanes()).find(|&lanes| lanes > 1)
}

/// A short loop starts written out.
fn unroll(nest: &Nest, sketch: &mut Sketch, at: usize, first: u32) {
    match nest.body.loops[at].trips.short_length() {
        Some(length) => sketch.open(nest.number(Kind::Unroll, at, &[1, length], 1), length),
        None => sketch.open(nest.number(Kind::Unroll, at, &[1, 2, 4, 8], 1), first),
    }
    sketch.marks.push(OpenStep::Unroll(nest.name(at)));
}
