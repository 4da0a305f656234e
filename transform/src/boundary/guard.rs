//! The tests on which the model's meaning rests.

use super::Boundary;
use super::params::{Tests, failing};
use crate::geometry::{Bound, Polyhedron, Range};
use crate::model::{Array, Limit, Role, Source};
use crate::print::{Expression, Support};

impl Boundary<'_> {
    /// A function that fills in the derived parameters, and says whether the fast function may run. If `limits_cost`, it
    /// gives up on a test that would cost much beside the loops.
    pub(super) fn guard(&self, limits_cost: bool, support: &Support) -> String {
        let (kernel, guard) = (self.kernel, &self.kernel.guard);
        let mut tests = Tests::new(self, support);
        tests.section(
            "The loops run, and the subscripts mean what they seem to.",
            tests.within(&kernel.context.and(&guard.runs)),
        );
        tests.require_no_wrap(&guard.excluded, &guard.limits);
        let normal = |number| failing(format!("!__builtin_isnormal({0}call->{0}p{number})", self.unit.prefix()));
        tests.section("No call of libm has failed out of turn.", guard.early_libm_results.iter().map(normal).collect());
        let has_tables = kernel.arrays.iter().any(Array::has_table);
        tests.require_no_overlap((limits_cost && has_tables).then(|| tests.row_work()).flatten());
        let is_wanted = |number: usize| match &kernel.params[number].source {
            Source::Text(_) => kernel.params[number].role == Role::Index,
            _ => kernel.params[number].role != Role::Unused,
        };
        tests.finish("guard", is_wanted).text
    }
}

impl Tests<'_> {
    pub(super) fn require_no_wrap(&mut self, excluded: &[Polyhedron], limits: &[Limit]) {
        let excluded = excluded.iter().map(|set| failing(self.formula(|formulas| formulas.polyhedron(set))));
        let mut wraps: Vec<_> = excluded.chain(limits.iter().map(|limit| self.limit(limit))).collect();
        wraps.dedup();
        self.section("No counter or index wraps.", wraps);
    }

    fn within(&self, set: &Polyhedron) -> Vec<String> {
        let test = || failing(self.formula(|formulas| formulas.polyhedron(set)).prefixed("!"));
        (!set.constraints().is_empty()).then(test).into_iter().collect()
    }

    pub(super) fn bound(&self, bound: &Bound) -> Expression {
        self.formula(|formulas| formulas.bound(bound))
    }

    fn limit(&self, limit: &Limit) -> String {
        let extreme = |end: fn(&Range) -> &Bound| {
            let terms = limit.terms.iter().map(|(stride, range)| match stride.as_constant() {
                Some(1) => self.bound(end(range)),
                _ => self.checked("mul", self.polynomial(stride), self.bound(end(range))),
            });
            terms.reduce(|left, right| self.checked("add", left, right)).unwrap_or(Expression::number(0))
        };
        let (low, high) = (extreme(|range| &range.first), extreme(|range| &range.last));
        failing(format!("{low} < {} || {high} > {} || !{}fits", limit.least, limit.greatest, self.nt))
    }
}
