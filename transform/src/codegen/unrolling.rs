//! Writes out the groups whose iterations run one after another.
//!
//! ```text
//! group k copies=2 { B(k) }  =>  B(k'); B(k' + 1)
//! ```
//!
//! It runs before the guards, so that each copy loses the tests that its own place decides.

use super::is_past_limits;
use crate::ir::{Builder, Function, Instr, Op};

pub fn run(function: &mut Function) {
    function.rebuild(visit);
}

fn visit(builder: &mut Builder, instr: Instr) {
    match instr.op {
        Op::Statement(_) => builder.push(instr),
        Op::Group(group) if !group.is_lockstep => {
            let instr = builder.descended(instr, &mut visit);
            for offset in 0..group.width() {
                if !is_past_limits(builder) {
                    let copy = builder.copy(&instr.blocks[0], &[(group.counter, group.first() + offset)]);
                    builder.splice(copy);
                }
            }
        }
        _ => builder.descend(instr, &mut visit),
    }
}
