//! Takes a sum apart into products, in wrapping arithmetic.

use super::{Narrower, narrowable};
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Builder, Function, Op, Type, Value};
use crate::model::Interval;
use crate::types::Scalar;

#[derive(Clone, Copy)]
pub enum Factor {
    Value(Value),
    Constant(i128),
}

#[derive(Clone, Copy)]
pub struct Term {
    /// The product of the factors.
    pub value: Value,
    pub is_negated: bool,
    /// A term that is no product has 1 for its second.
    pub factors: [Factor; 2],
}

/// A term, or a constant, as factors that a multiply-add can take.
#[derive(Clone, Copy)]
pub struct Product {
    pub factors: [Factor; 2],
    pub is_negated: bool,
    pub interval: Interval,
}

impl Narrower {
    /// The terms of a value, and a constant, whose sum has so many of its low bytes. A part of the sum is taken apart
    /// only if nothing else uses it, and if it `opens`.
    pub(super) fn terms(
        &mut self,
        function: &Function,
        sum: Value,
        bytes: u32,
        opens: &dyn Fn(&mut Self, Value) -> bool,
    ) -> (Vec<Term>, i128) {
        let (mut terms, mut constant, mut pending) = (Vec::new(), 0, vec![(sum, false, true)]);
        let signed = |number: i128| function.model.wrapped(number, Scalar::signed_of(bytes));
        while let Some((value, is_negated, is_whole)) = pending.pop() {
            if let Some(number) = function.constant(value) {
                constant = signed(if is_negated { constant - number } else { constant + number });
                continue;
            }
            let is_own = is_whole || self.uses.get(value.number()) == Some(&1);
            let definition = narrowable(function, value).filter(|_| is_own && function.lane_bytes(value) >= bytes);
            let factor =
                |value: Value| function.constant(value).map_or(Factor::Value(value), |it| Factor::Constant(signed(it)));
            let factors = match definition.as_ref().map(|(op, operands)| (op, &operands[..])) {
                Some((Op::Convert, &[operand]))
                    if function.ty(operand).is_integer() && function.lane_bytes(operand) >= bytes =>
                {
                    pending.push((operand, is_negated, is_whole));
                    continue;
                }
                Some((Op::Unary(UnaryOp::Negate), &[operand])) => {
                    pending.push((operand, !is_negated, false));
                    continue;
                }
                Some((&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[left, right]))
                    if is_whole || opens(self, value) =>
                {
                    pending.extend([(right, is_negated != (op == BinaryOp::Sub), false), (left, is_negated, false)]);
                    continue;
                }
                Some((Op::Binary(BinaryOp::Mul), &[left, right])) => [factor(left), factor(right)],
                Some((Op::Binary(BinaryOp::Shl), &[left, count]))
                    if let Some(count @ 0..15) = function.constant(count) =>
                {
                    [factor(left), Factor::Constant(1 << count)]
                }
                _ => [Factor::Value(value), Factor::Constant(1)],
            };
            terms.push(Term { value, is_negated, factors });
        }
        (terms, constant)
    }

    pub(super) fn factor_range(&mut self, function: &Function, factor: Factor, bytes: u32) -> Interval {
        match factor {
            Factor::Value(value) => self.low_range(function, value, bytes),
            Factor::Constant(number) => Interval::new(number, number),
        }
    }

    /// A term as factors of these types, in a sum of so many bytes. A constant factor takes the sign if it can.
    pub(super) fn product(
        &mut self,
        function: &Function,
        term: Term,
        types: [Scalar; 2],
        bytes: u32,
    ) -> Option<Product> {
        let [first, second] = term.factors;
        let negated =
            |factor: Factor| if let Factor::Constant(it) = factor { Some(Factor::Constant(-it)) } else { None };
        let absorbed = negated(second).map(|it| [first, it]).or(negated(first).map(|it| [it, second]));
        let forms = absorbed
            .filter(|_| term.is_negated)
            .map(|it| (it, false))
            .into_iter()
            .chain([(term.factors, term.is_negated)]);
        let mut orders = forms
            .flat_map(|([first, second], is_negated)| [([first, second], is_negated), ([second, first], is_negated)]);
        let mut comes_in = |factor: Factor, ty: Scalar| match factor {
            Factor::Value(value) => self.comes_in(function, value, ty, bytes),
            Factor::Constant(number) => function.model.wrapped(number, ty) == number,
        };
        let (factors, is_negated) = orders.find(|(factors, _)| (0..2).all(|at| comes_in(factors[at], types[at])))?;
        let [left, right] = factors.map(|factor| self.factor_range(function, factor, bytes));
        Some(Product { factors, is_negated, interval: Interval::binary(BinaryOp::Mul, left, right)? })
    }

    pub(super) fn factor(&mut self, builder: &mut Builder, factor: Factor, ty: Type) -> Value {
        match factor {
            Factor::Value(value) => self.as_type(builder, value, ty.scalar),
            Factor::Constant(number) => builder.int(ty, number),
        }
    }
}

/// The wrapping sum of some lanes of one size, each of which may be negated.
pub fn total(builder: &mut Builder, mut parts: Vec<(Value, bool)>) -> Value {
    let first = parts.iter().position(|&(_, is_negated)| !is_negated).map(|at| parts.remove(at).0);
    let ty = builder.ty(first.unwrap_or_else(|| parts[0].0));
    let first = first.unwrap_or_else(|| builder.int(ty, 0));
    parts.into_iter().fold(first, |sum, (part, is_negated)| {
        let [sum, part] = [sum, part].map(|value| builder.convert(value, ty.scalar.unsigned()));
        builder.binary(if is_negated { BinaryOp::Sub } else { BinaryOp::Add }, sum, part)
    })
}
