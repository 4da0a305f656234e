//! Splits the vectors that are wider than a register, and expands the operations that have neither a C operator nor a rule.
//!
//! ```text
//! %s: int16 = add(%a, %b)   =>  %s0: int8 = add(%a0, %b0); %s1: int8 = add(%a1, %b1)
//! reduce add(%v: float4)    =>  %h = add(low(%v), high(%v)); add(extract 0 (%h), extract 1 (%h))
//! ```

mod expansion;
mod layout;
mod splitting;

use crate::ir::{Function, Op};

pub fn run(function: &mut Function) {
    function.rewrite(|builder, instr| match &instr.op {
        Op::Index(index) if builder.ty(instr.result()).is_vector() => {
            let lanes = expansion::index_vector(builder, index, builder.ty(instr.result()));
            builder.replace(instr.result(), lanes);
        }
        _ => builder.push(instr),
    });
    splitting::split(function);
    function.rewrite(|builder, instr| match expansion::expansion(builder, &instr) {
        Some(value) => builder.replace(instr.result(), value),
        None => builder.push(instr),
    });
}
