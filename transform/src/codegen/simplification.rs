//! Folds constants and needless conversions, and finds the minimums and maximums of vectors.
//!
//! ```text
//! select(lt(%a, %b), %a, %b)  =>  min(%a, %b)
//! ge(convert(%c: uchar), 0)   =>  1
//! ```
//!
//! Promotion and inlining bring constants to places where the source had none, and a compiler would warn of some.

use super::ranges::Ranges;
use super::speculation::literal;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Builder, Function, Instr, Op, Value};
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    let mut ranges = Ranges::default();
    function.rewrite(|builder, instr| {
        let Some(mut instr) = fold_choice(builder, instr) else { return };
        let simpler = match (&instr.op, &instr.operands[..]) {
            (Op::Index(index), _) => index.as_constant().and_then(|number| constant_index(builder, &instr, number)),
            (Op::Test(test), _) => {
                test.as_constant().map(|holds| builder.int(builder.ty(instr.result()), holds.into()))
            }
            (Op::Convert, &[operand]) => conversion(builder, operand, builder.ty(instr.result()).scalar),
            (&Op::Binary(op), &[left, right]) if op.is_comparison() => {
                comparison(builder, op, [left, right], &mut ranges)
            }
            (&Op::Binary(op), &[left, right]) => arithmetic(builder, op, [left, right]),
            (&Op::Unary(op), &[operand]) => unary(builder, op, operand),
            (Op::Select, &[condition, then, otherwise]) => extreme(builder, condition, [then, otherwise]),
            (&Op::Extract(lane), &[vector]) => lane_of(builder, vector, lane),
            _ => None,
        };
        match simpler {
            Some(simpler) => builder.replace(instr.result(), simpler),
            None => {
                hide_if_undefined(builder, &mut instr);
                builder.push(instr);
            }
        }
    });
}

/// Replaces a choice or a logical operation that a constant decides. Any other instruction is given back.
pub fn fold_choice(builder: &mut Builder, mut instr: Instr) -> Option<Instr> {
    let truth = |builder: &Builder, value: Value| {
        builder.constant(value).filter(|_| builder.ty(value).scalar == Scalar::Bool).map(|number| number != 0)
    };
    let first = instr.operands.first().and_then(|&operand| truth(builder, operand));
    let value = match (&instr.op, &instr.operands[..], first) {
        (Op::If, _, Some(holds)) => {
            let yields = builder.splice(instr.blocks.swap_remove(usize::from(!holds)));
            builder.replace_all(&instr.results, &yields);
            return None;
        }
        (Op::Select, &[_, then, otherwise], Some(holds)) => {
            if holds {
                then
            } else {
                otherwise
            }
        }
        (Op::Select, &[_, then, otherwise], _) if then == otherwise => then,
        (Op::Select, &[condition, then, otherwise], _) if builder.ty(condition) == builder.ty(then) => {
            let (op, is_negated, other) = match (truth(builder, then), truth(builder, otherwise)) {
                (_, Some(false)) => (BinaryOp::And, false, then),
                (Some(true), _) => (BinaryOp::Or, false, otherwise),
                (_, Some(true)) => (BinaryOp::Or, true, then),
                (Some(false), _) => (BinaryOp::And, true, otherwise),
                _ => return Some(instr),
            };
            let condition = if is_negated { builder.unary(UnaryOp::Not, condition) } else { condition };
            return fold_choice(
                builder,
                Instr { op: Op::Binary(op), operands: [condition, other][..].into(), ..instr },
            );
        }
        (&Op::Binary(op @ (BinaryOp::And | BinaryOp::Or)), &[left, right], _) => match (first, truth(builder, right)) {
            (Some(holds), _) => {
                if holds == (op == BinaryOp::Or) {
                    left
                } else {
                    right
                }
            }
            (_, Some(holds)) => {
                if holds == (op == BinaryOp::Or) {
                    right
                } else {
                    left
                }
            }
            _ if left == right => left,
            _ => return Some(instr),
        },
        (Op::Unary(UnaryOp::Not), &[operand], Some(holds)) => builder.int(builder.ty(operand), (!holds).into()),
        _ => return Some(instr),
    };
    builder.replace(instr.result(), value);
    None
}

