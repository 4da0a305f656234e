//! Adds neighbouring lanes while they are narrow, in a sum whose order is free.
//!
//! ```text
//! partial_sum 4 (mul(int(%a: uchar32), int(%b: schar32)))  =>  dot(dot(%a, %b), 1), if %a is below 128
//! partial_sum 4 (abs_diff(int(%a: uchar32), int(%b)))      =>  sad(%a, %b)
//! ```

use super::Narrower;
use super::terms::{Factor, Product, Term, total};
use crate::ast::BinaryOp;
use crate::codegen::selection::rule_for;
use crate::ir::{Builder, Op, Type, Value};
use crate::model::Interval;
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;

const BYTES: u32 = 4;

/// Sums in 16-bit lanes, half as many as the terms have.
#[derive(Clone, Copy)]
struct Shorts {
    lanes: Value,
    interval: Interval,
    is_negated: bool,
}

impl Narrower {
    pub(super) fn partial_sum(&mut self, builder: &mut Builder, sum: Value, ty: Type) -> Value {
        let (mut parts, mut shorts) = (Vec::new(), Vec::new());
        if builder.model.bytes(ty.scalar) == BYTES {
            let is_sum_of_products = |this: &mut Self, part: Value| !this.comes_in(builder, part, Scalar::UChar, BYTES);
            let (terms, constant) = self.terms(builder, sum, BYTES, &is_sum_of_products);
            let mut wide = Vec::from_iter((constant != 0).then(|| (builder.int(builder.ty(sum), constant), false)));
            for &term in &terms {
                if let Some(sums) = self.byte_products(builder, term) {
                    add_shorts(builder, &mut shorts, sums);
                } else if let Some(part) = self.distances(builder, term).or_else(|| self.short_products(builder, term))
                {
                    parts.push(part);
                } else {
                    wide.push((self.low(builder, term.value, BYTES), term.is_negated));
                }
            }
            parts.extend(shorts.into_iter().map(|Shorts { lanes, is_negated, .. }| {
                let ones = builder.int(builder.ty(lanes), 1);
                (dot(builder, [lanes, ones]), is_negated)
            }));
            parts.extend((!parts.is_empty() && !wide.is_empty()).then(|| (total(builder, wide), false)));
        }
        if parts.is_empty() {
            parts.push((self.whole(builder, sum), false));
        }
        parts.iter_mut().for_each(|(part, _)| *part = with_lanes(builder, *part, ty.lanes));
        total(builder, parts)
    }

    fn distances(&mut self, builder: &mut Builder, term: Term) -> Option<(Value, bool)> {
        let bytes = builder.ty(term.value).with_scalar(Scalar::UChar);
        let lanes = Some(bytes.lanes.max(NARROWEST_REGISTER)).filter(|&lanes| lanes <= 2 * bytes.lanes)?;
        rule_for(builder, &Op::SumOfDistances, &[bytes.scalar], lanes, Scalar::UInt)?;
        let is_byte = |this: &mut Self, builder: &Builder, value: Value| {
            let source = this.ranges.unconverted(builder, value);
            this.range(builder, value).is_within((0, 255))
                && (builder.lane_bytes(source) == 1 || this.natural(builder, value) == 1)
        };
        let unconverted = self.ranges.unconverted(builder, term.value);
        let pair = match builder.parts(unconverted) {
            Some((Op::AbsDiff, &[left, right])) if is_byte(self, builder, left) && is_byte(self, builder, right) => {
                [left, right].map(Factor::Value)
            }
            _ if is_byte(self, builder, term.value) => [Factor::Value(term.value), Factor::Constant(0)],
            _ => return None,
        };
        let pair = pair.map(|operand| {
            let operand = self.factor(builder, operand, bytes);
            with_lanes(builder, operand, lanes)
        });
        Some((builder.op(Op::SumOfDistances, Type { scalar: Scalar::UInt, lanes: lanes / 4 }, &pair), term.is_negated))
    }

