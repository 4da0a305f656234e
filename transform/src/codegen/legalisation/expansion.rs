//! Spells out the operations on one register that have neither a C operator nor a rule.

use super::splitting::extended;
use crate::ast::{BinaryOp, UnaryOp};
use crate::codegen::masks::ramp;
use crate::codegen::reductions::folded;
use crate::codegen::selection::{best_match, conversion_name};
use crate::codegen::speculation::may_raise;
use crate::ir::{Builder, Function, Instr, LANE, Op, Type, Value};
use crate::model::{Index, ReductionOp};
use crate::targets::{NARROWEST_REGISTER, Shuffles};
use crate::types::Scalar;

/// What stands in place of an operation that C cannot spell, or that the compilers spell badly.
pub fn expansion(builder: &mut Builder, instr: &Instr) -> Option<Value> {
    let ty = builder.ty(*instr.results.first()?);
    let has_rule = |builder: &Builder| best_match(builder, instr.result()).is_some();
    Some(match (&instr.op, &instr.operands[..]) {
        (_, operands) if has_stale_lanes(builder, instr) => {
            let doubled: Vec<_> = operands.iter().map(|&operand| builder.concat(&[operand; 2])).collect();
            let whole = builder.op(instr.op.clone(), ty.with_lanes(2 * ty.lanes), &doubled);
            builder.part(whole, 0, 2)
        }
        (Op::PartialSum(_), &[terms]) => folded_to(builder, ReductionOp::Operator(BinaryOp::Add), terms, ty.lanes),
        (Op::Saturate, &[lanes]) => packed(builder, lanes, ty),
        (Op::Convert, &[operand]) if is_from_word(builder, operand, ty) => {
            let filled = filling_register(builder, operand);
            converted(builder, filled, ty.scalar)
        }
        (Op::Convert, &[operand]) if ty.is_vector() => {
            let middle = intermediate_type(builder, builder.ty(operand), ty)?;
            let operand = converted(builder, operand, middle);
            converted(builder, operand, ty.scalar)
        }
        (&Op::Reduce(fold), &[vector]) => reduced(builder, fold, vector),
        (Op::Any, &[mask]) if !has_rule(builder) => {
            let bits = reduced(builder, ReductionOp::Operator(BinaryOp::BitOr), mask);
            builder.binary_with(BinaryOp::Ne, bits, 0)
        }
        (Op::AbsDiff, &[signed, zero])
            if !has_rule(builder) && builder.constant(zero) == Some(0) && builder.ty(signed) != ty =>
        {
            let bits = builder.convert(signed, ty.scalar);
            let negated = builder.unary(UnaryOp::Negate, bits);
            let negated = builder.convert(negated, builder.ty(signed).scalar);
            let magnitude = builder.same(Op::Max, &[signed, negated]);
            builder.convert(magnitude, ty.scalar)
        }
        (Op::AbsDiff, &[left, right]) if !has_rule(builder) => {
            let [greater, less] = [Op::Max, Op::Min].map(|op| {
                let extreme = builder.same(op, &[left, right]);
                builder.convert(extreme, ty.scalar)
            });
            builder.binary(BinaryOp::Sub, greater, less)
        }
        _ => return None,
    })
}

/// gcc 12 computes two floats in a whole register, whose other lanes may hold anything and raise exceptions.
fn has_stale_lanes(function: &Function, instr: &Instr) -> bool {
    let is_half = |&value: &Value| function.ty(value).is_vector() && function.bytes(value) < NARROWEST_REGISTER;
    !function.target().has_half_registers
        && (may_raise(function, instr) || instr.op == Op::QuietLess)
        && instr.operands.iter().chain(&instr.results).all(is_half)
}

/// Whether a conversion takes four bytes of integers to a register or more. gcc would do that in scalar registers.
fn is_from_word(function: &Function, operand: Value, to: Type) -> bool {
    let from = function.ty(operand);
    from.is_vector()
        && from.is_integer()
        && function.bytes(operand) == 4
        && to.bytes(&function.model) >= NARROWEST_REGISTER
        && !function.target().has_half_registers
        && function.target().shuffles >= Shuffles::Zips
}

/// Four bytes of integers, extended until they fill the narrowest register.
fn filling_register(builder: &mut Builder, lanes: Value) -> Value {
    let (ty, mut whole) = (builder.ty(lanes), lanes);
    while builder.bytes(whole) < NARROWEST_REGISTER
        && let Some((Op::Low, &[wider])) = builder.parts(builder.uncast(whole))
    {
        whole = wider;
    }
    if builder.bytes(whole) < NARROWEST_REGISTER {
        let word = builder.op(Op::Bitcast, Scalar::UInt, &[lanes]);
        let words = Type { scalar: Scalar::UInt, lanes: NARROWEST_REGISTER / 4 };
        whole = builder.by_lanes(words, |builder, lane| if lane == 0 { word } else { builder.int(Scalar::UInt, 0) });
    }
    let mut whole = builder.bitcast(whole, ty.scalar);
    if builder.model.is_unsigned(ty.scalar) && builder.target().shuffles >= Shuffles::OfOne {
        // One shuffle then also does the work of any that brought the lanes together.
        let (zeros, all) = (builder.int(builder.ty(whole), 0), builder.ty(whole).lanes);
        let source = |lane: u32| match builder.parts(whole) {
            Some((Op::Shuffle(picks), &[first, second])) if first == second => (first, picks[lane as usize] % all),
            _ => (whole, lane),
        };
        let size = all / ty.lanes;
        let sources = Vec::from_iter((0..all).map(|at| if at % size == 0 { source(at / size) } else { (zeros, at) }));
        let spread = builder.shuffled(&sources);
        return builder.bitcast(spread, Scalar::signed_of(NARROWEST_REGISTER / ty.lanes).unsigned());
    }
    while builder.ty(whole).lanes > ty.lanes {
        [whole, _] = extended(builder, whole);
    }
    whole
}

