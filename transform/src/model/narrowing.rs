//! Does integer arithmetic in fewer bytes than C's promotions ask for, so that a vector holds more lanes.
//!
//! The low bits of a sum or product depend only on the low bits of its operands. Any other operation is narrowed only
//! where the intervals show that its operands fit.

use std::sync::Arc;

use super::{Action, ArrayId, Fold, Kernel, Op, Value};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::types::Scalar;

/// The widths, in bytes, that are worth narrowing to.
pub const NARROW_WIDTHS: [u32; 3] = [1, 2, 4];

/// Each method gives `None` if some value that varies with `var` needs more than `bytes`.
#[derive(Clone, Copy)]
pub struct Narrowing<'a> {
    pub kernel: &'a Kernel,
    pub var: Var,
    pub bytes: u32,
}

/// The term of a 32-bit sum, as narrow operands that x86 combines and adds up, several to each lane of the sum.
pub enum Dense {
    /// Of two `short`s.
    Products(Value, Value),
    /// Between two `unsigned char`s.
    Distances(Value, Value),
}

impl Action {
    /// In bytes, of the values that vary with `var`.
    pub fn widest(&self, var: Var, kernel: &Kernel) -> u32 {
        let of_action = |action: &Self| match action {
            Self::Assign(_, value) => value.widest(var, kernel).max(kernel.model.bytes(value.ty)),
            Self::If(condition, ..) => condition.widest(var, kernel),
            _ => 1,
        };
        self.flattened().into_iter().map(of_action).fold(1, u32::max)
    }
}

impl Value {
    pub fn widest(&self, var: Var, kernel: &Kernel) -> u32 {
        if !self.any_var(&|known| known == var) {
            return 1;
        }
        let operands = if matches!(self.op, Op::Load(_) | Op::Index(_)) { Vec::new() } else { self.operands() };
        operands.into_iter().map(|operand| operand.widest(var, kernel)).fold(kernel.model.bytes(self.ty), u32::max)
    }
}