fn constant_index(builder: &mut Builder, instr: &Instr, number: i64) -> Option<Value> {
    let ty = builder.ty(instr.result());
    (!ty.is_float() || number.unsigned_abs() < 1 << 24).then(|| builder.int(ty, number.into()))
}

fn conversion(builder: &mut Builder, operand: Value, to: Scalar) -> Option<Value> {
    let (from, bytes) = (builder.ty(operand), builder.model.bytes(to));
    let inner = match builder.parts(operand)? {
        _ if from.is_float() || to.is_float() => return None,
        // An extended vector may be part of a pattern.
        _ if builder.constant(operand).is_some() && !from.is_vector() => operand,
        (Op::Splat, &[scalar]) if builder.lane_bytes(operand) >= bytes => {
            let scalar = builder.convert(scalar, to);
            return Some(builder.splat(scalar, from.lanes));
        }
        // Only the low bytes of the operand count, and those come from the inner conversion's own.
        (Op::Convert, &[inner])
            if from.is_integer() && !builder.ty(inner).is_float() && bytes <= builder.lane_bytes(operand) =>
        {
            inner
        }
        _ => return None,
    };
    Some(builder.convert(inner, to))
}

fn comparison(builder: &mut Builder, op: BinaryOp, [left, right]: [Value; 2], ranges: &mut Ranges) -> Option<Value> {
    use BinaryOp::{Eq, Ge, Le, Ne};
    let (a, b) = (ranges.of(builder, left)?, ranges.of(builder, right)?);
    if let (Some((Op::Convert, &[truth])), Some(0), Ne) = (builder.parts(left), builder.constant(right), op)
        && builder.ty(truth).scalar == Scalar::Bool
    {
        return Some(truth);
    }
    let holds = match op {
        _ if ranges.unconverted(builder, left) == ranges.unconverted(builder, right) => matches!(op, Le | Ge | Eq),
        Eq | Ne if differ_in_a_bit(builder, left, right) || differ_in_a_bit(builder, right, left) => op == Ne,
        _ => a.compared(op, b)?,
    };
    Some(builder.int(builder.ty(left).with_scalar(Scalar::Bool), holds.into()))
}

/// Whether a value clears or sets, by a constant mask, a bit that a constant has the other way.
fn differ_in_a_bit(function: &Function, value: Value, constant: Value) -> bool {
    let (Some((&Op::Binary(op), operands)), Some(number)) = (function.parts(value), function.constant(constant)) else {
        return false;
    };
    operands.iter().filter_map(|&operand| function.constant(operand)).any(|mask| match op {
        BinaryOp::BitAnd => number & !mask != 0,
        BinaryOp::BitOr => mask & !number != 0,
        _ => false,
    })
}

/// Integer arithmetic on constants wraps. If that is not what C does, the source never gets there.
fn arithmetic(builder: &mut Builder, op: BinaryOp, [left, right]: [Value; 2]) -> Option<Value> {
    let ty = Some(builder.ty(left)).filter(|ty| ty.is_integer())?;
    let (a, b) = match (builder.constant(left), builder.constant(right), op) {
        (Some(a), Some(b), _) => (a, b),
        (_, Some(0), BinaryOp::Add | BinaryOp::Sub) => return Some(left),
        (Some(0), _, BinaryOp::Add) => return Some(right),
        (_, _, BinaryOp::Sub | BinaryOp::BitXor) if left == right => (0, 0),
        _ => return None,
    };
    let count = || Some(b).filter(|count| (0..8 * i128::from(builder.lane_bytes(left))).contains(count));
    let number = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b) & i128::from(u64::MAX),
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Rem => a.checked_rem(b)?,
        BinaryOp::Shl => (a << count()?) & i128::from(u64::MAX),
        BinaryOp::Shr => a >> count()?,
        BinaryOp::BitAnd => a & b,
        BinaryOp::BitOr => a | b,
        BinaryOp::BitXor => a ^ b,
        _ => return None,
    };
    Some(builder.int(ty, number))
}

fn unary(builder: &mut Builder, op: UnaryOp, operand: Value) -> Option<Value> {
    if let (UnaryOp::Not, Some((Op::Unary(UnaryOp::Not), &[inner]))) = (op, builder.parts(operand)) {
        return Some(inner);
    }
    let number = builder.constant(operand).filter(|_| builder.ty(operand).is_integer())?;
    Some(builder.int(builder.ty(operand), if op == UnaryOp::Negate { -number } else { !number }))
}

