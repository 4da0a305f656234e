//! Removes each test of order between a signed vector and the least value of its type.
//!
//! ```text
//! max(%a: schar16, -128)  =>  %a
//! gt(%a: schar16, -128)   =>  ne(%a, -128)
//! ```
//!
//! gcc 12 turns `-a > c` into `a < -c` for vectors, even if `-c` overflows. Simplification has folded the comparisons
//! that always hold or never do.

use crate::ast::BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
use crate::ir::{Function, Op, Value};

pub fn run(function: &mut Function) {
    if !function.body.all_instrs().flat_map(|instr| &instr.operands).any(|&operand| is_least(function, operand)) {
        return;
    }
    function.rewrite(|builder, mut instr| {
        let &[left, right] = &instr.operands[..] else { return builder.push(instr) };
        match (&instr.op, [left, right].map(|operand| is_least(builder, operand))) {
            (Op::Max, [_, true]) | (Op::Min, [true, _]) => return builder.replace(instr.result(), left),
            (Op::Max, [true, _]) | (Op::Min, [_, true]) => return builder.replace(instr.result(), right),
            (Op::Binary(Gt), [_, true]) | (Op::Binary(Lt), [true, _]) => instr.op = Op::Binary(Ne),
            (Op::Binary(Le), [_, true]) | (Op::Binary(Ge), [true, _]) => instr.op = Op::Binary(Eq),
            _ => {}
        }
        builder.push(instr);
    });
}

fn is_least(function: &Function, value: Value) -> bool {
    let ty = function.ty(value);
    ty.is_vector()
        && ty.is_integer()
        && function.constant(value).is_some_and(|number| number < 0 && number == function.model.range(ty.scalar).0)
}
