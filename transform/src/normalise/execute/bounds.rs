//! From a loop's condition to its number of iterations and its affine bounds.

use super::{ExecResult, RegionExecutor};
use crate::ast::BinaryOp;
use crate::geometry::{Polyhedron, Var};
use crate::model::{Cases, Condition, Index, Rounding};
use crate::normalise::number::{Precondition, is_piecewise_affine, is_within_limits};

/// How long a loop runs, in terms of a counter that is 0 in its first iteration.
pub(super) struct TripCount {
    /// The values that must all be non-negative for the loop to continue.
    pub margins: Vec<Index>,
    /// The number of iterations: zero or less if the loop does not run.
    pub trips: Index,
    /// The preconditions that must hold where the loop starts.
    pub preconditions: Vec<Precondition>,
}

fn conjuncts(condition: &Condition) -> Vec<&Condition> {
    match condition {
        Condition::All(parts) => parts.iter().flat_map(conjuncts).collect(),
        _ => vec![condition],
    }
}

/// The `x` of `x != 0`.
fn nonzero_operand(condition: &Condition) -> Option<Index> {
    let Condition::Any(parts) = condition else { return None };
    let [Condition::NonNegative(above), Condition::NonNegative(below)] = parts.as_slice() else { return None };
    ((above.clone() + below.clone()).as_constant() == Some(-2)).then(|| above.clone() + 1)
}

/// How much a value falls in each iteration. If that depends on a parameter's sign, the value is taken to fall.
fn decrement(value: &Index, counter: Var) -> Option<Index> {
    let decrement = -value.slope(counter)?;
    (decrement.is_zero() || decrement.terms().any(|(_, coefficient)| coefficient > 0)).then_some(decrement)
}

impl RegionExecutor<'_> {
    /// The trip count of a loop on `condition`. `None` unless the condition stays false from a computable iteration on.
    pub(super) fn length(&mut self, condition: &Condition, counter: Var) -> ExecResult<Option<TripCount>> {
        let (mut margins, mut preconditions, mut counts, mut fixed) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        for part in conjuncts(condition) {
            let reaches_zero = nonzero_operand(part)
                .and_then(|x| [x.clone(), -x].into_iter().find(|x| decrement(x, counter).is_some()));
            let margin = match (part, &reaches_zero) {
                (Condition::NonNegative(margin), _) => margin.clone(),
                (_, Some(distance)) if distance.mentions(counter) => distance.clone() - 1,
                _ => return Ok(None),
            };
            let Some(decrement) = decrement(&margin, counter) else { return Ok(None) };
            self.pin_if_constant(&decrement)?;
            let initial = margin.replace(counter, &Index::default());
            let count = match decrement.as_constant() {
                Some(0) => {
                    fixed.push(Condition::NonNegative(margin.clone()));
                    margins.push(margin);
                    continue;
                }
                Some(decrement) => Some(self.quotient(&(initial.clone() + decrement), decrement, Rounding::TowardZero)),
                None => self.draft.params.derive(BinaryOp::Div, &(initial.clone() + decrement.clone()), &decrement),
            };
            let Some(count) = count else { return Ok(None) };
            preconditions.push(Precondition::at_least(decrement.clone(), 1));
            if reaches_zero.is_some() {
                preconditions.push(Precondition::at_least(initial.clone(), -1));
                preconditions.push(Precondition::equal(count.clone() * decrement - initial, 1));
            }
            margins.push(if count.as_affine().is_some() { count.clone() - counter - 1 } else { margin });
            counts.push(count);
        }
        let trips = counts.into_iter().reduce(Index::min);
        let trips = trips.map(|trips| Index::select(Condition::All(fixed), trips, Index::default()));
        Ok(trips.filter(is_within_limits).map(|trips| TripCount { margins, trips, preconditions }))
    }

    /// The condition that no margin is negative, if it is piecewise affine.
    pub(super) fn affine_condition(&mut self, margins: &[Index]) -> Option<Condition> {
        let linear: Vec<Index> = margins.iter().map(|margin| self.draft.params.linear(margin)).collect();
        let is_affine = linear.iter().all(|margin| is_piecewise_affine(margin) && is_within_limits(margin));
        is_affine.then(|| Condition::All(linear.into_iter().map(Condition::NonNegative).collect()))
    }

    /// Bounds on the counter that hold wherever `condition` does, and whether they are equivalent to it.
    pub(super) fn convex_bounds(&self, condition: &Condition, counter: Var) -> Option<(Polyhedron, bool)> {
        let (domain, model) = (&self.path.domain, &self.unit.model);
        let is_bounded =
            |set: &Polyhedron| set.lower_bounds(counter).next().and(set.upper_bounds(counter).next()).is_some();
        if let Some(bounds) = condition.as_convex(domain, model) {
            return is_bounded(&bounds).then_some((bounds, true));
        }
        let pieces = Cases::new(model).of_condition(condition, domain);
        let projections: Vec<_> =
            pieces.iter().map(|piece| piece.projection(&|var| !matches!(var, Var::Local(_)))).collect();
        Some((Polyhedron::hull(&projections, domain).gist(domain), false)).filter(|(hull, _)| is_bounded(hull))
    }
}
