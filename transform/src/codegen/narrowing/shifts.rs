//! Narrows shifts, and finds the averages and the high halves of products that they spell.
//!
//! ```text
//! short(shr(mul(int(%a: short16), int(%b: short16)), 16))  =>  mul_high(%a, %b)
//! ```

use super::terms::{Factor, Term};
use super::{Narrower, unsigned};
use crate::ast::{BinaryOp, UnaryOp};
use crate::codegen::selection::rule_for;
use crate::ir::{Builder, Function, Op, Value};
use crate::model::Interval;
use crate::types::Scalar;

/// A right shift that one or a few instructions do in the lanes of its operands.
enum FixedPoint {
    /// It rounds down unless it `rounds`.
    Average { pair: [Value; 2], ty: Scalar, rounds: bool },
    /// Only 16 bits of the result are known.
    Q15([Value; 2]),
    /// The same, of half a sum or a difference that needs 17 bits. Both terms come in `ty`.
    Half { pair: [Value; 2], ty: Scalar, op: BinaryOp, rounds: bool },
    /// The same. Each factor comes in its type.
    Product { pair: [Value; 2], types: [Scalar; 2], count: i128 },
    /// The same, of bit 16 on. All three are unsigned shorts, and the sum may need 17 bits.
    ProductOfSum { terms: [Value; 2], factor: Value },
}

impl Narrower {
    pub(super) fn shift(&mut self, builder: &mut Builder, value: Value, bytes: u32) -> Value {
        let Some((&Op::Binary(op), &[shifted, count])) = builder.parts(value) else { unreachable!("it is a shift") };
        let (own, bits) = (builder.lane_bytes(value), |bytes: u32| 8 * i128::from(bytes));
        let Some(number) = builder.constant(count).filter(|number| (0..bits(own)).contains(number)) else {
            let pair = [shifted, count].map(|operand| self.whole(builder, operand));
            return self.in_place_of(builder, value, builder.ty(value), &pair);
        };
        let ty = match self.as_fixed_point(builder, value) {
            Some(found @ FixedPoint::Average { .. }) => return self.emitted(builder, found),
            Some(found) if bytes <= 2 => return self.emitted(builder, found),
            _ if op == BinaryOp::Shl && bytes < own => unsigned(bytes),
            _ if op == BinaryOp::Shl => builder.ty(value).scalar,
            _ => {
                // The bits above those that are asked for need not be right.
                let exact = self.exact_type(builder, &[shifted], bytes);
                let enough = [2, 4]
                    .into_iter()
                    .find(|&it| number + bits(bytes) <= bits(it) && it >= self.natural(builder, shifted));
                if let Some(enough) = enough.filter(|&enough| enough < builder.model.bytes(exact)) {
                    let low = self.as_type(builder, shifted, unsigned(enough));
                    let middle = builder.binary_with(op, low, number);
                    return builder.convert(middle, unsigned(bytes));
                }
                exact
            }
        };
        let (shifted, most) = (self.as_type(builder, shifted, ty), bits(builder.model.bytes(ty)) - 1);
        match () {
            _ if number > most && builder.model.is_unsigned(ty) => builder.int(builder.ty(shifted), 0),
            _ if builder.ty(shifted) == builder.ty(count) => {
                self.in_place_of(builder, value, builder.ty(count), &[shifted, count])
            }
            _ => builder.binary_with(op, shifted, number.min(most)),
        }
    }

    /// The size of the lanes in which a right shift gives its whole result, if it is a fixed-point operation.
    pub(super) fn fixed_point_bytes(&mut self, function: &Function, value: Value) -> Option<u32> {
        Some(match self.as_fixed_point(function, value)? {
            FixedPoint::Average { ty, .. } => function.model.bytes(ty),
            _ => 2,
        })
    }

