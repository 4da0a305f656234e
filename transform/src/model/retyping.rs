//! Keeps some temporaries in other types, which hold all their values.

use super::{Action, ArrayId, Op, Rewrite, Value};
use crate::types::Scalar;

/// Changes the types of arrays. The function gives an array's new type, if it has one.
pub struct Retyping<F>(pub F);

impl<F: Fn(ArrayId) -> Option<Scalar>> Retyping<F> {
    pub fn action(&mut self, action: &Action) -> Action {
        let mut each = |actions: &[Action]| actions.iter().map(|action| self.action(action)).collect();
        match action {
            Action::Assign(target, value) => {
                let ty = (self.0)(target.array).unwrap_or(value.ty);
                Action::Assign(target.rewrite(self), value.rewrite(self).converted(ty))
            }
            Action::If(condition, then, otherwise) => {
                let (then, otherwise) = (each(then), each(otherwise));
                Action::If(condition.rewrite(self), then, otherwise)
            }
            Action::Repeat(body) => Action::Repeat(each(body)),
            Action::Break => Action::Break,
        }
    }
}

impl<F: Fn(ArrayId) -> Option<Scalar>> Rewrite for Retyping<F> {
    fn value(&mut self, value: Value) -> Value {
        match &value.op {
            Op::Load(element) => Value::new((self.0)(element.array).unwrap_or(value.ty), value.op).converted(value.ty),
            _ => value,
        }
    }
}
