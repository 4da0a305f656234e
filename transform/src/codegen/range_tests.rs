//! Gives a vector loop a second version, for when the integers that it multiplies by are small.
//!
//! ```text
//!    for x { mul(splat(%gain), ..) }
//! => if (-64 <= %gain <= 64) { for x { mul(assume [-64, 64] (splat(%gain)), ..) } } else { for x { mul(splat(%gain), ..) } }
//! ```
//!
//! Narrowing then finds narrower products in the first. Only factors that the loop does not change are tested.
//!
//! The test is here and not in the guard, where a failure would leave the whole call to the scalar original. In the IR
//! the factors are loaded already, so the test reads nothing new.

use rustc_hash::FxHashMap;

use super::if_conversion::wrapping;
use super::ranges::Ranges;
use crate::ast::BinaryOp;
use crate::ir::{Block, Builder, Function, Instr, Op, Role, Value, Values};
use crate::model::Interval;
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    let Some(limit) = function.factor_limit.map(i128::from) else { return };
    let mut ranges = Ranges::default();
    function.rewrite(|builder, instr| {
        let is_main = matches!(&instr.op, Op::For(head) if head.role == Role::Main);
        if !is_main || instr.blocks[0].all_instrs().any(|inner| matches!(inner.op, Op::For(_) | Op::Parallel(_))) {
            return builder.push(instr);
        }
        let (invariants, mut factors) = (invariants(builder, &instr), Vec::new());
        for factor in instr.all_instrs().flat_map(|inner| uniform_factors(builder, inner)).flatten() {
            let is_small = ranges.of(builder, factor).is_some_and(|range| range.is_within((-limit - 1, limit)));
            let is_new = builder.constant(factor).is_none() && factors.iter().all(|&(known, _)| known != factor);
            let before = invariants.get(&factor).map_or(Some(factor), |&before| before);
            factors.extend(before.filter(|_| is_new && !is_small).map(|before| (factor, before)));
        }
        if factors.is_empty() { builder.push(instr) } else { version(builder, instr, &factors, limit) }
    });
}

/// For each operand of a product of integer vectors, the scalar that is in all its lanes, if one is.
fn uniform_factors(function: &Function, instr: &Instr) -> Vec<Option<Value>> {
    let scalar = |&operand: &Value| match function.parts(function.uncast(operand)) {
        Some((Op::Splat, &[scalar])) if function.ty(scalar).is_integer() => Some(scalar),
        _ => None,
    };
    instr.operands.iter().filter(|_| instr.op == Op::Binary(BinaryOp::Mul)).map(scalar).collect()
}

/// Pushes a copy of each integer that is the same in all trips of a loop, and is safe to compute before it. Gives the
/// copy, or `None`, for each value that the loop defines.
fn invariants(builder: &mut Builder, counted: &Instr) -> FxHashMap<Value, Option<Value>> {
    let Op::For(head) = &counted.op else { unreachable!("only a counted loop is tested") };
    let mut copies = FxHashMap::default();
    for instr in counted.all_instrs() {
        let defined = instr.results.iter().chain(instr.blocks.iter().flat_map(|block| &block.params));
        copies.extend(defined.map(|&value| (value, None)));
        let is_safe = match &instr.op {
            Op::Binary(op) => !matches!(op, BinaryOp::Div | BinaryOp::Rem),
            Op::Int(_) | Op::Param(_) | Op::Convert | Op::Unary(_) => true,
            op => matches!(op, Op::Index(_)) && !op.mentions(head.counter),
        };
        let is_number = |&value: &Value| builder.ty(value).is_integer() && !builder.ty(value).is_vector();
        if !is_safe || !instr.operands.iter().chain(&instr.results).all(is_number) {
            continue;
        }
        let operands = instr.operands.iter().map(|operand| copies.get(operand).map_or(Some(*operand), |&copy| copy));
        if let Some(operands) = operands.collect::<Option<Values>>() {
            let results = builder.values_like(&instr.results);
            copies.insert(instr.result(), Some(results[0]));
            wrapping(builder, Instr { results, operands, ..instr.clone() });
        }
    }
    copies
}

/// Each of the `factors` comes with its value before the loop. A product does not depend on whether it is signed.
fn version(builder: &mut Builder, counted: Instr, factors: &[(Value, Value)], limit: i128) {
    let (mut signed, mut all_fit) = (FxHashMap::default(), None);
    for &(factor, before) in factors {
        let number = builder.convert(before, Scalar::signed_of(builder.lane_bytes(before)));
        let bits = builder.convert(number, Scalar::ULong);
        let raised = builder.binary_with(BinaryOp::Add, bits, limit);
        let fits = builder.binary_with(BinaryOp::Le, raised, 2 * limit);
        all_fit = Some(all_fit.map_or(fits, |others| builder.binary(BinaryOp::And, others, fits)));
        signed.insert(factor, number);
    }
    let old = counted.results.clone();
    let narrow = Block { yields: old.clone(), instrs: vec![counted], ..Block::default() };
    let wide = builder.copy(&narrow, &[]);
    let narrow = builder.rebuilt(narrow, &mut |builder, counted| {
        builder.rewrite(counted, &mut |builder, mut instr| {
            for (at, factor) in uniform_factors(builder, &instr).into_iter().enumerate() {
                let Some(&number) = factor.and_then(|factor| signed.get(&factor)) else { continue };
                let ty = builder.ty(instr.operands[at]);
                let lanes = builder.splat(number, ty.lanes);
                let lanes = builder.same(Op::Assume(Interval::new(-limit, limit)), &[lanes]);
                instr.operands[at] = builder.convert(lanes, ty.scalar);
            }
            builder.push(instr);
        });
    });
    let results = builder.branch(all_fit.expect("there are factors"), narrow, wide);
    builder.replace_all(&old, &results);
}
