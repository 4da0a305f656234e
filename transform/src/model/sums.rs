//! Statements that fold a term into an element: sums, products, extremes and their bitwise kin.

use super::{Action, Element, Op, Value};
use crate::ast::BinaryOp;
use crate::target::Fp;

pub struct Sum<'a> {
    pub target: &'a Element,
    pub fold: Fold,
    /// It has the target's type, and does not read the target.
    pub term: &'a Value,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fold {
    /// The target is its left operand, or it commutes.
    Operator(BinaryOp),
    Least,
    Greatest,
}

impl Sum<'_> {
    pub fn may_reorder(&self, fp: Fp) -> bool {
        !self.term.ty.is_float() || fp == Fp::Fast
    }
}

impl Action {
    pub fn as_sum(&self) -> Option<Sum<'_>> {
        let sum = match self {
            Self::Assign(target, value) => assigned_sum(target, value),
            Self::If(condition, then, otherwise) => match (&then[..], &otherwise[..]) {
                ([Self::Assign(target, term)], []) => extreme(target, condition, term, true),
                _ => None,
            },
            _ => None,
        };
        sum.filter(|sum| !sum.term.any(&|part| is_load_of(part, sum.target)) && sum.target.data().next().is_none())
    }
}

fn is_load_of(value: &Value, element: &Element) -> bool {
    matches!(&value.op, Op::Load(loaded) if loaded == element)
}

fn assigned_sum<'a>(target: &'a Element, value: &'a Value) -> Option<Sum<'a>> {
    use BinaryOp::{Add, BitAnd, BitOr, BitXor, Mul, Sub};
    let sum = |op: BinaryOp, term: &'a Value| Some(Sum { target, fold: Fold::Operator(op), term });
    match &value.op {
        Op::Binary(op @ (Add | Sub | Mul | BitAnd | BitOr | BitXor), left, right) if is_load_of(left, target) => {
            sum(*op, right)
        }
        Op::Binary(op @ (Add | Mul | BitAnd | BitOr | BitXor), left, right) if is_load_of(right, target) => {
            sum(*op, left)
        }
        Op::Select(condition, term, kept) if is_load_of(kept, target) => extreme(target, condition, term, true),
        Op::Select(condition, kept, term) if is_load_of(kept, target) => extreme(target, condition, term, false),
        _ => None,
    }
}

/// The target becomes `term` if `condition` comes out as `when`.
fn extreme<'a>(target: &'a Element, condition: &Value, term: &'a Value, when: bool) -> Option<Sum<'a>> {
    let Op::Binary(op, left, right) = &condition.op else { return None };
    let is_less = match op {
        BinaryOp::Lt | BinaryOp::Le => true,
        BinaryOp::Gt | BinaryOp::Ge => false,
        _ => return None,
    };
    let term_is_left = **left == *term && is_load_of(right, target);
    // A NaN fails every comparison, so it would be taken where a failure takes the term.
    if !(term_is_left || **right == *term && is_load_of(left, target)) || term.ty.is_float() && !when {
        return None;
    }
    Some(Sum { target, fold: if (is_less == term_is_left) == when { Fold::Least } else { Fold::Greatest }, term })
}
