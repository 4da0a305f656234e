//! How few bytes a statement's integer arithmetic needs, which decides how many lanes its vectors can have.
//!
//! The low bits of a sum or product depend only on the low bits of its operands. Any other operation can be narrowed
//! only where the intervals show that its operands fit. The back end's narrowing pass does at least this much.

use super::{Action, ArrayId, Kernel, Op, ReductionOp, Value};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::types::Scalar;

/// The widths, in bytes, that are worth narrowing to.
pub const NARROW_WIDTHS: [u32; 3] = [1, 2, 4];

/// Lanes of `bytes` for the values that vary with `var`.
#[derive(Clone, Copy)]
pub struct LaneWidth<'a> {
    pub kernel: &'a Kernel,
    pub var: Var,
    pub bytes: u32,
}

impl Action {
    /// The size in bytes of the widest value that the action stores, or that varies with `var`.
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
    fn widest(&self, var: Var, kernel: &Kernel) -> u32 {
        if !self.any_var(&|known| known == var) {
            return 1;
        }
        let operands = if matches!(self.op, Op::Load(_) | Op::Index(_)) { Vec::new() } else { self.operands() };
        operands.into_iter().map(|operand| operand.widest(var, kernel)).fold(kernel.model.bytes(self.ty), u32::max)
    }
}

impl LaneWidth<'_> {
    fn types(self) -> [Scalar; 2] {
        [Scalar::signed_of(self.bytes), Scalar::signed_of(self.bytes).unsigned()]
    }

    fn size(self, value: &Value) -> u32 {
        self.kernel.model.bytes(value.ty)
    }

    fn varies(self, value: &Value) -> bool {
        value.any_var(&|known| known == self.var)
    }

    /// Whether the type holds the whole value, and lanes of this width can compute it.
    fn is_exact_in(self, value: &Value, ty: Scalar) -> bool {
        !value.ty.is_float()
            && self.kernel.interval(value).is_within(self.kernel.model.range(ty))
            && self.has_low_bits(value)
    }

    /// Whether one type of this width is exact for both values.
    fn are_exact(self, values: [&Value; 2]) -> bool {
        let holds = |ty: Scalar| {
            let range = self.kernel.model.range(ty);
            values.iter().all(|value| !value.ty.is_float() && self.kernel.interval(value).is_within(range))
        };
        self.types().into_iter().any(holds) && values.iter().all(|value| self.has_low_bits(value))
    }

    /// A narrower type that holds all the values of a temporary.
    pub fn temporary_type(self, array: ArrayId) -> Option<Scalar> {
        let interval = self.kernel.intervals.get(&array)?;
        let holds = |&ty: &Scalar| interval.is_within(self.kernel.model.range(ty));
        let is_narrower = self.bytes < self.kernel.model.bytes(self.kernel[array].element);
        self.types().into_iter().find(holds).filter(|_| is_narrower)
    }

    pub fn suffices(self, action: &Action) -> bool {
        match action {
            Action::Assign(_, value) => {
                self.size(value) <= self.bytes && value.ty != Scalar::Bool && self.has_low_bits(value)
            }
            Action::If(condition, then, otherwise) => {
                self.can_test(condition) && then.iter().chain(otherwise).all(|action| self.suffices(action))
            }
            Action::Repeat(_) | Action::Break => false,
        }
    }

    /// Whether the action is a 32-bit sum of bytes, of distances between bytes, of shorts, or of products of shorts.
    pub fn suffices_for_terms(self, action: &Action) -> bool {
        let Some(reduction) = action.as_reduction() else { return false };
        let is_sum = matches!(reduction.fold, ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub))
            && !reduction.target.mentions(self.var);
        let mut term = &reduction.term;
        while let Op::Convert(operand) = &term.op
            && !operand.ty.is_float()
            && self.size(operand) == 4
        {
            term = operand;
        }
        let operands = match (self.bytes, &term.op) {
            (1, Op::Call("abs", arguments)) => match &arguments[0].op {
                Op::Binary(BinaryOp::Sub, left, right) => vec![&**left, right],
                _ => return false,
            },
            (2, Op::Binary(BinaryOp::Mul, left, right)) => vec![&**left, right],
            _ => vec![term],
        };
        let ty = if self.bytes == 1 { Scalar::UChar } else { Scalar::Short };
        is_sum
            && self.size(&reduction.term) == 4
            && !reduction.term.ty.is_float()
            && operands.into_iter().all(|operand| self.is_exact_in(operand, ty))
    }

    /// Whether lanes of this width can compute the low bytes of an integer.
    fn has_low_bits(self, value: &Value) -> bool {
        use BinaryOp::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};
        match &value.op {
            _ if value.ty.is_float() => false,
            _ if !self.varies(value) => true,
            _ if value.ty == Scalar::Bool => false,
            Op::Load(_) => self.size(value) <= self.bytes,
            Op::Convert(operand) => self.has_low_bits(operand),
            Op::Select(condition, then, otherwise) => {
                self.can_test(condition) && self.has_low_bits(then) && self.has_low_bits(otherwise)
            }
            _ if self.size(value) < self.bytes => false,
            Op::Index(_) => true,
            Op::Unary(UnaryOp::Negate | UnaryOp::Complement, operand) => self.has_low_bits(operand),
            // x86 cannot multiply single bytes.
            Op::Binary(Mul | Div | Rem, ..) if self.bytes == 1 => false,
            Op::Binary(Add | Sub | Mul | BitAnd | BitOr | BitXor, left, right) => {
                self.has_low_bits(left) && self.has_low_bits(right)
            }
            Op::Binary(op @ (Shl | Shr | Div | Rem), left, right) => {
                let allowed = if matches!(op, Shl | Shr) { 0..8 * i128::from(self.bytes) } else { 1..i128::MAX };
                matches!(right.op, Op::Int(number) if allowed.contains(&number))
                    && if *op == Shl { self.has_low_bits(left) } else { self.are_exact([left, right]) }
            }
            Op::Binary(..) | Op::Unary(UnaryOp::Not, _) | Op::Test(_) => self.can_test(value),
            Op::Call("abs", arguments) => self.is_exact_in(&arguments[0], Scalar::signed_of(self.bytes)),
            _ => false,
        }
    }

    /// Whether lanes of this width can tell if a value is zero.
    fn can_test(self, value: &Value) -> bool {
        match &value.op {
            _ if !self.varies(value) => true,
            Op::Test(_) => true,
            Op::Unary(UnaryOp::Not, operand) => self.can_test(operand),
            Op::Binary(BinaryOp::And | BinaryOp::Or, left, right) => self.can_test(left) && self.can_test(right),
            Op::Binary(op, left, right) if op.is_comparison() => self.are_exact([left, right]),
            _ => self.types().into_iter().any(|ty| self.is_exact_in(value, ty)),
        }
    }
}
