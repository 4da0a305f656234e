//! Statements that fold a term into an element: sums, products, extremes and their bitwise kin.

use super::{Access, Action, Element, Kernel, Op, Statement, Value};
use crate::ast::BinaryOp;
use crate::settings::{FpFreedom, Reordering};
use crate::types::Scalar;

pub struct Reduction<'a> {
    pub target: &'a Element,
    pub fold: ReductionOp,
    /// The term that is folded in. It has the target's type, and does not read the target.
    pub term: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReductionOp {
    /// An operator that commutes, or whose left operand is the target.
    Operator(BinaryOp),
    Least,
    Greatest,
    /// `fmin` or `fmax`, by its name for the type.
    Function(&'static str),
}

impl Scalar {
    /// The narrowest type that is at least as wide as this integer type, and in which C's arithmetic wraps.
    pub(super) fn wrapping(self) -> Self {
        self.max(Self::Int).unsigned()
    }
}

impl Reduction<'_> {
    pub fn may_reorder(&self, freedom: FpFreedom) -> bool {
        !self.term.ty.is_float() || freedom.reorders.includes(self.target.array.0)
    }
}

impl Kernel {
    /// Whether some loop may carry a floating-point value in one element, by operations that must keep their order.
    /// This includes `s = s + a + b`, which is no [`Reduction`].
    pub(crate) fn has_ordered_reduction(&self, reorders: Reordering) -> bool {
        let is_read = |element: &Element| {
            let mut accesses = self.statements.iter().flat_map(|statement| &statement.accesses);
            accesses.any(|access| !access.writes && access.element == *element)
        };
        let carries = |statement: &Statement, Access { element, writes, .. }: &Access| {
            let stays_in = |&var| !element.subscripts.iter().any(|subscript| subscript.mentions(var));
            *writes
                && self[element.array].element.is_float()
                && !reorders.includes(element.array.0)
                && (statement.action.as_reduction().is_some() && statement.loops.iter().any(stays_in)
                    || statement.loops.last().is_some_and(stays_in) && is_read(element))
        };
        self.statements.iter().any(|statement| statement.accesses.iter().any(|access| carries(statement, access)))
    }
}

impl Action {
    /// The element and the operation, if all that it does is to keep the least or the greatest of some integers there.
    pub(super) fn as_integer_extreme(&self) -> Option<(&Element, ReductionOp)> {
        if let Some(Reduction { target, fold, term }) = self.as_reduction() {
            let is_extreme = matches!(fold, ReductionOp::Least | ReductionOp::Greatest) && !term.ty.is_float();
            return is_extreme.then_some((target, fold));
        }
        let Self::If(condition, then, otherwise) = self else { return None };
        let mut arms = then.iter().chain(otherwise).map(Self::as_integer_extreme);
        let first = arms.next()??;
        (arms.all(|it| it == Some(first)) && !condition.any(&|part| is_load_of(part, first.0))).then_some(first)
    }

    pub fn as_reduction(&self) -> Option<Reduction<'_>> {
        let reduction = match self {
            Self::Assign(target, value) => assigned(target, value),
            Self::If(condition, then, otherwise) => match (&then[..], &otherwise[..]) {
                ([Self::Assign(target, value)], []) => {
                    extreme(target, condition, value, true).or_else(|| conditional(condition, assigned(target, value)?))
                }
                _ => None,
            },
            _ => None,
        }?;
        let reads_target = reduction.term.any(&|part| is_load_of(part, reduction.target));
        (!reads_target && reduction.target.data().next().is_none() && reduction.term.ty != Scalar::Bool)
            .then_some(reduction)
    }
}

/// Strips C's promotion of a narrow integer, which does not change the value.
fn unpromoted(value: &Value) -> &Value {
    use Scalar::{Char, Int, SChar, Short, UChar, UShort};
    match &value.op {
        Op::Convert(narrow) if value.ty == Int && matches!(narrow.ty, Char | SChar | UChar | Short | UShort) => narrow,
        _ => value,
    }
}

fn is_load_of(value: &Value, element: &Element) -> bool {
    matches!(&unpromoted(value).op, Op::Load(loaded) if loaded == element)
}

