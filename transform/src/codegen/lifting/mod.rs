//! Finds clamps, extremes and distances among integer vectors, however the source spells them.
//!
//! ```text
//! uchar(select(ne(and(%v, -256), 0), shr(neg(%v), 31), %v))  =>  uchar(min(max(%v, 0), 255))
//! select(gt(%a, %b), sub(%a, %b), sub(%b, %a))               =>  abs_diff(%a, %b)
//! ```
//!
//! Narrowing then has one form of each to look for.

mod choices;
mod clamps;

use super::ranges::Ranges;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Builder, Function, Op, Value};
use crate::model::Interval;
use clamps::Clamps;

pub fn run(function: &mut Function) {
    let is_candidate =
        |function: &Function, value: Value| function.ty(value).is_vector() && function.ty(value).is_integer();
    if !function.body.all_instrs().flat_map(|instr| &instr.results).any(|&result| is_candidate(function, result)) {
        return;
    }
    let (mut ranges, mut clamps, uses) = (Ranges::default(), Clamps::default(), function.use_counts());
    function.rewrite(|builder, instr| {
        let result = instr.results.first().copied().filter(|&it| instr.blocks.is_empty() && is_candidate(builder, it));
        builder.push(instr);
        let Some(result) = result else { return };
        let lifted = clamps
            .lifted(builder, result, &mut ranges)
            .or_else(|| extreme(builder, result, &mut ranges))
            .or_else(|| distance(builder, result, &mut ranges))
            .or_else(|| {
                choices::factored(builder, result, &uses, &mut |builder, operands| {
                    let choice = builder.same(Op::Select, &operands);
                    let lifted = distance(builder, choice, &mut ranges).unwrap_or(choice);
                    builder.convert(lifted, builder.ty(choice).scalar)
                })
            });
        if let Some(lifted) = lifted {
            let lifted = builder.convert(lifted, builder.ty(result).scalar);
            builder.replace(result, lifted);
        }
    });
}

/// A `select` on the order of two integers: the greater and the less where it holds, and then its two sides.
fn ordered_choice(function: &Function, value: Value) -> Option<([Value; 2], [Value; 2])> {
    let (Op::Select, &[condition, then, otherwise]) = function.parts(value)? else { return None };
    let (&Op::Binary(op), &[left, right]) = function.parts(condition)? else { return None };
    match op {
        _ if !function.ty(left).is_vector() || !function.ty(left).is_integer() => None,
        BinaryOp::Gt | BinaryOp::Ge => Some(([left, right], [then, otherwise])),
        BinaryOp::Lt | BinaryOp::Le => Some(([right, left], [then, otherwise])),
        _ => None,
    }
}

/// Simplification has found those whose sides have the type that is compared.
fn extreme(builder: &mut Builder, value: Value, ranges: &mut Ranges) -> Option<Value> {
    let ([greater, less], [then, otherwise]) = ordered_choice(builder, value)?;
    let mut is = |side: Value, compared: Value| ranges.are_equal(builder, side, compared);
    let op = match () {
        _ if is(then, greater) && is(otherwise, less) => Op::Max,
        _ if is(then, less) && is(otherwise, greater) => Op::Min,
        _ => return None,
    };
    Some(builder.same(op, &[greater, less]))
}

/// A value without its assumptions, or the conversions that keep all its bits.
fn bare(function: &Function, value: Value) -> Value {
    match function.parts(function.uncast(value)) {
        Some((Op::Assume(_), &[assumed])) => bare(function, assumed),
        _ => function.uncast(value),
    }
}

fn are_same_bits(function: &Function, first: Value, second: Value) -> bool {
    let [first, second] = [first, second].map(|value| bare(function, value));
    match (function.parts(first), function.parts(second)) {
        (Some((Op::Convert, &[one])), Some((Op::Convert, &[other]))) => {
            one == other && function.ty(one).is_integer() && function.bytes(first) == function.bytes(second)
        }
        _ => first == second,
    }
}

/// Whether a value has the bits of `left - right`, which have its size.
fn is_difference(function: &Function, value: Value, [left, right]: [Value; 2]) -> bool {
    let is = |first: Value, second: Value| are_same_bits(function, first, second);
    match function.parts(bare(function, value)) {
        _ if function.constant(right) == Some(0) && is(value, left) => true,
        Some((Op::Unary(UnaryOp::Negate), &[negated])) => is_difference(function, negated, [right, left]),
        Some((Op::Binary(BinaryOp::Sub), &[first, second])) => is(first, left) && is(second, right),
        _ => false,
    }
}

fn distance(builder: &mut Builder, value: Value, ranges: &mut Ranges) -> Option<Value> {
    let parts = |value: Value| builder.parts(bare(builder, value));
    let mut pair = match builder.parts(value)? {
        (Op::AbsDiff, &[left, right]) => [left, right],
        (Op::Select, _) => {
            let ([greater, less], [then, otherwise]) = ordered_choice(builder, value)?;
            let is_distance =
                is_difference(builder, then, [greater, less]) && is_difference(builder, otherwise, [less, greater]);
            is_distance.then_some([greater, less])?
        }
        (Op::Binary(BinaryOp::Sub), &[left, right]) => match (parts(left)?, parts(right)?) {
            ((Op::Max, &[a, b]), (Op::Min, &[c, d])) if [a, b] == [c, d] || [a, b] == [d, c] => [a, b],
            // `(x ^ sign) - sign`
            ((Op::Binary(BinaryOp::BitXor), flipped), (Op::Binary(BinaryOp::Shr), &[signed, count])) => {
                let is_sign = builder.constant(count) == Some(8 * i128::from(builder.lane_bytes(signed)) - 1)
                    && !builder.model.is_unsigned(builder.ty(signed).scalar);
                let has = |wanted: Value| flipped.iter().any(|&it| are_same_bits(builder, it, wanted));
                (is_sign && has(signed) && has(right)).then_some(())?;
                let zero = builder.ty(signed);
                [signed, builder.int(zero, 0)]
            }
            _ => return None,
        },
        _ => return None,
    };
    if builder.constant(pair[0]) == Some(0) {
        pair.reverse();
    }
    let ty = builder.ty(pair[0]);
    if builder.constant(pair[1]) == Some(0)
        && let Some(terms) = exact_terms(builder, pair[0], ranges)
    {
        pair = terms.map(|term| builder.convert(term, ty.scalar));
    } else if builder.parts(value) == Some((&Op::AbsDiff, &pair)) {
        return None;
    }
    Some(builder.op(Op::AbsDiff, ty.with_scalar(ty.scalar.unsigned()), &pair))
}

/// The two terms of a signed difference that does not wrap.
fn exact_terms(function: &Function, difference: Value, ranges: &mut Ranges) -> Option<[Value; 2]> {
    let (ty, model) = (function.ty(difference).scalar, &function.model);
    let unconverted = ranges.unconverted(function, difference);
    let (Op::Binary(BinaryOp::Sub), &[left, right]) = function.parts(function.uncast(unconverted))? else {
        return None;
    };
    let intervals = [ranges.residues(function, left)?, ranges.residues(function, right)?];
    let whole = Interval::binary(BinaryOp::Sub, intervals[0], intervals[1])?;
    let fits = |interval: &Interval| interval.is_within(model.range(ty));
    let is_exact = intervals.iter().chain([&whole]).all(fits) && !model.is_unsigned(ty);
    (is_exact && function.lane_bytes(left) == model.bytes(ty)).then_some([left, right])
}
