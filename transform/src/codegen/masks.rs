//! Turns masks into vectors of signed integers, all ones in each lane that is set, as GNU C has them.
//!
//! ```text
//!    %m: bool8 = lt(%a: short8, %b); %v: float8 = select(%m, %x, %y)
//! => %m: short8 = lt(%a, %b); %wide: int8 = convert(%m); %v: float8 = select(%wide, %x, %y)
//! ```
//!
//! A comparison's mask is as wide as what it compares, and any other comes closest to filling a register.

use super::narrowing::saturate;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Builder, Function, Instr, LANE, Op, Type, Value, Values};
use crate::model::{Condition, Index};
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().flat_map(|instr| &instr.results).any(|&result| function.ty(result).is_mask()) {
        function.rewrite(as_number);
        function.rebuild(visit);
    }
}

/// Turns the conversion of a mask to ones and zeros into the negation of its bits.
fn as_number(builder: &mut Builder, instr: Instr) {
    let (Op::Convert, &[mask]) = (&instr.op, &instr.operands[..]) else { return builder.push(instr) };
    if !builder.ty(mask).is_mask() {
        return builder.push(instr);
    }
    // Once the mask has its width, this conversion only resizes it.
    let ty = builder.ty(instr.result());
    let bits = builder.op(Op::Convert, ty.bits(&builder.model), &[mask]);
    let ones = builder.unary(UnaryOp::Negate, bits);
    let number = builder.convert(ones, ty.scalar);
    builder.replace(instr.result(), number);
}

/// The mask of so many lanes that comes closest to filling `bytes`.
fn filling(lanes: u32, bytes: u32) -> Type {
    Type { scalar: Scalar::signed_of((bytes / lanes).max(1)), lanes }
}

fn usual(function: &Function, lanes: u32) -> Type {
    filling(lanes, function.target().register_bytes)
}

/// The type in which to join two masks. One that is the same in all lanes costs nothing to resize.
fn common(function: &Function, pair: [Value; 2], ty: Type) -> Type {
    let is_uniform = |mask: Value| matches!(function.parts(mask), Some((Op::Splat, _)));
    let uniform = pair.into_iter().position(is_uniform);
    uniform.map_or(usual(function, ty.lanes), |at| function.ty(pair[1 - at]))
}

/// A mask of at least `bytes` a lane that is no narrower than a register.
fn in_register(builder: &mut Builder, mask: Value, bytes: u32) -> Value {
    let lanes = builder.ty(mask).lanes;
    resized(builder, mask, filling(lanes, (bytes * lanes).max(NARROWEST_REGISTER)).scalar)
}

/// A mask in other lanes. A saturating pack keeps a lane of all ones, and is quicker than a truncation.
fn resized(builder: &mut Builder, mut mask: Value, scalar: Scalar) -> Value {
    if let Some((Op::Splat, &[lane])) = builder.parts(mask) {
        let lane = builder.convert(lane, scalar);
        return builder.splat(lane, builder.ty(mask).lanes);
    }
    while builder.lane_bytes(mask) > builder.model.bytes(scalar)
        && let Some(packed) = saturate(builder, mask, Scalar::signed_of(builder.lane_bytes(mask) / 2))
    {
        mask = packed;
    }
    builder.convert(mask, scalar)
}

fn visit(builder: &mut Builder, mut instr: Instr) {
    if !instr.blocks.is_empty() {
        return region(builder, instr);
    }
    let result = instr.results.first().map(|&result| builder.ty(result));
    let own = match (&instr.op, &mut instr.operands[..], result) {
        (Op::Select, [mask, then, otherwise], Some(ty)) if ty.is_vector() => {
            let ty = if ty.is_mask() { usual(builder, ty.lanes) } else { ty };
            (*then, *otherwise) = (builder.convert(*then, ty.scalar), builder.convert(*otherwise, ty.scalar));
            if builder.ty(*mask).is_vector() {
                *mask = resized(builder, *mask, ty.bits(&builder.model).scalar);
            }
            ty
        }
        (Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), [left, right], Some(ty)) if ty.is_vector() => {
            let ty = if builder.ty(*left) == builder.ty(*right) {
                builder.ty(*left)
            } else {
                common(builder, [*left, *right], ty)
            };
            (*left, *right) = (resized(builder, *left, ty.scalar), resized(builder, *right, ty.scalar));
            instr.op = Op::Binary(if *op == BinaryOp::And { BinaryOp::BitAnd } else { BinaryOp::BitOr });
            ty
        }
        (Op::Unary(UnaryOp::Not), [mask], Some(ty)) if ty.is_vector() => {
            instr.op = Op::Unary(UnaryOp::Complement);
            builder.ty(*mask)
        }
        (Op::Binary(_) | Op::QuietLess, [left, _], Some(ty)) if ty.is_mask() => builder.ty(*left).bits(&builder.model),
        (Op::Any | Op::FirstSet, [mask], _) => {
            let most = if instr.op == Op::Any { 8 } else { builder.target().register_bytes / builder.ty(*mask).lanes };
            *mask = in_register(builder, *mask, builder.lane_bytes(*mask).min(most));
            return builder.push(instr);
        }
        _ => return other(builder, instr),
    };
    builder.set_type(instr.result(), own);
    builder.push(instr);
}

