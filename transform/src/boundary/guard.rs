//! The tests on which the model's meaning rests.

use super::Boundary;
use super::params::{Function, Tests, failing};
use crate::emit::{Expression, Support};
use crate::geometry::{Bound, Polyhedron, Range};
use crate::model::{Limit, Role, Source};

impl Boundary<'_> {
    /// A function that fills in the derived parameters, and says whether the fast function may run.
    pub(super) fn guard(&self, support: &Support) -> String {
        let (kernel, guard) = (self.kernel, &self.kernel.guard);
        let mut tests = Tests::new(self, support);
        tests.section(
            "The loops run, and the subscripts mean what they seem to.",
            tests.within(&kernel.context.and(&guard.runs)),
        );
        let excluded = guard.excluded.iter().map(|set| failing(tests.formula(|formulas| formulas.polyhedron(set))));
        let mut wraps: Vec<_> = excluded.chain(guard.limits.iter().map(|limit| tests.limit(limit))).collect();
        wraps.dedup();
        tests.section("No counter or index wraps.", wraps);
        tests.find_extremes();
        tests.require_no_overlap();
        let is_wanted = |number: usize| match &kernel.params[number].source {
            Source::Text(_) => kernel.params[number].role == Role::Index,
            _ => kernel.params[number].role != Role::Unused,
        };
        tests.finish("guard", is_wanted).text
    }

    /// A function that says whether the parameters are in a set.
    pub(super) fn membership_test(&self, part: &str, set: &Polyhedron, support: &Support) -> Function {
        let mut tests = Tests::new(self, support);
        tests.add(tests.within(set).join("\n"));
        tests.finish(part, |_| false)
    }
}

impl Tests<'_> {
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
        failing(format!("{low} < {} || {high} > {}", limit.least, limit.greatest))
    }
}
