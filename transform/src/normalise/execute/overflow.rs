//! Notes where the model relies on signed arithmetic not overflowing.
//!
//! C promises that it does not, so the model is the same either way. But `-fwrapv` withdraws the promise, and may be
//! added to a build after tuning, so the guard gets tests for such a build.

use super::RegionExecutor;
use crate::geometry::{Polyhedron, with_query_budget};
use crate::model::Index;
use crate::normalise::assume::{Assumptions, PathCondition};
use crate::normalise::limits;
use crate::normalise::number::Precondition;
use crate::types::Scalar;

/// A polynomial that must fit its signed type on a path.
#[derive(Clone, PartialEq)]
pub(super) struct NoOverflow {
    pub precondition: Precondition,
    pub path: PathCondition,
}

impl RegionExecutor<'_> {
    /// The precondition under which a signed integer equals its polynomial. `None` if no operation could overflow.
    pub(super) fn signed_precondition(&self, index: &Index, ty: Scalar) -> Option<Precondition> {
        let model = &self.unit.model;
        let is_derived = index.any_var(&|var| self.draft.params.is_derived(var));
        let is_given = index.as_constant().is_some() || index.is_single_atom() && !is_derived && !is_counter(index);
        let can_overflow = !ty.is_float() && !model.is_unsigned(ty) && model.bytes(ty) >= model.int;
        Precondition::fitting(index.clone(), ty, model).filter(|_| can_overflow && !is_given)
    }

    pub(super) fn assume_no_overflow(&mut self, preconditions: impl IntoIterator<Item = Precondition>) {
        for precondition in preconditions.into_iter().filter(|_| !self.is_trial) {
            if !self.no_overflows.iter().any(|known| known.precondition == precondition && known.path.holds(&self.path))
            {
                self.no_overflows.push(NoOverflow { precondition, path: self.path.clone() });
            }
        }
    }

    /// The guard's tests for each recorded assumption on overflow. One that cannot be tested rules out every call.
    pub(super) fn overflow_tests(&mut self) -> Vec<Assumptions> {
        let never = || Assumptions { excluded: vec![Polyhedron::default()], limits: Vec::new() };
        let (noted, params) = (&self.no_overflows, &mut self.draft.params);
        let test = |it: &NoOverflow| Assumptions::ensuring(&it.precondition, &it.path, params).unwrap_or_else(never);
        with_query_budget(limits::ISL_QUESTIONS as u64, || noted.iter().map(test).collect())
            .unwrap_or_else(|| vec![never(); noted.len()])
    }
}

fn is_counter(index: &Index) -> bool {
    index.as_affine().is_some() && !index.is_invariant()
}
