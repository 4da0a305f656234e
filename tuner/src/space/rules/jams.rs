//! Jams one more loop, which makes a register tile or adds a side to it.

use super::{BLIS_REGISTERS, Nest, Rewritten};
use crate::space::sketch::{Kind, Model, OpenStep};

/// The most vectors in each row of a register tile.
const WIDEST: u32 = 4;
/// Rows that the hardware prefetches well side by side.
pub(super) const STREAMS: usize = 8;

const SMALL_TILE: Model = "small register tile";

pub(in crate::space) fn jam(nest: &Nest) -> Vec<Rewritten> {
    let (order, vector, jams) = (nest.order(), nest.vector(), nest.jams());
    // Jamming the innermost loop would only unroll it.
    let outer = order[..order.len().saturating_sub(1)].iter().copied();
    let free = outer.filter(|&at| Some(at) != vector && !jams.contains(&at) && nest.body.loops[at].trips.mean >= 2.0);
    let is_unrolled = |at: usize| nest.sketch.marks.contains(&OpenStep::Unroll(nest.name(at)));
    let mut all = Vec::new();
    for at in free.filter(|&at| !is_unrolled(at)) {
        let mut orders = vec![order.clone()];
        if let Some(vector) = vector.filter(|_| nest.holds_sums() && !nest.reduces(at) && jams.is_empty())
            && !nest.is_in_place
        {
            // Either operand of the register tile may be the one that stays in the cache.
            let mut around = order.clone();
            around.retain(|&other| other != at);
            let place = around.iter().position(|&other| other == vector).unwrap_or(0);
            let places = (place..=place + 1).filter(|&place| place < around.len());
            orders = places.map(|place| [&around[..place], &[at], &around[place..]].concat()).collect();
        }
        all.extend(orders.iter().map(|order| rewritten(nest, at, order)));
    }
    all
}

fn rewritten(nest: &Nest, at: usize, order: &[usize]) -> Rewritten {
    let (mut sketch, name) = (nest.in_order(order), nest.name(at));
    sketch.forget_proposals();
    sketch.open(nest.number(Kind::Jam, at, &[2, 3, 4, 5, 6, 8], 1), 2);
    sketch.marks.insert(0, OpenStep::Jam(name.clone()));
    for number in sketch.numbers.iter_mut().filter(|number| number.kind == Kind::Vectors) {
        number.values.retain(|&vectors| vectors <= WIDEST);
        number.at = number.at.min(number.values.len() - 1);
    }
    if let [other] = nest.jams()[..] {
        let rows = sketch.value(Kind::Jam, &nest.name(other)) as usize;
        sketch.propose(SMALL_TILE, Kind::Jam, &nest.name(other), rows / 2);
        return Rewritten { sketch, guesses: vec![SMALL_TILE] };
    }
    let blocking = nest.blocking();
    let tiles = match (nest.holds_sums(), nest.vector()) {
        (true, Some(_)) => [(blocking.rows, blocking.vectors), (4, 1)],
        (true, None) => [(STREAMS / nest.body.results(), 1), (4, 1)],
        (false, _) => [(4, 1), (2, 1)],
    };
    let guesses = [BLIS_REGISTERS, SMALL_TILE];
    for (model, (rows, vectors)) in guesses.into_iter().zip(tiles) {
        sketch.propose(model, Kind::Jam, &name, rows);
        if let Some(vector) = nest.vector() {
            let lanes = sketch.value(Kind::Lanes, &nest.name(vector));
            let fitting = (nest.body.loops[vector].trips.mean / f64::from(lanes)) as usize;
            sketch.propose(model, Kind::Vectors, &nest.name(vector), vectors.min(fitting));
        }
    }
    Rewritten { sketch, guesses: guesses.into() }
}
