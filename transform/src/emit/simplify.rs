//! Removes the choices that the loop bounds have already made.

use std::sync::Arc;

use crate::ast::BinaryOp;
use crate::geometry::Polyhedron;
use crate::model::{Action, Atom, Condition, Index, Op, Rewrite, Value};
use crate::types::{DataModel, Scalar};

pub struct Simplifier<'a> {
    pub context: &'a Polyhedron,
    pub model: &'a DataModel,
}

impl Simplifier<'_> {
    pub fn action(&mut self, action: &Action) -> Vec<Action> {
        without_settled_branches(&[action.rewrite(self)])
    }

    fn condition(&mut self, condition: &Condition) -> Condition {
        let mut open = |parts: &[Condition], neutral: bool| {
            let parts = parts.iter().map(|part| self.condition(part));
            parts.filter(|part| part.as_constant() != Some(neutral)).collect::<Vec<_>>()
        };
        match condition {
            Condition::All(parts) => Condition::All(open(parts, true)),
            Condition::Any(parts) => Condition::Any(open(parts, false)),
            Condition::NonNegative(value) => {
                let condition = Condition::NonNegative(self.index(value.clone()));
                let constant = |holds: bool| Condition::NonNegative((i64::from(holds) - 1).into());
                condition.decided(self.context, self.model).map_or(condition, constant)
            }
        }
    }
}

impl Rewrite for Simplifier<'_> {
    fn index(&mut self, index: Index) -> Index {
        index.map_atoms(&mut |atom| match atom {
            Atom::Select(select) => {
                Index::select(self.condition(&select.0), self.index(select.1.clone()), self.index(select.2.clone()))
            }
            _ => atom.clone().into(),
        })
    }

    fn value(&mut self, value: Value) -> Value {
        let number = |holds: bool| Value::new(value.ty, Op::Int(holds.into()));
        match &value.op {
            Op::Test(condition) => {
                let condition = self.condition(condition);
                condition.as_constant().map_or(Value::new(value.ty, Op::Test(condition)), number)
            }
            Op::Select(condition, then, otherwise) => match settled(condition) {
                Some(holds) => (**if holds { then } else { otherwise }).clone(),
                None => value,
            },
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                match (settled(left), &left.op, &right.op) {
                    (Some(holds), ..) if holds == (*op == BinaryOp::Or) => number(holds),
                    (Some(_), ..) => truth(right),
                    (None, Op::Test(a), Op::Test(b)) => {
                        let join = if *op == BinaryOp::And { Condition::All } else { Condition::Any };
                        Value::new(value.ty, Op::Test(join(vec![a.clone(), b.clone()])))
                    }
                    _ if settled(right) == Some(*op == BinaryOp::And) => truth(left),
                    _ => value,
                }
            }
            _ => value,
        }
    }
}

fn settled(value: &Value) -> Option<bool> {
    if let Op::Int(number) = value.op { Some(number != 0) } else { None }
}

/// 1 or 0.
fn truth(value: &Arc<Value>) -> Value {
    match &value.op {
        Op::Int(number) => Value::new(Scalar::Int, Op::Int((*number != 0).into())),
        Op::Test(_) if value.ty == Scalar::Int => (**value).clone(),
        Op::Binary(op, ..) if op.is_comparison() => (**value).clone(),
        _ => (**value).clone().truth(),
    }
}

fn without_settled_branches(actions: &[Action]) -> Vec<Action> {
    let each = actions.iter().flat_map(|action| match action {
        Action::If(condition, then, otherwise) => match settled(condition) {
            Some(holds) => without_settled_branches(if holds { then } else { otherwise }),
            None => {
                vec![Action::If(condition.clone(), without_settled_branches(then), without_settled_branches(otherwise))]
            }
        },
        Action::Repeat(body) => vec![Action::Repeat(without_settled_branches(body))],
        _ => vec![action.clone()],
    });
    each.collect()
}
