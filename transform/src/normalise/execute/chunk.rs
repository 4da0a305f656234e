//! Puts the ends of one thread's chunk in place of those of a loop that OpenMP shares.

use super::{ExecResult, RegionExecutor, refuse};
use crate::ast::{BinaryOp, Expr};
use crate::geometry::Var;
use crate::model::{Index, SharedLoop};
use crate::normalise::number::Number;
use crate::normalise::openmp::CanonicalLoop;
use crate::types::Scalar;

impl<'a> RegionExecutor<'a> {
    /// The chunk's value for the start or the bound of a shared loop. `None` for any other expression.
    pub(super) fn end_of_chunk(&mut self, expr: &Expr) -> Option<ExecResult<Number>> {
        let is_end = |shared: &CanonicalLoop| std::ptr::eq(expr, shared.start) || std::ptr::eq(expr, shared.bound);
        let (depth, shared) = self.site.chunk?.loops.iter().enumerate().find(|(_, shared)| is_end(shared))?;
        let (name, [first, count]) =
            (&self.unit[shared.counter].name, SharedLoop::chunk_variables(self.unit.prefix(), depth));
        let (start, params) = (self.input(&format!("{name}_first"), &first, shared.ty, None), &mut self.draft.params);
        let first = Var::Param(params.read(&format!("{name}_first"), &first, shared.ty, None));
        let count = Var::Param(params.read(&format!("{name}_count"), &count, Scalar::Long, None));
        shared.least(self.unit).into_iter().for_each(|least| params.bound_below(first, least));
        params.bound_below(count, 1);
        Some(if std::ptr::eq(expr, shared.start) { Ok(start) } else { self.bound_of_chunk(shared, first, count) })
    }

    /// The bound that ends a chunk. The site has made sure that it fits its type.
    fn bound_of_chunk(&mut self, shared: &CanonicalLoop<'a>, first: Var, count: Var) -> ExecResult<Number> {
        let step = self.number(shared.step)?;
        let Some(step) =
            self.non_wrapping(&step).filter(|step| step.index.is_invariant() && self.assume(&step.preconditions))
        else {
            return refuse("the step of the loop that OpenMP shares is not known before it starts");
        };
        let steps = Index::from(count) - i64::from(matches!(shared.relation, BinaryOp::Le | BinaryOp::Ge));
        let distance = steps * if shared.subtracts_step { -step.index } else { step.index };
        Ok(Number::of_index(Index::from(first) + distance, shared.compared, false, &self.unit.model))
    }
}
