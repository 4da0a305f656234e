//! Copies what temporaries hold in a loop's last iteration to the elements that they stand for.

use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Action, Condition, Element, Index, Kernel, Op, Value};
use crate::types::Scalar;

/// The condition that the loop over `counter` has another iteration after this one.
pub fn continues(domain: &Polyhedron, counter: Var) -> Condition {
    let at_next = |bound: &Affine| Condition::NonNegative(Index::from(&(bound.clone() + bound.coefficient(counter))));
    Condition::All(domain.upper_bounds(counter).map(at_next).collect())
}

/// The action, followed in the last iteration by a copy from the second element of each pair to the first.
///
/// The action stands in both arms, so that a vector that lacks the last iteration takes one test for all its lanes.
pub fn with_last_values(kernel: &Kernel, action: &Action, continues: Condition, pairs: &[[Element; 2]]) -> Action {
    let copy = |[target, source]: &[Element; 2]| Action::Assign(target.clone(), kernel.load(source.clone()));
    let last = std::iter::once(action.clone()).chain(pairs.iter().map(copy)).collect();
    Action::If(Value::new(Scalar::Int, Op::Test(continues)), vec![action.clone()], last)
}

impl Action {
    /// The action without the copies of last values that only the end of the loop over `counter` makes. Estimates of
    /// the loop's cost should go by this.
    pub fn without_last_values(&self, counter: Var, kernel: &Kernel) -> Self {
        let Self::If(condition, then, otherwise) = self else { return self.clone() };
        let is_copy = |action: &&Self| match action {
            Self::Assign(target, Value { op: Op::Load(source), .. }) => {
                matches!(condition.op, Op::Test(_))
                    && !target.mentions(counter)
                    && source.mentions(counter)
                    && kernel[source.array].memory().is_none()
            }
            _ => false,
        };
        let [then, otherwise]: [Vec<_>; 2] = [then, otherwise].map(|arm| {
            arm.iter().filter(|action| !is_copy(action)).map(|it| it.without_last_values(counter, kernel)).collect()
        });
        match &then[..] {
            [usual] if then == otherwise => usual.clone(),
            _ => Self::If(condition.clone(), then, otherwise),
        }
    }
}
