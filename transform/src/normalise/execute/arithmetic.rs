//! C's operators on numbers, with the polynomial that each integer result equals.

use std::sync::Arc;

use super::{ExecResult, RegionExecutor};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::model::{Condition, Index, LARGEST_COEFFICIENT, Op, Rounding, Value};
use crate::normalise::number::{
    ClosedForm, Number, Precondition, SymbolicTest, has_data, is_piecewise_affine, is_within_limits, joined,
};
use crate::types::Scalar;

impl RegionExecutor<'_> {
    fn int(&self, value: i128, ty: Scalar) -> Number {
        Number::constant(value, ty, &self.unit.model)
    }

    pub(super) fn non_wrapping(&mut self, number: &Number) -> Option<ClosedForm> {
        let mut closed_form = self.unwrapped(number.formula()?, number.ty())?;
        // The caller may move high bits down, as a quotient or a comparison does.
        closed_form.preconditions.iter_mut().for_each(|precondition| precondition.right_bytes = 0);
        Some(closed_form)
    }

    /// The polynomial that an integer equals outright, and not only modulo the size of its type.
    pub(super) fn unwrapped(&mut self, closed_form: &ClosedForm, ty: Scalar) -> Option<ClosedForm> {
        let mut non_wrapping = closed_form.non_wrapping(ty, &self.unit.model)?;
        let signed = self.signed_precondition(&closed_form.index, ty).filter(|_| !closed_form.wraps);
        // Only a subscript relies on a polynomial of data, so the precondition is deferred until one does.
        if has_data(&closed_form.index) {
            non_wrapping.preconditions.extend(signed)
        } else {
            self.assume_no_overflow(signed)
        }
        Some(non_wrapping)
    }

    pub(super) fn convert(&mut self, number: Number, to: Scalar) -> Number {
        let (from, model) = (number.ty(), self.unit.model);
        let value = number.value.clone().converted(to);
        if from == to {
            return number;
        } else if from.is_float() || to.is_float() {
            return Number::data(value);
        } else if let Some(constant) = number.as_constant() {
            return self.int(constant, to);
        } else if to == Scalar::Bool {
            let truth = self.nonzero(number);
            return if truth.test.is_some() { Number { value, ..truth } } else { Number::data(value) };
        }
        let ((least, greatest), (low, high)) = (model.range(from), model.range(to));
        let closed_form = number.polynomial(&model);
        let closed_form = match model.bytes(to) > model.bytes(from) {
            true => self.widened(&closed_form, from),
            false => Some(closed_form.narrowed(model.bytes(to))),
        };
        let may_wrap = number.test.is_none() && (least < low || greatest > high);
        let closed_form =
            closed_form.map(|closed_form| ClosedForm { wraps: closed_form.wraps || may_wrap, ..closed_form });
        Number { test: number.test, ..Number::new(value, closed_form) }
    }

    /// A closed form in a wider type. The low bytes of that are right whether or not the narrow value has wrapped.
    fn widened(&mut self, narrow: &ClosedForm, from: Scalar) -> Option<ClosedForm> {
        let mut wide = self.unwrapped(narrow, from)?;
        for precondition in wide.preconditions.iter_mut().skip(narrow.preconditions.len()).filter(|it| it.is_narrow()) {
            precondition.right_bytes = self.unit.model.bytes(from);
        }
        Some(wide)
    }

    pub(super) fn unary(&mut self, op: UnaryOp, operand: Number) -> Number {
        let (ty, less) = (operand.ty(), i64::from(op == UnaryOp::Complement));
        if let Some(constant) = operand.as_constant().filter(|_| !ty.is_float()) {
            return self.int(-constant - i128::from(less), ty);
        }
        let wraps = self.unit.model.is_unsigned(ty);
        let closed_form = operand.closed_form.map(|closed_form| ClosedForm {
            index: -closed_form.index - less,
            wraps: wraps || closed_form.wraps,
            ..closed_form
        });
        Number::new(Value::new(ty, Op::Unary(op, Arc::new(operand.value))), closed_form)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Number, right: Number) -> ExecResult<Number> {
        use BinaryOp::*;
        let ty = if op.is_comparison() { Scalar::Int } else { left.ty() };
        let value = Value::new(ty, Op::Binary(op, Arc::new(left.value.clone()), Arc::new(right.value.clone())));
        if left.ty().is_float() {
            return Ok(Number::data(value));
        }
        if let Some(folded) = left.as_constant().zip(right.as_constant()).and_then(|(a, b)| fold(op, a, b)) {
            return Ok(self.int(folded, ty));
        }
        if op.is_comparison() {
            let test = self.non_wrapping(&left).zip(self.non_wrapping(&right)).map(|(left, right)| SymbolicTest {
                condition: comparison(op, left.index, right.index),
                preconditions: joined(&left.preconditions, &right.preconditions),
            });
            return Ok(self.tested(value, test));
        }
        let is_invariant = left.closed_form.as_ref().is_some_and(|closed_form| closed_form.index.is_invariant());
        if let (Div | Rem | Shl | Shr | BitAnd, false, Some(closed_form)) = (op, is_invariant, &right.closed_form) {
            self.pin_if_constant(&closed_form.index)?;
        }
        let closed_form = match op {
            Add | Sub | Mul => self.ring_operation(op, &left, &right),
            _ => self.by_constant(op, &left, &right).or_else(|| self.by_parameter(op, &left, &right)),
        };
        Ok(Number::new(value, closed_form))
    }

    /// The closed form of a sum, difference or product. Signed overflow is undefined, so only unsigned results wrap.
    fn ring_operation(&self, op: BinaryOp, left: &Number, right: &Number) -> Option<ClosedForm> {
        let model = &self.unit.model;
        let (a, b) = (left.polynomial(model), right.polynomial(model));
        let wraps = a.wraps || b.wraps || model.is_unsigned(left.ty());
        let preconditions = joined(&a.preconditions, &b.preconditions);
        (is_within_limits(&a.index) && is_within_limits(&b.index)).then(|| {
            let index = match op {
                BinaryOp::Add => a.index + b.index,
                BinaryOp::Sub => a.index - b.index,
                _ => a.index * b.index,
            };
            ClosedForm { index, wraps, preconditions }
        })
    }

    fn by_constant(&mut self, op: BinaryOp, left: &Number, right: &Number) -> Option<ClosedForm> {
        let constant = right.closed_form.as_ref().filter(|_| right.as_constant().is_some())?.index.as_constant()?;
        let power = || (0..24).contains(&constant).then(|| 1 << constant);
        let is_power = |value: i64| value > 0 && value.count_ones() == 1;
        let (divisor, rounding) = match op {
            BinaryOp::Shl => return self.ring_operation(BinaryOp::Mul, left, &self.int(power()?.into(), left.ty())),
            BinaryOp::Shr => (power()?, Rounding::Down),
            BinaryOp::Div | BinaryOp::Rem => (constant, Rounding::TowardZero),
            BinaryOp::BitAnd if is_power(constant + 1) => (constant + 1, Rounding::Down),
            BinaryOp::BitAnd if is_power(-constant) => (-constant, Rounding::Down),
            _ => return None,
        };
        if !(1..=LARGEST_COEFFICIENT).contains(&divisor) {
            return None;
        }
        // Low bits are the same whether or not the operand has wrapped.
        let keeps_low_bits = op == BinaryOp::BitAnd && constant >= 0;
        let closed_form = if keeps_low_bits { left.formula()?.clone() } else { self.non_wrapping(left)? };
        let quotient = self.quotient(&closed_form.index, divisor, rounding);
        let index = match op {
            BinaryOp::Shr | BinaryOp::Div => quotient,
            BinaryOp::BitAnd if !keeps_low_bits => quotient * divisor,
            _ => closed_form.index - quotient * divisor,
        };
        Some(ClosedForm { index, wraps: false, preconditions: closed_form.preconditions })
    }

    /// A quotient by a constant: a parameter where possible, since that keeps sets convex and their projections exact.
    pub(super) fn quotient(&mut self, numerator: &Index, divisor: i64, rounding: Rounding) -> Index {
        if numerator.as_constant().is_some() || numerator.exact_quotient(divisor).is_some() {
            return numerator.clone().quotient(divisor, rounding);
        }
        let derived = match rounding {
            Rounding::TowardZero => self.draft.params.derive(BinaryOp::Div, numerator, &divisor.into()),
            Rounding::Down if divisor.count_ones() == 1 => {
                self.draft.params.derive(BinaryOp::Shr, numerator, &i64::from(divisor.ilog2()).into())
            }
            Rounding::Down => None,
        };
        derived.unwrap_or_else(|| {
            let is_natural = rounding == Rounding::Down || self.proves(&[Precondition::at_least(numerator.clone(), 0)]);
            numerator.clone().quotient(divisor, if is_natural { Rounding::Down } else { rounding })
        })
    }

    fn by_parameter(&mut self, op: BinaryOp, left: &Number, right: &Number) -> Option<ClosedForm> {
        let (a, b) = (self.non_wrapping(left)?, self.non_wrapping(right)?);
        let preconditions = joined(&a.preconditions, &b.preconditions);
        if let Some(index) = self.draft.params.derive(op, &a.index, &b.index) {
            return Some(ClosedForm { index, wraps: op == BinaryOp::Shl, preconditions });
        }
        let index = match op {
            BinaryOp::Shl => a.index * self.draft.params.derive(op, &1.into(), &b.index)?,
            BinaryOp::Rem => self.periodic(a.index, &b.index)?,
            _ => return None,
        };
        Some(ClosedForm { index, wraps: op == BinaryOp::Shl, preconditions })
    }

    /// A remainder that wraps round a boundary, as `(i + 1) % n` and `(i + offset + n) % n` do.
    fn periodic(&mut self, value: Index, period: &Index) -> Option<Index> {
        const MOST_PERIODS: i64 = 3;
        let less = |periods: i64| value.clone() - period.clone() * periods;
        let periods = (1..=MOST_PERIODS).find(|&periods| {
            self.proves(&[Precondition::at_least(value.clone(), 0), Precondition::at_least(-less(periods), 1)])
        })?;
        let wrapped = |below, periods| Index::select(Condition::NonNegative(less(periods)), less(periods), below);
        Some((1..periods).fold(value.clone(), wrapped))
    }

    /// The 1 or 0 that `value` computes, as a test on counters and parameters where that is proved.
    pub(super) fn tested(&mut self, value: Value, test: Option<SymbolicTest>) -> Number {
        let Some(test) = test else { return Number::data(value) };
        let params = &mut self.draft.params;
        let linear = test.condition.map(&mut |operand| params.linear(operand));
        if !linear.operands().into_iter().all(|operand| is_piecewise_affine(operand) && is_within_limits(operand)) {
            return Number { value, closed_form: None, test: Some(test) };
        }
        // The guard bounds whatever is in a test, which would be unfair to a 64-bit seed or mask.
        let is_wide = |var: Var| params.depends_on(var, &|param| params.model.bytes(param.ty) >= 8);
        let is_fair = linear.any_var(&|var| !var.is_param()) || !linear.any_var(&is_wide);
        let is_proved = is_fair && self.proves(&test.preconditions);
        if let Some(holds) = linear.as_constant().filter(|_| is_proved) {
            return self.int(holds.into(), value.ty);
        }
        let preconditions = if is_proved { Vec::new() } else { test.preconditions };
        let closed_form = ClosedForm {
            index: Index::select(linear.clone(), 1.into(), 0.into()),
            wraps: false,
            preconditions: preconditions.clone(),
        };
        let value = if is_proved { Value::new(value.ty, Op::Test(linear)) } else { value };
        Number {
            test: Some(SymbolicTest { condition: test.condition, preconditions }),
            ..Number::new(value, Some(closed_form))
        }
    }

    /// A value that is true when `number` is, with its test if it has one.
    pub(super) fn nonzero(&mut self, number: Number) -> Number {
        if let Op::Test(_) = number.value.op {
            return number;
        } else if let Some(constant) = number.as_constant() {
            return self.int((constant != 0).into(), Scalar::Int);
        }
        let test = number.test.clone().or_else(|| {
            let closed_form = self.non_wrapping(&number)?;
            let op = if self.unit.model.is_unsigned(number.ty()) { BinaryOp::Gt } else { BinaryOp::Ne };
            Some(SymbolicTest {
                condition: comparison(op, closed_form.index, Index::default()),
                preconditions: closed_form.preconditions,
            })
        });
        if test.is_none() { number } else { self.tested(number.value.truth(), test) }
    }

    pub(super) fn negation(&mut self, truth: Number) -> Number {
        if let Some(constant) = truth.as_constant() {
            return self.int((constant == 0).into(), Scalar::Int);
        }
        let test = truth.test.map(|test| SymbolicTest { condition: test.condition.negated(), ..test });
        self.tested(truth.value.negated(), test)
    }
}