pub fn index_vector(builder: &mut Builder, index: &Index, ty: Type) -> Value {
    let op = Op::index(index.clone());
    let Some(step) = index.slope(LANE).and_then(|slope| slope.as_constant()).filter(|_| !ty.is_float()) else {
        return builder.by_lanes(ty, |builder, lane| builder.op(op.at_lane(lane), ty.scalar, &[]));
    };
    let unsigned = ty.with_scalar(ty.scalar.unsigned());
    let first = builder.op(op.at_lane(0), unsigned.scalar, &[]);
    let (steps, first) = (ramp(builder, unsigned, step), builder.splat(first, ty.lanes));
    let sum = builder.binary(BinaryOp::Add, steps, first);
    builder.convert(sum, ty.scalar)
}

/// gcc converts lane by lane unless the size at most doubles or halves, so any other conversion goes through this type.
fn intermediate_type(function: &Function, from: Type, to: Type) -> Option<Scalar> {
    let (model, name) = (&function.model, conversion_name(function, from.scalar, to.scalar));
    let (have, want) = (model.bytes(from.scalar), model.bytes(to.scalar));
    let of_size = |bytes| {
        if model.is_unsigned(from.scalar) { Scalar::signed_of(bytes).unsigned() } else { Scalar::signed_of(bytes) }
    };
    match (from.is_float(), to.is_float()) {
        (false, true) if have < 4 => Some(Scalar::Int),
        (true, false) if want < 4 => Some(Scalar::Int),
        (false, false) if function.target().rule(name, &[from], to, model).is_some() => None,
        (false, false) if want > 2 * have => Some(of_size(2 * have)),
        (false, false) if have > 2 * want => Some(of_size(have / 2)),
        _ => None,
    }
}

fn converted(builder: &mut Builder, value: Value, to: Scalar) -> Value {
    let from = builder.ty(value);
    match intermediate_type(builder, from, from.with_scalar(to)) {
        Some(middle) => {
            let value = converted(builder, value, middle);
            converted(builder, value, to)
        }
        None => builder.convert(value, to),
    }
}

/// The lanes of one register, saturated to a type of half their size.
fn packed(builder: &mut Builder, lanes: Value, ty: Type) -> Value {
    if builder.bytes(lanes) == NARROWEST_REGISTER {
        let twice = builder.op(Op::Pack, ty.with_lanes(2 * ty.lanes), &[lanes, lanes]);
        return builder.part(twice, 0, 2);
    }
    let halves = [0, 1].map(|half| builder.part(lanes, half, 2));
    let packed = builder.op(Op::Pack, ty, &halves);
    // A pack takes eight bytes from each half in turn.
    let (run, half) = (8 / builder.lane_bytes(packed), ty.lanes / 2);
    let source = |lane: u32| (packed, (2 * (lane % half / run) + lane / half) * run + lane % run);
    builder.shuffled(&Vec::from_iter((0..ty.lanes).map(source)))
}

/// A vector's halves folded together, until so many lanes are left.
pub fn folded_to(builder: &mut Builder, fold: ReductionOp, mut vector: Value, lanes: u32) -> Value {
    while builder.ty(vector).lanes > lanes {
        let [low, high] = [0, 1].map(|half| builder.part(vector, half, 2));
        vector = folded(builder, fold, low, high);
    }
    vector
}

fn reduced(builder: &mut Builder, fold: ReductionOp, vector: Value) -> Value {
    let is_long = builder.bytes(vector) >= NARROWEST_REGISTER && builder.lane_bytes(vector) == 4;
    if is_long && builder.ty(vector).is_integer() && builder.target().shuffles >= Shuffles::Zips {
        // Compilers take half registers and single lanes out at a greater cost.
        let whole =
            [[2, 3, 0, 1], [1, 0, 3, 2]].into_iter().fold(folded_to(builder, fold, vector, 4), |lanes, picks| {
                let swapped = builder.same(Op::Shuffle(picks.into()), &[lanes; 2]);
                folded(builder, fold, lanes, swapped)
            });
        return builder.extract(whole, 0);
    }
    let pair = folded_to(builder, fold, vector, 2);
    let [low, high] = [0, 1].map(|lane| builder.extract(pair, lane));
    folded(builder, fold, low, high)
}
