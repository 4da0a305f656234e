//! Finds where the iterations of a split loop do not depend on each other, so that they can run in lockstep.

use super::Emitter;
use super::scope::{Scope, Together};
use crate::geometry::{Polyhedron, Var};
use crate::lower::Loop;

/// One on each side of a pivot or a diagonal. Leaving any out only costs speed.
const MOST_SIDES: usize = 2;
/// A side that ends within this distance of its border is not worth its code.
const SLIVER: i64 = 4;

impl Emitter<'_> {
    /// Conditions on the group's start, each enough for no hazard to fall within the group.
    pub(super) fn clear_of_hazards(&self, this: &Loop, together: Together, scope: &Scope) -> Vec<Polyhedron> {
        let mut sides = vec![Polyhedron::default()];
        if together.width() == 1 {
            return sides;
        }
        let is_named = |var: Var| scope.is_known(var) && scope.group.iter().all(|member| member.var != var);
        let loops = this.body.loops();
        let innermost = loops.iter().copied().chain([this]).filter(|inner| inner.body.loops().is_empty());
        let busy: Vec<_> =
            innermost.flat_map(|inner| inner.body.works()).map(|work| work.domain.and(&scope.context)).collect();
        let is_wide = |side: &Polyhedron| {
            let well_inside = side.map(|constraint| constraint.clone() - SLIVER);
            busy.iter().any(|domain| !domain.and(&well_inside).is_empty())
        };
        for hazard in &this.hazards {
            let hazard = hazard.with_all(together.holds(Var::Probe)).and(&scope.context);
            let mut narrowed: Vec<Polyhedron> = Vec::new();
            for side in sides {
                if hazard.and(&side).is_empty() {
                    narrowed.push(side);
                } else {
                    let borders = hazard.shadow(&is_named).given(&scope.context.and(&side));
                    narrowed
                        .extend(borders.constraints().iter().map(|border| side.with(border.negated())).filter(is_wide));
                }
            }
            sides = broadest(narrowed, &scope.context);
        }
        sides.truncate(MOST_SIDES);
        sides.iter().map(|side| side.given(&scope.context)).collect()
    }
}

/// Without those that lie within another.
fn broadest(mut sides: Vec<Polyhedron>, context: &Polyhedron) -> Vec<Polyhedron> {
    let mut kept: Vec<Polyhedron> = Vec::new();
    while let Some(side) = sides.pop() {
        if !sides.iter().chain(&kept).any(|other| side.and(context).implies_all(other)) {
            kept.insert(0, side);
        }
    }
    kept.truncate(2 * MOST_SIDES);
    kept
}
