//! Records what a branch's condition says of the integers in its arms, before if-conversion takes the branch away.
//!
//! ```text
//!    if gt(%a, %b) { %d = sub(%a, %b); .. }
//! => if gt(%a, %b) { %d = assume [1, 32767] (sub(%a, %b)); .. }
//! ```
//!
//! It does so only where a narrower type then holds the value. Narrowing removes the assumptions again.

use super::ranges::Ranges;
use crate::ast::BinaryOp;
use crate::ir::{Builder, Function, Instr, Op, Value};
use crate::model::Interval;
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| fact(function, instr, true).is_some()) {
        let mut ranges = Ranges::default();
        function.rebuild(|builder, instr| visit(builder, instr, &[], &mut ranges));
    }
}

/// `greater - less >= gap`.
#[derive(Clone, Copy)]
struct Fact {
    greater: Value,
    less: Value,
    gap: i128,
}

/// What holds in one arm of a branch on a comparison of integer vectors.
fn fact(function: &Function, branch: &Instr, holds: bool) -> Option<Fact> {
    let condition = *branch.operands.first().filter(|_| branch.op == Op::If)?;
    let (&Op::Binary(op), &[left, right]) = function.parts(condition)? else { return None };
    let (greater, less, gap) = match op {
        _ if !function.ty(left).is_vector() || !function.ty(left).is_integer() => return None,
        BinaryOp::Gt | BinaryOp::Ge => (left, right, (op == BinaryOp::Gt).into()),
        BinaryOp::Lt | BinaryOp::Le => (right, left, (op == BinaryOp::Lt).into()),
        _ => return None,
    };
    Some(if holds { Fact { greater, less, gap } } else { Fact { greater: less, less: greater, gap: 1 - gap } })
}

fn visit(builder: &mut Builder, mut instr: Instr, facts: &[Fact], ranges: &mut Ranges) {
    for (arm, holds) in (0..instr.blocks.len()).zip([true, false]) {
        let facts: Vec<_> = facts.iter().copied().chain(fact(builder, &instr, holds)).collect();
        let block = std::mem::take(&mut instr.blocks[arm]);
        instr.blocks[arm] = builder.rebuilt(block, &mut |builder, inner| visit(builder, inner, &facts, ranges));
    }
    let (&Op::Binary(op), &[left, right]) = (&instr.op, &instr.operands[..]) else { return builder.push(instr) };
    if facts.is_empty() || op.is_comparison() || !builder.ty(left).is_vector() || !builder.ty(left).is_integer() {
        return builder.push(instr);
    }
    instr.operands = [left, right].iter().map(|&it| assumed(builder, it, [Some(it), None], facts, ranges)).collect();
    if op != BinaryOp::Sub {
        return builder.push(instr);
    }
    let difference = builder.same(instr.op.clone(), &instr.operands);
    let difference = assumed(builder, difference, [Some(left), Some(right)], facts, ranges);
    builder.replace(instr.result(), difference);
}

/// A value that is the difference of two others, of which the second may be missing, within what the facts allow.
fn assumed(
    builder: &mut Builder,
    value: Value,
    terms: [Option<Value>; 2],
    facts: &[Fact],
    ranges: &mut Ranges,
) -> Value {
    let (Some(known), [Some(left), right]) = (ranges.of(builder, value), terms) else { return value };
    let (mut least, mut greatest) = known.ends();
    // A difference that may wrap has the whole range of its type, and no fact about its terms says more.
    if known.ends() == builder.model.range(builder.ty(value).scalar) && right.is_some() {
        return value;
    }
    for &Fact { greater, less, gap } in facts {
        let mut is = |value: Value, side: Value| ranges.are_equal(builder, value, side);
        match right {
            Some(right) if is(left, greater) && is(right, less) => least = least.max(gap),
            Some(right) if is(left, less) && is(right, greater) => greatest = greatest.min(-gap),
            None if is(left, greater) => {
                least = ranges.of(builder, less).map_or(least, |it| least.max(it.least() + gap))
            }
            None if is(left, less) => {
                greatest = ranges.of(builder, greater).map_or(greatest, |it| greatest.min(it.greatest() - gap));
            }
            _ => {}
        }
    }
    let interval = Interval::new(least, greatest);
    let is_gained = |ty: Scalar| [interval, known].map(|it| it.is_within(builder.model.range(ty))) == [true, false];
    match least <= greatest && [Scalar::UChar, Scalar::SChar, Scalar::UShort, Scalar::Short].into_iter().any(is_gained)
    {
        true => builder.same(Op::Assume(interval), &[value]),
        false => value,
    }
}