/// Keeps the compiler from seeing, and warning of, a constant that the source can only have in code that never runs.
fn hide_if_undefined(builder: &mut Builder, instr: &mut Instr) {
    let (&Op::Binary(op), &[left, right]) = (&instr.op, &instr.operands[..]) else { return };
    let bits = 8 * i128::from(builder.lane_bytes(left));
    let is_undefined = [
        op == BinaryOp::Shl && whole_number(builder, left).is_some_and(|number| number < 0),
        whole_number(builder, right).is_some_and(|number| match op {
            BinaryOp::Div | BinaryOp::Rem => number == 0,
            BinaryOp::Shl | BinaryOp::Shr => !(0..bits).contains(&number),
            _ => false,
        }),
    ];
    for (operand, _) in instr.operands.iter_mut().zip(is_undefined).filter(|(_, is_undefined)| *is_undefined) {
        let scalar = if builder.ty(*operand).is_vector() { builder.extract(*operand, 0) } else { *operand };
        let hidden = builder.same(Op::Opaque, &[scalar]);
        *operand = builder.splat(hidden, builder.ty(*operand).lanes);
    }
}

/// The value of an integer that a compiler can see to be constant. It is only rough if that comes from a literal.
fn whole_number(function: &Function, value: Value) -> Option<i128> {
    match function.parts(value).filter(|_| function.ty(value).is_integer())? {
        (Op::Convert, &[operand]) if function.ty(operand).is_float() => {
            literal(function, operand).map(|number| number as i128)
        }
        (Op::Convert | Op::Splat, &[operand]) => whole_number(function, operand),
        _ => function.constant(value),
    }
}

fn extreme(builder: &mut Builder, condition: Value, sides: [Value; 2]) -> Option<Value> {
    let ty = Some(builder.ty(sides[0])).filter(|ty| ty.is_vector())?;
    let (&Op::Binary(op), &[left, right]) = builder.parts(condition)? else { return None };
    // `<=` and `<` take different zeros.
    let is_less = match op {
        BinaryOp::Lt | BinaryOp::Gt => op == BinaryOp::Lt,
        BinaryOp::Le | BinaryOp::Ge if !ty.is_float() => op == BinaryOp::Le,
        _ => return None,
    };
    let are_sides =
        |pair: [Value; 2]| pair.iter().zip(sides).all(|(&compared, side)| are_same_bits(builder, compared, side));
    let (is_min, operands) = match () {
        _ if builder.bytes(left) != ty.bytes(&builder.model) || builder.ty(left).is_float() != ty.is_float() => {
            return None;
        }
        _ if are_sides([left, right]) => (is_less, [left, right]),
        _ if are_sides([right, left]) => (!is_less, [right, left]),
        _ => return None,
    };
    let extreme = builder.same(if is_min { Op::Min } else { Op::Max }, &operands);
    Some(builder.convert(extreme, ty.scalar))
}

/// Whether two values of one size are the same but for their signedness.
fn are_same_bits(function: &Function, first: Value, second: Value) -> bool {
    let (first, second) = (function.uncast(first), function.uncast(second));
    match (function.parts(first), function.parts(second)) {
        _ if first == second => true,
        (Some((Op::Int(a), _)), Some((Op::Int(b), _))) => a == b,
        (Some((Op::Splat, &[a])), Some((Op::Splat, &[b]))) => are_same_bits(function, a, b),
        (Some((Op::Convert, &[a])), Some((Op::Convert, &[b]))) => a == b,
        _ => false,
    }
}

fn lane_of(builder: &mut Builder, vector: Value, lane: u32) -> Option<Value> {
    match builder.parts(vector)? {
        (Op::Splat, &[scalar]) => Some(scalar),
        (Op::Build, lanes) => Some(lanes[lane as usize]),
        (&Op::Insert(changed), &[_, scalar]) if changed == lane => Some(scalar),
        (Op::Insert(_), &[old, _]) => Some(lane_of(builder, old, lane).unwrap_or_else(|| builder.extract(old, lane))),
        _ => None,
    }
}