fn assigned<'a>(target: &'a Element, value: &Value) -> Option<Reduction<'a>> {
    use BinaryOp::{Add, BitAnd, BitOr, BitXor, Mul, Sub};
    let (ty, computed) = match &value.op {
        // The low bits of these operations depend only on the low bits of their operands.
        Op::Convert(wide) if wide.ty == Scalar::Int && !value.ty.is_float() => (value.ty, &**wide),
        Op::Convert(wide) if wide.ty == value.ty.wrapping() => return wrapping_sum(target, wide, value.ty),
        _ => (value.ty, value),
    };
    let reduction = |fold: ReductionOp, term: &Value| {
        Some(Reduction { target, fold, term: unpromoted(term).clone().converted(ty) })
    };
    let is_target = |operand: &Value| is_load_of(operand, target);
    let chosen = |condition, term: &Value, when| {
        extreme(target, condition, if term.ty == ty { term } else { unpromoted(term) }, when)
            .filter(|reduction| reduction.term.ty == ty)
    };
    match &computed.op {
        Op::Binary(Mul, ..) if computed.ty != ty => None,
        Op::Binary(op @ (Add | Sub | Mul | BitAnd | BitOr | BitXor), left, right) if is_target(left) => {
            reduction(ReductionOp::Operator(*op), right)
        }
        Op::Binary(op @ (Add | Mul | BitAnd | BitOr | BitXor), left, right) if is_target(right) => {
            reduction(ReductionOp::Operator(*op), left)
        }
        Op::Select(condition, term, kept) if is_target(kept) => chosen(condition, term, true),
        Op::Select(condition, kept, term) if is_target(kept) => chosen(condition, term, false),
        Op::Call(name @ ("fmin" | "fminf" | "fmax" | "fmaxf"), arguments) => match &arguments[..] {
            [kept, term, ..] | [term, kept, ..] if is_target(kept) => reduction(ReductionOp::Function(name), term),
            _ => None,
        },
        _ => None,
    }
}

/// Recognises a sum that is computed in unsigned arithmetic, and converted back to the target's type.
fn wrapping_sum<'a>(target: &'a Element, sum: &Value, ty: Scalar) -> Option<Reduction<'a>> {
    let Op::Binary(BinaryOp::Add, old, term) = &sum.op else { return None };
    matches!(&old.op, Op::Convert(old) if is_load_of(old, target)).then(|| Reduction {
        target,
        fold: ReductionOp::Operator(BinaryOp::Add),
        term: (**term).clone().converted(ty),
    })
}

/// Recognises a minimum or maximum, where the target becomes `term` if `condition` comes out as `when`.
fn extreme<'a>(target: &'a Element, condition: &Value, term: &Value, when: bool) -> Option<Reduction<'a>> {
    let Op::Binary(op, left, right) = &condition.op else { return None };
    let is_less = match op {
        BinaryOp::Lt | BinaryOp::Le => true,
        BinaryOp::Gt | BinaryOp::Ge => false,
        _ => return None,
    };
    let compares = |new: &Value, old: &Value| unpromoted(new) == unpromoted(term) && is_load_of(old, target);
    let term_is_left = compares(left, right);
    // A NaN fails every comparison, so it would be taken where a failure takes the term.
    if !(term_is_left || compares(right, left)) || term.ty.is_float() && !when {
        return None;
    }
    let fold = if (is_less == term_is_left) == when { ReductionOp::Least } else { ReductionOp::Greatest };
    Some(Reduction { target, fold, term: term.clone() })
}

/// Makes a guarded reduction unconditional: where the condition fails, the term is a zero that changes nothing.
fn conditional<'a>(condition: &Value, reduction: Reduction<'a>) -> Option<Reduction<'a>> {
    let ty = reduction.term.ty;
    let zero = match reduction.fold {
        ReductionOp::Operator(BinaryOp::Add) if ty.is_float() => Value::new(Scalar::Double, Op::Float("-0.0".into())),
        ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub | BinaryOp::BitOr | BinaryOp::BitXor) => {
            Value::new(Scalar::Int, Op::Int(0))
        }
        _ => return None,
    };
    Some(Reduction { term: Value::select(condition.clone(), reduction.term, zero.converted(ty)), ..reduction })
}