pub(super) fn comparison(op: BinaryOp, left: Index, right: Index) -> Condition {
    match op {
        BinaryOp::Lt => Condition::at_least(right, left + 1),
        BinaryOp::Le => Condition::at_least(right, left),
        BinaryOp::Gt => Condition::at_least(left, right + 1),
        BinaryOp::Ge => Condition::at_least(left, right),
        BinaryOp::Eq => Condition::equal(left, right),
        _ => Condition::equal(left, right).negated(),
    }
}

/// Folds an operation on constants, modulo 2 to the 128. `None` if it is undefined.
fn fold(op: BinaryOp, left: i128, right: i128) -> Option<i128> {
    use BinaryOp::*;
    let shift = || u32::try_from(right).ok().filter(|&shift| shift < 64);
    Some(match op {
        Add => left + right,
        Sub => left - right,
        Mul => left.wrapping_mul(right),
        Div => left.checked_div(right)?,
        Rem => left.checked_rem(right)?,
        Shl => left << shift()?,
        Shr => left >> shift()?,
        BitAnd => left & right,
        BitOr => left | right,
        BitXor => left ^ right,
        Lt => (left < right).into(),
        Le => (left <= right).into(),
        Gt => (left > right).into(),
        Ge => (left >= right).into(),
        Eq => (left == right).into(),
        Ne => (left != right).into(),
        And | Or => return None,
    })
}
