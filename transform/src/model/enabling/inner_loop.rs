//! The body of an innermost loop, as actions that a rewrite may change.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Action, ArrayId, Condition, Index, Kernel, Op, Value};
use crate::types::Scalar;

pub struct InnerLoop {
    pub counter: Var,
    pub domain: Polyhedron,
    pub statements: Range<usize>,
    /// What each statement does, without the `guards`.
    pub actions: Vec<Action>,
    /// The conditions around the whole loop, outermost first, which each of its statements tests.
    guards: Vec<Value>,
}

impl InnerLoop {
    /// The last of `loops`, if it holds no other.
    pub fn of(kernel: &Kernel, loops: &[Var]) -> Option<Self> {
        let first = kernel.statements.iter().position(|it| it.loops.starts_with(loops))?;
        let statements = first..kernel.statements.iter().rposition(|it| it.loops.starts_with(loops))? + 1;
        let (inside, domain) = (&kernel.statements[statements.clone()], kernel.statements[first].domain.clone());
        if inside.iter().any(|statement| statement.loops != loops || statement.domain != domain) {
            return None;
        }
        let actions = inside.iter().map(|statement| statement.action.clone()).collect();
        let mut body = Self { counter: *loops.last()?, domain, statements, actions, guards: Vec::new() };
        while let Some((guard, actions)) = body.common_guard(kernel) {
            body.guards.push(guard);
            body.actions = actions;
        }
        Some(body)
    }

    /// A condition that every action is under and that the loop does not change, with what each does under it.
    fn common_guard(&self, kernel: &Kernel) -> Option<(Value, Vec<Action>)> {
        let Action::If(guard, ..) = self.actions.first()? else { return None };
        let under_guard = |action: &Action| match action {
            Action::If(own, then, otherwise) if own == guard && then.len() == 1 && otherwise.is_empty() => {
                then.first().cloned()
            }
            _ => None,
        };
        let actions = self.actions.iter().map(under_guard).collect::<Option<_>>()?;
        let varies = guard.any_var(&|var| var == self.counter) || reads_any(guard, &written(&self.actions), kernel);
        (!varies).then(|| (guard.clone(), actions))
    }

    /// Puts the actions back into the kernel's statements.
    pub fn store(self, kernel: &mut Kernel) {
        let guarded = |action, guard: &Value| Action::If(guard.clone(), vec![action], Vec::new());
        for (statement, action) in kernel.statements[self.statements].iter_mut().zip(self.actions) {
            statement.action = self.guards.iter().rev().fold(action, guarded);
        }
    }

    /// A test that the iteration `distance` before this one was among the loop's.
    ///
    /// Each bound `b >= 0` is spelt `b >= max(b, 0)`. The back end runs the iterations in which a clamp acts apart from
    /// the main vector loop, which is then free of the test.
    pub fn has_run(&self, distance: i64) -> Value {
        let earlier = Affine::from(self.counter) - distance;
        let bounds = self.domain.lower_bounds(self.counter).map(|it| Index::from(&it.replace(self.counter, &earlier)));
        let holds = |bound: Index| Condition::at_least(bound.clone(), bound.max(0.into()));
        Value::new(Scalar::Int, Op::Test(Condition::All(bounds.map(holds).collect())))
    }
}

pub fn written(actions: &[Action]) -> BTreeSet<ArrayId> {
    actions.iter().flat_map(Action::writes).map(|target| target.array).collect()
}

/// Whether a value may read what a store to one of the arrays changes.
pub fn reads_any(value: &Value, arrays: &BTreeSet<ArrayId>, kernel: &Kernel) -> bool {
    value.any(&|part| matches!(&part.op, Op::Load(element) if is_among(element.array, arrays, kernel)))
}

/// Whether the array is one of `arrays`, or may overlap one.
pub fn is_among(array: ArrayId, arrays: &BTreeSet<ArrayId>, kernel: &Kernel) -> bool {
    arrays.contains(&array) || arrays.iter().any(|&other| kernel.may_alias_unchecked(array, other))
}
