//! Tiles a register tile's loops as a BLAS does, and copies the blocks of its operands into panels.

use nestune_transform::Step;

use super::tiles::{Band, passed_by_tile, propose, with_tiles};
use super::{BLIS, Nest, Rewritten};
use crate::space::body::Reference;
use crate::space::sketch::{Model, OpenStep};

/// Beside a sum of so many terms, one more pass over the results costs nothing.
const LONG_DEPTH: f64 = 256.0;

/// With one tile over the whole depth, the buffers still stay as they were tuned at larger sizes.
const WHOLE_DEPTH: Model = "BLIS, whole depth";

/// A loop of the tiled nest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Level {
    Tiles(usize),
    Points(usize),
}

impl Level {
    fn of(self) -> usize {
        match self {
            Self::Tiles(at) | Self::Points(at) => at,
        }
    }
}

pub(in crate::space) fn pack(nest: &Nest) -> Vec<Rewritten> {
    let (jams, mut order) = (nest.jams(), nest.order());
    let Some(vector) = nest.vector().filter(|&at| nest.holds_sums() && !nest.reduces(at)) else { return Vec::new() };
    if jams.len() > 1 || jams.iter().any(|&at| nest.reduces(at)) {
        return Vec::new();
    }
    let mut all = Vec::from_iter(single_panel(nest, vector));
    // The vector loop, then the jammed loop if any, and then only reducing loops.
    let lockstep: Vec<_> = [vector].into_iter().chain(jams).collect();
    let first = order.iter().position(|at| lockstep.contains(at)).unwrap_or(0);
    order[first..].sort_by_key(|&at| (nest.reduces(at), lockstep.iter().position(|&own| own == at)));
    let outermost_sum = order[..first].iter().rposition(|&at| nest.reduces(at));
    let band = Band::of(nest, &order[outermost_sum.map_or(0, |place| place + 1)..]);

    for has_depth in [true, false].into_iter().filter(|&has_depth| !has_depth || band.reducing.is_some()) {
        let tiled = band.loops(nest, &order, true, has_depth);
        if lockstep.iter().any(|at| !tiled.contains(at)) || tiled == order[..1] {
            continue;
        }
        let mut sketch = with_tiles(nest, nest.in_order(&order), &order, &tiled);
        let mut guesses = vec![BLIS];
        if has_depth && band.reducing.is_some_and(|at| nest.body.loops[at].trips.mean >= LONG_DEPTH) {
            let blocking = nest.blocking();
            propose(nest, &mut sketch, &tiled, WHOLE_DEPTH, [blocking.l3_block, blocking.l2_block, usize::MAX]);
            guesses.push(WHOLE_DEPTH);
        }
        sketch.moves.push(OpenStep::Panels(lockstep.iter().map(|&at| nest.name(at)).collect()));
        if let [vector, jam] = lockstep[..] {
            // Where a diagonal crosses a register tile, its rows then part ways, and not its lanes.
            sketch.moves.push(OpenStep::Fixed(Step::Interchange(nest.name(vector), nest.name(jam))));
        }
        let levels = levels(&order, &tiled);
        for &along in &lockstep {
            let known = sketch.marks.len();
            let is_first = |it: &&Reference| lockstep.iter().find(|&&at| it.moves_with(at)) == Some(&along);
            for reference in nest.body.references.iter().filter(is_first) {
                let step = copy(nest, reference, along, &levels, &lockstep).map(OpenStep::Fixed);
                sketch.marks.extend(step.filter(|step| !sketch.marks.contains(step)));
            }
            if sketch.marks.len() > known {
                all.push(Rewritten { sketch: sketch.clone(), guesses: guesses.clone() });
            }
        }
    }
    all
}

/// Packs one register tile's width of the vector operand, for an outer loop that reuses it. No other loop is tiled, so
/// the statements around the sum stay with it, and their temporaries in registers.
fn single_panel(nest: &Nest, vector: usize) -> Option<Rewritten> {
    let order = nest.order();
    let (outer, innermost) = (&order[..order.iter().position(|&at| at == vector)?], *order.last()?);
    let is_streamed = |it: &&Reference| !it.writes && it.crosses_rows_in(vector) && it.moves_with(innermost);
    let reference = nest.body.references.iter().find(is_streamed)?;
    let reusing = &outer[outer.iter().position(|&at| !reference.moves_with(at) && !nest.reduces(at))?..];
    let (mut sketch, panels) = (nest.sketch.clone(), nest.body.loops[vector].tiles(1));
    let moved = [panels].into_iter().chain(reusing.iter().map(|&at| nest.name(at))).collect();
    sketch.moves.extend([OpenStep::Panels(vec![nest.name(vector)]), OpenStep::Fixed(Step::Order(moved))]);
    let (before, along) = (nest.name(reusing[0]), Some(nest.name(vector)));
    sketch.marks.push(OpenStep::Fixed(Step::Pack { array: reference.word.clone()?, before, along }));
    Some(Rewritten { sketch, guesses: Vec::new() })
}

/// Outermost first.
fn levels(order: &[usize], tiled: &[usize]) -> Vec<Level> {
    let passed = passed_by_tile(order, tiled);
    let top = order.iter().position(|at| tiled.contains(at) || Some(*at) == passed).unwrap_or(0);
    let mut levels: Vec<_> = order.iter().map(|&at| Level::Points(at)).collect();
    levels.splice(top..top, tiled.iter().map(|&at| Level::Tiles(at)));
    levels
}

/// A reference that the innermost loop streams through is packed before the first loop that reuses a block of it.
fn copy(nest: &Nest, reference: &Reference, along: usize, levels: &[Level], lockstep: &[usize]) -> Option<Step> {
    let array = reference.word.clone().filter(|_| levels.last().is_some_and(|it| reference.moves_with(it.of())))?;
    let block = levels.iter().rposition(|level| matches!(level, Level::Tiles(at) if reference.moves_with(*at)));
    let mut inside = levels[block.map_or(0, |block| block + 1)..].iter();
    let before = match *inside.find(|level| !reference.moves_with(level.of()) && !nest.reduces(level.of()))? {
        Level::Tiles(at) => nest.body.loops[at].tiles(1),
        Level::Points(at) if lockstep.contains(&at) => nest.body.loops[at].tiles(2),
        Level::Points(at) => nest.name(at),
    };
    Some(Step::Pack { array, before, along: Some(nest.name(along)) })
}