/// Pushes an instruction that makes a mask from something else, or something else from a mask, or has none.
fn other(builder: &mut Builder, mut instr: Instr) {
    if let Some(mask) = instr.mask() {
        let place = instr.operands.len() - 1;
        instr.operands[place] = in_register(builder, mask, builder.lane_bytes(instr.accessed()));
    }
    let Some(ty) = instr.results.first().map(|&result| builder.ty(result)) else { return builder.push(instr) };
    let mask = usual(builder, ty.lanes);
    let value = match (&instr.op, &instr.operands[..]) {
        (Op::Test(test), _) if ty.is_mask() => self::test(builder, test, mask),
        (Op::FirstLanes, &[count]) => {
            let count = builder.convert(count, mask.scalar);
            let (count, ramp) = (builder.splat(count, ty.lanes), ramp(builder, mask, 1));
            builder.op(Op::Binary(BinaryOp::Gt), mask, &[count, ramp])
        }
        (Op::Splat, &[truth]) if ty.is_mask() => {
            let lane = all_ones_if(builder, truth, mask.scalar);
            builder.splat(lane, ty.lanes)
        }
        (Op::Convert, &[operand]) if builder.ty(operand) == ty => operand,
        (&Op::Extract(lane), &[mask]) if ty.scalar == Scalar::Bool => {
            let lane = builder.extract(mask, lane);
            builder.binary_with(BinaryOp::Ne, lane, 0)
        }
        _ => return builder.push(instr),
    };
    builder.replace(instr.result(), value);
}

fn all_ones_if(builder: &mut Builder, truth: Value, scalar: Scalar) -> Value {
    let one = builder.convert(truth, scalar);
    match builder.constant(one) {
        Some(number) => builder.int(scalar, -number),
        None => builder.unary(UnaryOp::Negate, one),
    }
}

/// The vector of `step * lane`.
pub fn ramp(builder: &mut Builder, ty: Type, step: i64) -> Value {
    builder.by_lanes(ty, |builder, lane| builder.int(ty.scalar, i128::from(step) * i128::from(lane)))
}

fn test(builder: &mut Builder, condition: &Condition, ty: Type) -> Value {
    let (parts, op) = match condition {
        Condition::All(parts) => (parts, BinaryOp::BitAnd),
        Condition::Any(parts) => (parts, BinaryOp::BitOr),
        Condition::NonNegative(value) => return non_negative(builder, value, ty),
    };
    let masks: Values = parts.iter().map(|part| test(builder, part, ty)).collect();
    let joined = masks.into_iter().reduce(|left, right| builder.binary(op, left, right));
    joined.unwrap_or_else(|| builder.int(ty, -i128::from(op == BinaryOp::BitAnd)))
}

fn non_negative(builder: &mut Builder, value: &Index, ty: Type) -> Value {
    let in_lane = |builder: &mut Builder, lane: u32| {
        let truth = builder.op(Op::Test(Condition::NonNegative(value.clone()).into()).at_lane(lane), Scalar::Bool, &[]);
        all_ones_if(builder, truth, ty.scalar)
    };
    // The reach is past every value of the ramp, so that clamping to it changes no comparison.
    let step = value.slope(LANE).as_ref().and_then(Index::as_constant);
    let reach = step.and_then(|step| step.checked_abs()?.checked_mul(ty.lanes.into()));
    match step.zip(reach.filter(|&reach| i128::from(reach) <= builder.model.range(ty.scalar).1)) {
        Some((0, _)) => {
            let lane = in_lane(builder, 0);
            builder.splat(lane, ty.lanes)
        }
        Some((step, reach)) => {
            let first = builder.index(value.replace(LANE, &0.into()));
            let [least, greatest] = [-reach, reach].map(|end| builder.int(Scalar::Long, end.into()));
            let first = builder.same(Op::Max, &[first, least]);
            let first = builder.same(Op::Min, &[first, greatest]);
            let first = builder.convert(first, ty.scalar);
            let operands = [builder.splat(first, ty.lanes), ramp(builder, ty, -step)];
            builder.op(Op::Binary(BinaryOp::Ge), ty, &operands)
        }
        None => builder.by_lanes(ty, in_lane),
    }
}

/// A mask that passes into or out of a block has the usual width. A masked loop's has that of the values that it selects.
fn region(builder: &mut Builder, mut instr: Instr) {
    let masks = instr.results.iter().enumerate().filter(|(_, result)| builder.ty(**result).is_mask());
    let widest = instr.results.iter().map(|&result| builder.ty(result)).filter(|ty| ty.is_vector() && !ty.is_mask());
    let widest = widest.map(|ty| ty.bits(&builder.model)).max_by_key(|ty| ty.bytes(&builder.model));
    let ty =
        |lanes: u32| widest.filter(|ty| ty.lanes == lanes && instr.op == Op::While).unwrap_or(usual(builder, lanes));
    let masks: Vec<_> = masks.map(|(at, &result)| (at, ty(builder.ty(result).lanes))).collect();
    for &(at, ty) in &masks {
        builder.set_type(instr.results[at], ty);
        if instr.op.is_loop() {
            builder.set_type(instr.blocks[0].params[at], ty);
            instr.operands[at] = resized(builder, instr.operands[at], ty.scalar);
        }
    }
    for block in &mut instr.blocks {
        let params = block.params.clone();
        let rebuilt = builder.block(|builder| {
            let mut yields = builder.inline(std::mem::take(block), &mut visit);
            masks.iter().for_each(|&(at, ty)| yields[at] = resized(builder, yields[at], ty.scalar));
            yields
        });
        *block = crate::ir::Block { params, ..rebuilt };
    }
    builder.push(instr);
}