    /// The sums of neighbouring products of bytes, if those fit 16 bits.
    fn byte_products(&mut self, builder: &mut Builder, term: Term) -> Option<Shorts> {
        let ty = builder.ty(term.value);
        let has_dot = |types: &[Scalar; 2]| rule_for(builder, &Op::Dot, types, ty.lanes, Scalar::Short).is_some();
        let types = [[Scalar::UChar, Scalar::SChar], [Scalar::SChar; 2]].into_iter().find(has_dot)?;
        let doubled = |interval: Interval| {
            Interval::binary(BinaryOp::Add, interval, interval)
                .filter(|it| it.is_within((i16::MIN.into(), i16::MAX.into())))
        };
        if matches!(term.factors[1], Factor::Constant(1)) && self.comes_in(builder, term.value, Scalar::UChar, BYTES) {
            return None;
        }
        if let Some(Product { factors, is_negated, interval }) = self.product(builder, term, types, BYTES) {
            let interval = doubled(interval)?;
            let pair = [0, 1].map(|at| self.factor(builder, factors[at], ty.with_scalar(types[at])));
            return Some(Shorts { lanes: dot(builder, pair), interval, is_negated });
        }
        // A small signed factor is raised until it is unsigned: `a * b` is `(a + 8) * b - 8 * b`.
        let Product { mut factors, is_negated, .. } = self.product(builder, term, [Scalar::SChar; 2], BYTES)?;
        factors.sort_by_key(|&factor| -self.factor_range(builder, factor, BYTES).least());
        let [small, other] = factors.map(|factor| self.factor_range(builder, factor, BYTES));
        let (bias, span) = (-small.least(), small.greatest() - small.least());
        let sums =
            |least, greatest| Interval::binary(BinaryOp::Mul, Interval::new(least, greatest), other).and_then(doubled);
        (sums(0, span).and(sums(bias, bias)).is_some() && bias > 0).then_some(())?;
        let interval = doubled(Interval::binary(BinaryOp::Mul, small, other)?)?;
        let [small, other] = [0, 1].map(|at| self.factor(builder, factors[at], ty.with_scalar(types[at])));
        let bias = builder.int(ty.with_scalar(types[0]), bias);
        let raised = match builder.parts(small) {
            Some((Op::Binary(BinaryOp::Sub), &[raised, less])) if builder.constant(less) == builder.constant(bias) => {
                raised
            }
            _ => builder.binary(BinaryOp::Add, small, bias),
        };
        let [raised, excess] = [raised, bias].map(|factor| dot(builder, [factor, other]));
        let lanes = total(builder, vec![(raised, false), (excess, true)]);
        Some(Shorts { lanes: builder.convert(lanes, Scalar::Short), interval, is_negated })
    }

    fn short_products(&mut self, builder: &mut Builder, term: Term) -> Option<(Value, bool)> {
        let ty = builder.ty(term.value).with_scalar(Scalar::Short);
        rule_for(builder, &Op::Dot, &[ty.scalar], ty.lanes, Scalar::Int)?;
        let Product { factors, is_negated, .. } = self.product(builder, term, [ty.scalar; 2], BYTES)?;
        let pair = factors.map(|factor| self.factor(builder, factor, ty));
        Some((dot(builder, pair), is_negated))
    }
}

fn dot(builder: &mut Builder, pair: [Value; 2]) -> Value {
    let scalar = Scalar::signed_of(2 * builder.lane_bytes(pair[0]));
    builder.op(Op::Dot, Type { scalar, lanes: builder.ty(pair[0]).lanes / 2 }, &pair)
}

/// Adds some sums to the last ones while the total still fits.
fn add_shorts(builder: &mut Builder, all: &mut Vec<Shorts>, more: Shorts) {
    let last = all.last_mut().filter(|last| last.is_negated == more.is_negated);
    let both = last.as_ref().and_then(|last| Interval::binary(BinaryOp::Add, last.interval, more.interval));
    match last.zip(both.filter(|both| both.is_within(builder.model.range(Scalar::Short)))) {
        Some((last, both)) => {
            let lanes = total(builder, vec![(last.lanes, false), (more.lanes, false)]);
            (last.lanes, last.interval) = (builder.convert(lanes, Scalar::Short), both);
        }
        None => all.push(more),
    }
}

/// So many lanes with the same sum.
fn with_lanes(builder: &mut Builder, mut part: Value, lanes: u32) -> Value {
    while builder.ty(part).lanes < lanes {
        let zeros = builder.int(builder.ty(part), 0);
        part = builder.concat(&[part, zeros]);
    }
    match builder.ty(part).lanes / lanes {
        1 => part,
        count => {
            let part = builder.convert(part, builder.ty(part).scalar.unsigned());
            builder.op(Op::PartialSum(count), builder.ty(part).with_lanes(lanes), &[part])
        }
    }
}
