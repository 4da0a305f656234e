//! Adds integer sums while they are still vectors, so that their lanes are folded only once.
//!
//! ```text
//! add(reduce add (partial_sum 2 (%a)), reduce add (partial_sum 2 (%b)))  =>  reduce add (partial_sum 2 (add(%a, %b)))
//! ```

use crate::ast::BinaryOp;
use crate::ir::{Builder, Function, Instr, Op, Value};
use crate::model::ReductionOp;

const SUM: Op = Op::Reduce(ReductionOp::Operator(BinaryOp::Add));

pub fn run(function: &mut Function) {
    if function.body.all_instrs().filter(|instr| instr.op == SUM).nth(1).is_none() {
        return;
    }
    let uses = function.use_counts();
    function.rewrite(|builder, instr| match joined(builder, &instr, &uses) {
        Some(sum) => builder.replace(instr.result(), sum),
        None => builder.push(instr),
    });
}

fn joined(builder: &mut Builder, instr: &Instr, uses: &[u32]) -> Option<Value> {
    let (Op::Binary(BinaryOp::Add), &[left, right]) = (&instr.op, &instr.operands[..]) else { return None };
    let vector = |sum: Value| match builder.parts(builder.uncast(sum)) {
        Some((&SUM, &[vector])) if uses.get(sum.number()).is_none_or(|&count| count == 1) => Some(vector),
        _ => None,
    };
    let (first, second, ty) = (vector(left)?, vector(right)?, builder.ty(left));
    let lanes =
        Some(builder.ty(first)).filter(|&it| it == builder.ty(second) && builder.model.is_unsigned(it.scalar))?;
    let lanes = match (builder.parts(first), builder.parts(second)) {
        (Some((&Op::PartialSum(count), &[first])), Some((&Op::PartialSum(other), &[second]))) if count == other => {
            let terms = builder.binary(BinaryOp::Add, first, second);
            builder.op(Op::PartialSum(count), lanes, &[terms])
        }
        _ => builder.binary(BinaryOp::Add, first, second),
    };
    let sum = builder.op(SUM, builder.ty(lanes).scalar, &[lanes]);
    Some(builder.convert(sum, ty.scalar))
}