    fn as_fixed_point(&mut self, function: &Function, value: Value) -> Option<FixedPoint> {
        let (Op::Binary(BinaryOp::Shr), &[shifted, count]) = function.parts(value)? else { return None };
        let (count, own) = (function.constant(count)?, function.lane_bytes(value));
        let (terms, constant) = self.terms(function, shifted, own, &|_, _| true);
        let factors = |term: &Term| match (term.is_negated, term.factors) {
            (false, [Factor::Value(left), Factor::Value(right)]) => Some([left, right]),
            (false, _) => {
                function.parts(term.value).filter(|it| *it.0 == Op::Binary(BinaryOp::Mul)).map(|it| [it.1[0], it.1[1]])
            }
            _ => None,
        };
        match (&terms[..], constant, count) {
            (&[first, second], 0 | 1, 1) => {
                let (pair, op) = match (first.is_negated, second.is_negated, constant) {
                    (false, false, _) => ([first.value, second.value], BinaryOp::Add),
                    (false, true, 0) => ([first.value, second.value], BinaryOp::Sub),
                    (true, false, 0) => ([second.value, first.value], BinaryOp::Sub),
                    _ => return None,
                };
                let mut types =
                    [Scalar::UChar, Scalar::UShort].into_iter().filter(|&ty| function.model.bytes(ty) < own);
                let (rounds, is_sum) = (constant == 1, op == BinaryOp::Add);
                if let Some(ty) = types.find(|&ty| is_sum && self.has_fixed_point(function, &Op::Average, pair, ty)) {
                    return Some(FixedPoint::Average { pair, ty, rounds });
                }
                (own >= 4 && function.model.bytes(self.exact_type(function, &[shifted], 1)) > 2).then_some(())?;
                let mut types = [Scalar::Short, Scalar::UShort].into_iter();
                let ty = types.find(|&ty| pair.iter().all(|&term| self.comes_in(function, term, ty, own)))?;
                Some(FixedPoint::Half { pair, ty, op, rounds })
            }
            ([product], 0x4000, 15) if own >= 4 => {
                let pair = factors(product)?;
                self.has_fixed_point(function, &Op::MulQ15, pair, Scalar::Short).then_some(FixedPoint::Q15(pair))
            }
            ([product], 0, 1..32) if own >= 4 && function.model.bytes(self.exact_type(function, &[shifted], 1)) > 2 => {
                let pair = factors(product)?;
                let shared = [Scalar::UShort, Scalar::Short].map(|ty| [ty; 2]);
                let mixed = [[Scalar::Short, Scalar::UShort], [Scalar::UShort, Scalar::Short]];
                let mut all = shared.into_iter().chain(mixed);
                let Some(types) = all.find(|types| (0..2).all(|at| self.comes_in(function, pair[at], types[at], own)))
                else {
                    let mut orders = [pair, [pair[1], pair[0]]].into_iter().filter(|_| count == 16);
                    return orders.find_map(|pair| self.as_product_of_sum(function, pair));
                };
                rule_for(function, &Op::MulHigh, &[types[0]], function.ty(value).lanes, types[0])?;
                // Past 16, the sign of the product counts.
                let [first, second] = pair.map(|factor| self.low_range(function, factor, own));
                let is_exact =
                    self.range(function, shifted).is_within(Interval::binary(BinaryOp::Mul, first, second)?.ends());
                (count <= 16 || is_exact).then_some(FixedPoint::Product { pair, types, count })
            }
            _ => None,
        }
    }

    fn as_product_of_sum(&mut self, function: &Function, [sum, factor]: [Value; 2]) -> Option<FixedPoint> {
        let (Op::Binary(BinaryOp::Add), &[left, right]) = function.parts(function.uncast(sum))? else { return None };
        let mut has_product =
            |term: Value| self.has_fixed_point(function, &Op::MulHigh, [term, factor], Scalar::UShort);
        (has_product(left) && has_product(right)).then_some(FixedPoint::ProductOfSum { terms: [left, right], factor })
    }

