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
        let known = &self.boundary.kernel.context;
        let factor = |range: &Range, is_largest: bool| {
            let zero = || Bound::from(crate::geometry::Affine::default());
            let end = if is_largest { &range.last } else { &range.first };
            self.bound(&Bound::max(vec![zero(), end.clone()], known).unwrap_or_else(zero))
        };
        let extreme = |is_greatest: bool| {
            let terms = limit.terms.iter().filter_map(|(coefficient, ranges)| {
                let scale = (*coefficient != 1 || ranges.is_empty()).then(|| Expression::number(*coefficient));
                let factors = ranges.iter().map(|range| factor(range, is_greatest == (*coefficient > 0)));
                scale.into_iter().chain(factors).reduce(|left, right| self.checked("mul", left, right))
            });
            terms.reduce(|left, right| self.checked("add", left, right)).unwrap_or(Expression::number(0))
        };
        let may_be_low = limit.least > 0 || limit.terms.iter().any(|(coefficient, _)| *coefficient < 0);
        let low =
            if may_be_low { format!("{} < {} || ", extreme(false), limit.least.max(-i64::MAX)) } else { String::new() };
        failing(format!("{low}{} > {}", extreme(true), limit.greatest))
    }
}
