//! Moves out of a vector loop the loads of integers that are the same in each trip.
//!
//! ```text
//!    for x { %t: short = load taps[0]; store y[x + lane] (mul(splat(%t), ..)) }
//! => if (the loop has a trip) { %t = load taps[0]; for x { store y[x + lane] (mul(splat(%t), ..)) } }
//! ```
//!
//! The compiler cannot, since it does not know that the guard has passed. It does move what is then made of them, such
//! as the pairs of taps for a multiply-add. A floating-point number is spread over the lanes by its load, so it stays.

use crate::ast::BinaryOp;
use crate::ir::{Block, Builder, ForKind, Function, Instr, Op, Value, Values};
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| !invariant_loads(function, instr).is_empty()) {
        function.rewrite(|builder, instr| match invariant_loads(builder, &instr) {
            places if places.is_empty() => builder.push(instr),
            places => hoist(builder, instr, &places),
        });
    }
}

/// Their places in the body, if the instruction is an innermost loop that works on vectors of narrow integers.
fn invariant_loads(function: &Function, counted: &Instr) -> Vec<usize> {
    let Op::For(head) = &counted.op else { return Vec::new() };
    let (body, mut written, mut is_narrow) = (&counted.blocks[0], Vec::new(), false);
    for instr in body.all_instrs() {
        match &instr.op {
            Op::For(_) | Op::Parallel(_) => return Vec::new(),
            Op::Declare(array) => written.push(*array),
            Op::Store(access) => written.push(access.element.array),
            Op::Load(_) => {
                is_narrow |= function.ty(instr.result()).is_vector() && function.lane_bytes(instr.result()) < 4
            }
            _ => {}
        }
    }
    if !is_narrow || head.kind != ForKind::Counted || !head.condition.constraints().is_empty() {
        return Vec::new();
    }
    let is_invariant = |instr: &Instr| match &instr.op {
        Op::Load(access) => {
            instr.operands.is_empty()
                && function.ty(instr.result()).is_integer()
                && !instr.op.mentions(head.counter)
                && written.iter().all(|&array| !function.may_overlap(access.element.array, array))
        }
        _ => false,
    };
    (0..body.instrs.len()).filter(|&place| is_invariant(&body.instrs[place])).collect()
}

fn hoist(builder: &mut Builder, counted: Instr, places: &[usize]) {
    if_it_has_a_trip(builder, counted, |builder, mut counted| {
        let loads: Vec<_> = places.iter().rev().map(|&place| counted.blocks[0].instrs.remove(place)).collect();
        loads.into_iter().rev().for_each(|load| builder.push(load));
        counted
    });
}

/// Whether a step fits between a loop's bounds. A compiler would warn of a test whose sides are the same.
pub fn has_a_trip(builder: &mut Builder, [start, end]: [Value; 2], step: i128) -> Value {
    let affine = |bound: Value| match builder.parts(bound)? {
        (Op::Index(index), _) => index.as_affine(),
        _ => None,
    };
    if let Some(length) = affine(start).zip(affine(end)).and_then(|(start, end)| (end - start).as_constant()) {
        return builder.int(Scalar::Bool, (i128::from(length) >= step).into());
    }
    let after_one = builder.binary_with(BinaryOp::Add, start, step);
    builder.binary(BinaryOp::Le, after_one, end)
}

/// Pushes a counted loop under a test that it has a trip. `prepare` pushes what comes before it, and may add results.
pub fn if_it_has_a_trip(builder: &mut Builder, mut counted: Instr, prepare: impl FnOnce(&mut Builder, Instr) -> Instr) {
    let Op::For(head) = counted.op.clone() else { unreachable!("it is a counted loop") };
    let (old, firsts) = (counted.results.clone(), Values::from_slice(&counted.operands[..counted.results.len()]));
    let runs = has_a_trip(builder, [firsts[0], counted.operands[firsts.len()]], head.step.into());
    counted.results = builder.values_like(&old);
    let then = builder.block(|builder| {
        let yields = counted.results.clone();
        let counted = prepare(builder, counted);
        builder.push(counted);
        yields
    });
    let results = builder.branch(runs, then, Block { yields: firsts, ..Block::default() });
    builder.replace_all(&old, &results);
}
