//! Finds where the iterations of a split loop do not depend on each other, so that they can run in lockstep.

use super::Nest;
use crate::codegen::context::{Context, statements};
use crate::geometry::{Polyhedron, Var};
use crate::ir::{Block, Group, Op};

/// One on each side of a pivot or a diagonal. Leaving any out only costs speed.
const MOST_SIDES: usize = 2;
/// A side that ends within this distance of its border is not worth its code.
const SLIVER: i64 = 4;

/// Conditions on the group's start, each enough for no hazard to fall within the group.
pub fn conditions(Nest { this, body }: Nest, group: Group, context: &Context) -> Vec<Polyhedron> {
    let mut sides = vec![Polyhedron::default()];
    if !group.is_lockstep || this.hazards.is_empty() {
        return sides;
    }
    let is_named = |var: Var| context.is_known(var) && context.lockstep().all(|group| group.counter != var);
    let inner_bodies = body.all_instrs().filter(|instr| matches!(instr.op, Op::Loop(_))).map(|it| &it.blocks[0]);
    let is_innermost = |body: &&Block| !body.all_instrs().any(|instr| matches!(instr.op, Op::Loop(_)));
    let innermost = inner_bodies.chain([body]).filter(is_innermost).flat_map(|body| statements(body.instrs.iter()));
    let busy: Vec<_> = innermost.map(|(statement, _)| statement.domain.and(&context.facts)).collect();
    let is_wide = |side: &Polyhedron| {
        let well_inside = side.map(|constraint| constraint.clone() - SLIVER);
        busy.iter().any(|domain| !domain.and(&well_inside).is_empty())
    };
    for hazard in &this.hazards {
        let hazard = hazard.with_all(group.holds(Var::Query)).and(&context.facts);
        let mut narrowed: Vec<Polyhedron> = Vec::new();
        for side in sides {
            if hazard.and(&side).is_empty() {
                narrowed.push(side);
            } else {
                let borders = hazard.projection(&is_named).gist(&context.facts.and(&side));
                narrowed.extend(borders.constraints().iter().map(|border| side.with(border.negated())).filter(is_wide));
            }
        }
        sides = broadest(narrowed, &context.facts);
    }
    sides.truncate(MOST_SIDES);
    sides.iter().map(|side| side.gist(&context.facts)).collect()
}

/// The sides that lie within no other.
fn broadest(mut sides: Vec<Polyhedron>, facts: &Polyhedron) -> Vec<Polyhedron> {
    let mut kept: Vec<Polyhedron> = Vec::new();
    while let Some(side) = sides.pop() {
        if !sides.iter().chain(&kept).any(|other| side.and(facts).implies_all(other)) {
            kept.insert(0, side);
        }
    }
    kept.truncate(2 * MOST_SIDES);
    kept
}
