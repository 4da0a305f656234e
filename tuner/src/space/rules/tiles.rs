//! Tiles loops for the caches, at the sizes that the analytic models propose.

use nestune_transform::Step;

use super::jams::STREAMS;
use super::{BLIS, Nest, Rewritten};
use crate::models::{coleman_mckinley, lam_rothberg_wolf};
use crate::space::sketch::{Kind, Model, Number, OpenStep, Sketch, TILE_SIZES};

/// A loop with fewer iterations is not worth tiling.
const SHORTEST_TILED: f64 = 24.0;
/// Of the loops that move the result.
const MOST_TILED: usize = 3;

const STREAMING: Model = "streaming";
const LAM_ROTHBERG_WOLF: Model = "Lam-Rothberg-Wolf";

/// The loops from some place of an order on that are worth tiling.
pub(super) struct Band {
    /// Those that move the result.
    pub parallel: Vec<usize>,
    /// Tiling any reducing loop but the outermost would reorder the sum.
    pub reducing: Option<usize>,
}

impl Band {
    pub(super) fn of(nest: &Nest, loops: &[usize]) -> Self {
        let (vector, jams) = (nest.vector(), nest.jams());
        let is_long =
            |at: &usize| nest.body.loops[*at].trips.mean >= SHORTEST_TILED || Some(*at) == vector || jams.contains(at);
        let mut parallel: Vec<_> = loops.iter().copied().filter(|&at| !nest.reduces(at)).filter(is_long).collect();
        parallel.drain(..parallel.len().saturating_sub(MOST_TILED));
        Self { parallel, reducing: loops.iter().copied().find(|&at| nest.reduces(at)).filter(is_long) }
    }

    /// In the order of their tile loops.
    pub(super) fn loops(&self, nest: &Nest, order: &[usize], has_parallel: bool, has_depth: bool) -> Vec<usize> {
        let is_tiled =
            |at: &usize| has_parallel && self.parallel.contains(at) || has_depth && Some(*at) == self.reducing;
        let mut tiled: Vec<_> = order.iter().copied().filter(is_tiled).collect();
        if nest.holds_sums() {
            // As in a BLAS: the vector operand's block is the outermost, and the jammed operand's the innermost.
            let (vector, jams) = (nest.vector(), nest.jams());
            tiled.sort_by_key(|at| (Some(*at) != vector, !nest.reduces(*at), jams.contains(at)));
        }
        tiled
    }
}

pub(in crate::space) fn tile(nest: &Nest) -> Vec<Rewritten> {
    let (order, mut choices) = (nest.order(), Vec::new());
    // The outermost loops may be ones that cannot be tiled, such as a time loop.
    for start in 0..order.len().saturating_sub(1).min(3) {
        let band = Band::of(nest, &order[start..]);
        for (has_parallel, has_depth) in [(true, false), (true, true), (false, true)] {
            let tiled = band.loops(nest, &order, has_parallel, has_depth);
            // Tiles that leave the order as it was would only add loops.
            let moves_a_loop = tiled.len() > 1 || tiled.first().is_some_and(|&at| at != order[start] && at != order[0]);
            if moves_a_loop && !choices.contains(&tiled) {
                choices.push(tiled);
            }
        }
    }
    let rewritten = |tiled: Vec<usize>| {
        let mut sketch = with_tiles(nest, nest.sketch.clone(), &order, &tiled);
        propose(nest, &mut sketch, &tiled, STREAMING, [nest.blocking().l3_block, 2 * STREAMS, STREAMS]);
        Rewritten { sketch, guesses: vec![BLIS, if nest.holds_sums() { LAM_ROTHBERG_WOLF } else { STREAMING }] }
    };
    choices.into_iter().map(rewritten).collect()
}

/// Tiles the loops over tiles, for a second cache.
pub(in crate::space) fn tile_again(nest: &Nest) -> Vec<Rewritten> {
    let mut sketch = nest.sketch.clone();
    let tiled = nest.sketch.moves.iter().find_map(|it| if let OpenStep::Tile(names) = it { Some(names) } else { None });
    let mut outer = Vec::new();
    for (name, at) in tiled.into_iter().flatten().filter_map(|name| Some((name, nest.place(name)?))) {
        let size = sketch.value(Kind::Tile, name);
        if nest.body.loops[at].trips.mean >= 4.0 * f64::from(size) {
            let tiles = nest.body.loops[at].tiles(1);
            sketch.open(Number::new(Kind::Tile, &tiles, vec![2, 3, 4, 6, 8, 16]), 4);
            outer.push(tiles);
        }
    }
    if outer.len() < 2 {
        return Vec::new();
    }
    sketch.moves.push(OpenStep::Tile(outer));
    vec![Rewritten { sketch, guesses: Vec::new() }]
}

/// The loop that a single tile loop goes outside, or it would change nothing.
pub(super) fn passed_by_tile(order: &[usize], tiled: &[usize]) -> Option<usize> {
    let [only] = tiled else { return None };
    order.iter().take_while(|&at| at != only).last().copied()
}

pub(super) fn with_tiles(nest: &Nest, mut sketch: Sketch, order: &[usize], tiled: &[usize]) -> Sketch {
    tiled.iter().for_each(|&at| sketch.open(nest.number(Kind::Tile, at, &TILE_SIZES, 1), 64));
    sketch.moves.push(OpenStep::Tile(tiled.iter().map(|&at| nest.name(at)).collect()));
    if let Some(passed) = passed_by_tile(order, tiled) {
        sketch.moves.push(OpenStep::Fixed(Step::Interchange(nest.name(passed), nest.body.loops[tiled[0]].tiles(1))));
    }
    let (cache, bytes, blocking) = (&nest.machine.caches.l1, nest.element_bytes(), nest.blocking());
    let row_length = nest.body.references.iter().filter_map(|reference| reference.row_length).reduce(f64::max);
    let row_length = row_length.unwrap_or(nest.body.loops[tiled[0]].trips.mean).max(1.0) as usize;
    let (side, rectangle) = (lam_rothberg_wolf(cache, bytes, row_length), coleman_mckinley(cache, bytes, row_length));
    propose(nest, &mut sketch, tiled, BLIS, [blocking.l3_block, blocking.l2_block, blocking.depth]);
    propose(nest, &mut sketch, tiled, LAM_ROTHBERG_WOLF, [side; 3]);
    propose(nest, &mut sketch, tiled, "Coleman-McKinley", [rectangle.columns, rectangle.rows, rectangle.rows]);
    sketch
}

/// The columns are the vector loop, or else the innermost that moves the result. The depth is the reducing loop.
pub(super) fn propose(nest: &Nest, sketch: &mut Sketch, tiled: &[usize], model: Model, sizes: [usize; 3]) {
    let ([columns, rows, depth], jams) = (sizes, nest.jams());
    let innermost = nest.order().into_iter().rfind(|at| !nest.reduces(*at) && !jams.contains(at));
    for &at in tiled {
        let size = match () {
            _ if nest.reduces(at) => depth,
            _ if Some(at) == nest.vector().or(innermost) => columns,
            _ => rows,
        };
        sketch.propose(model, Kind::Tile, &nest.name(at), size);
    }
}