impl Narrowing<'_> {
    fn signed(self) -> Scalar {
        Scalar::signed_of(self.bytes)
    }

    fn unsigned(self) -> Scalar {
        self.signed().unsigned()
    }

    fn size(self, value: &Value) -> u32 {
        self.kernel.model.bytes(value.ty)
    }

    fn varies(self, value: &Value) -> bool {
        value.any_var(&|known| known == self.var)
    }

    fn fits(self, value: &Value, ty: Scalar) -> bool {
        !value.ty.is_float() && self.kernel.interval(value).is_within(self.kernel.model.range(ty))
    }

    fn type_for(self, values: &[&Value]) -> Option<Scalar> {
        [self.signed(), self.unsigned()].into_iter().find(|&ty| values.iter().all(|value| self.fits(value, ty)))
    }

    /// A narrower type that holds all the values of a temporary.
    pub fn temporary_type(self, array: ArrayId) -> Option<Scalar> {
        let interval = self.kernel.intervals.get(&array)?;
        let holds = |&ty: &Scalar| interval.is_within(self.kernel.model.range(ty));
        let is_narrower = self.bytes < self.kernel.model.bytes(self.kernel[array].element);
        [self.signed(), self.unsigned()].into_iter().find(holds).filter(|_| is_narrower)
    }

    pub fn action(self, action: &Action) -> Option<Action> {
        let each = |actions: &[Action]| actions.iter().map(|action| self.action(action)).collect::<Option<_>>();
        match action {
            Action::Assign(target, value) => Some(Action::Assign(target.clone(), self.value(value)?)),
            Action::If(condition, then, otherwise) => {
                Some(Action::If(self.condition(condition)?, each(then)?, each(otherwise)?))
            }
            Action::Repeat(_) | Action::Break => None,
        }
    }

    /// The same value, in the same type.
    pub fn value(self, value: &Value) -> Option<Value> {
        (self.size(value) <= self.bytes && value.ty != Scalar::Bool).then(|| self.low_in(value, value.ty))?
    }

    pub fn dense(self, action: &Action) -> Option<Dense> {
        let sum = action.as_sum().filter(|sum| self.size(&sum.term) == 4 && !sum.target.mentions(self.var))?;
        if !matches!(sum.fold, Fold::Operator(BinaryOp::Add | BinaryOp::Sub)) || sum.term.ty.is_float() {
            return None;
        }
        let mut term = &sum.term;
        while let Op::Convert(operand) = &term.op
            && !operand.ty.is_float()
            && self.size(operand) == 4
        {
            term = operand;
        }
        let ty = if self.bytes == 1 { Scalar::UChar } else { Scalar::Short };
        let exact = |value: &Value| self.fits(value, ty).then(|| self.low_in(value, ty))?;
        let pair = |left: &Value, right: &Value| exact(left).zip(exact(right));
        let number = |number: i128| Value::new(Scalar::Int, Op::Int(number));
        match (self.bytes, &term.op) {
            (1, Op::Call("abs", arguments)) => match &arguments.first()?.op {
                Op::Binary(BinaryOp::Sub, left, right) => pair(left, right).map(|(a, b)| Dense::Distances(a, b)),
                _ => None,
            },
            (1, _) => pair(term, &number(0)).map(|(a, b)| Dense::Distances(a, b)),
            (2, Op::Binary(BinaryOp::Mul, left, right)) => pair(left, right).map(|(a, b)| Dense::Products(a, b)),
            (2, _) => pair(term, &number(1)).map(|(a, b)| Dense::Products(a, b)),
            _ => None,
        }
    }

    fn low_in(self, value: &Value, ty: Scalar) -> Option<Value> {
        Some(self.low(value)?.converted(ty))
    }

    /// The low bytes of an integer, unsigned.
    fn low(self, value: &Value) -> Option<Value> {
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};
        let (bits, unsigned) = (8 * i128::from(self.bytes), self.unsigned());
        let binary = |op, left: Value, right: Value| Value::new(left.ty, Op::Binary(op, left.into(), right.into()));
        let narrowed = match &value.op {
            _ if value.ty.is_float() => return None,
            _ if !self.varies(value) => value.clone(),
            _ if value.ty == Scalar::Bool => return None,
            Op::Load(_) if self.size(value) <= self.bytes => value.clone(),
            Op::Convert(operand) if self.size(value) < self.bytes => self.low_in(operand, value.ty)?,
            Op::Convert(operand) => self.low(operand)?,
            Op::Select(condition, then, otherwise) => {
                // With its sides in the type that it compares, a minimum or maximum still looks like one.
                let condition = self.condition(condition)?;
                let ty = match &condition.op {
                    Op::Binary(_, compared, _) if self.size(compared) == self.bytes && !compared.ty.is_float() => {
                        compared.ty
                    }
                    _ => unsigned,
                };
                Value::select(condition, self.low_in(then, ty)?, self.low_in(otherwise, ty)?)
            }
            _ if self.size(value) < self.bytes => return None,
            Op::Index(index) => Value::new(unsigned, Op::Index(index.clone())),
            Op::Unary(op @ (UnaryOp::Negate | UnaryOp::Complement), operand) => {
                Value::new(unsigned, Op::Unary(*op, self.low(operand)?.into()))
            }
            // x86 cannot multiply single bytes.
            Op::Binary(Mul | Div | Rem, ..) if self.bytes == 1 => return None,
            Op::Binary(op @ (Add | Sub | Mul | BitAnd | BitOr | BitXor), left, right) => {
                binary(*op, self.low(left)?, self.low(right)?)
            }
            Op::Binary(op @ (Shl | Shr | Div | Rem), left, right) => {
                let ty = if *op == Shl { unsigned } else { self.type_for(&[left, right])? };
                let allowed = if matches!(op, Shl | Shr) { 0..bits } else { 1..i128::MAX };
                let Op::Int(number) = right.op else { return None };
                let right = allowed.contains(&number).then(|| Value::new(ty, Op::Int(number)))?;
                binary(*op, self.low_in(left, ty)?, right)
            }
            Op::Binary(..) | Op::Unary(UnaryOp::Not, _) | Op::Test(_) => {
                Value::new(self.signed(), self.condition(value)?.op)
            }
            Op::Call("abs", arguments) => {
                let operand = arguments.first().filter(|operand| self.fits(operand, self.signed()))?;
                Value::new(self.signed(), Op::Call("abs", vec![self.low_in(operand, self.signed())?]))
            }
            _ => return None,
        };
        Some(narrowed.converted(unsigned))
    }

    /// A value that is zero exactly when this one is.
    fn condition(self, value: &Value) -> Option<Value> {
        let inner = |operand: &Value| self.condition(operand).map(Arc::new);
        let op = match &value.op {
            _ if !self.varies(value) => return Some(value.clone()),
            Op::Test(_) => return Some(value.clone()),
            Op::Unary(UnaryOp::Not, operand) => Op::Unary(UnaryOp::Not, inner(operand)?),
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                Op::Binary(*op, inner(left)?, inner(right)?)
            }
            Op::Binary(op, left, right) if op.is_comparison() => {
                let ty = self.type_for(&[left, right])?;
                Op::Binary(*op, self.low_in(left, ty)?.into(), self.low_in(right, ty)?.into())
            }
            _ => return self.low_in(value, self.type_for(&[value])?),
        };
        Some(Value::new(Scalar::Int, op))
    }
}