    fn emitted(&mut self, builder: &mut Builder, found: FixedPoint) -> Value {
        match found {
            FixedPoint::Average { pair, ty, rounds } => {
                let [left, right] = pair.map(|operand| self.as_type(builder, operand, ty));
                let average = builder.same(Op::Average, &[left, right]);
                if rounds {
                    return average;
                }
                let differing = builder.binary(BinaryOp::BitXor, left, right);
                let is_odd = builder.binary_with(BinaryOp::BitAnd, differing, 1);
                builder.binary(BinaryOp::Sub, average, is_odd)
            }
            FixedPoint::Half { pair, ty, op, rounds } => {
                let pair = pair.map(|operand| self.as_type(builder, operand, ty));
                half(builder, pair, op, rounds)
            }
            FixedPoint::ProductOfSum { terms: [left, right], factor } => {
                let [left, right, factor] = [left, right, factor].map(|it| self.as_type(builder, it, Scalar::UShort));
                let sum = builder.binary(BinaryOp::Add, left, right);
                let (high, carries) =
                    (builder.same(Op::MulHigh, &[sum, factor]), builder.binary(BinaryOp::Lt, sum, left));
                let carried = builder.zeroed(carries, factor);
                builder.binary(BinaryOp::Add, high, carried)
            }
            FixedPoint::Q15(pair) => {
                let pair = pair.map(|operand| self.as_type(builder, operand, Scalar::Short));
                builder.same(Op::MulQ15, &pair)
            }
            FixedPoint::Product { pair, types, count } => {
                let pair = [0, 1].map(|at| self.as_type(builder, pair[at], types[at]));
                shifted_product(builder, pair, count)
            }
        }
    }
}

/// Half the sum or the difference of two 16-bit terms: half the bits that differ, and the carries or the borrows.
fn half(builder: &mut Builder, [left, right]: [Value; 2], op: BinaryOp, rounds: bool) -> Value {
    let differing = builder.binary(BinaryOp::BitXor, left, right);
    let half = builder.binary_with(BinaryOp::Shr, differing, 1);
    let [left, right, half] = [left, right, half].map(|value| builder.convert(value, Scalar::UShort));
    if rounds {
        let either = builder.binary(BinaryOp::BitOr, left, right);
        return builder.binary(BinaryOp::Sub, either, half);
    }
    let left = if op == BinaryOp::Sub { builder.unary(UnaryOp::Complement, left) } else { left };
    let carries = builder.binary(BinaryOp::BitAnd, left, right);
    builder.binary(op, half, carries)
}

/// Sixteen bits of the product of two 16-bit factors, from bit `count` on.
fn shifted_product(builder: &mut Builder, mut pair: [Value; 2], mut count: i128) -> Value {
    for factor in &mut pair {
        let (ty, scaled) =
            (builder.ty(*factor), builder.constant(*factor).filter(|_| count < 16).map(|it| it << (16 - count)));
        if let Some(scaled) = scaled.filter(|&scaled| builder.model.wrapped(scaled, ty.scalar) == scaled) {
            (*factor, count) = (builder.int(ty, scaled), 16);
        }
    }
    let [left, right] = pair.map(|factor| builder.convert(factor, Scalar::UShort));
    let high = match pair.map(|factor| builder.ty(factor).scalar) {
        [first, second] if first == second => builder.same(Op::MulHigh, &pair),
        // As unsigned, a negative factor is 65536 too great.
        [first, _] => {
            let (signed, other) = if first == Scalar::Short { (pair[0], right) } else { (pair[1], left) };
            let sign = builder.binary_with(BinaryOp::Shr, signed, 15);
            let sign = builder.convert(sign, Scalar::UShort);
            let (high, excess) =
                (builder.same(Op::MulHigh, &[left, right]), builder.binary(BinaryOp::BitAnd, sign, other));
            let high = builder.binary(BinaryOp::Sub, high, excess);
            builder.convert(high, Scalar::Short)
        }
    };
    match count {
        16 => high,
        17.. => builder.binary_with(BinaryOp::Shr, high, count - 16),
        _ => {
            let (high, low) = (builder.convert(high, Scalar::UShort), builder.binary(BinaryOp::Mul, left, right));
            let parts =
                [builder.binary_with(BinaryOp::Shl, high, 16 - count), builder.binary_with(BinaryOp::Shr, low, count)];
            builder.binary(BinaryOp::BitOr, parts[0], parts[1])
        }
    }
}
