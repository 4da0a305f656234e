//! Removes the borders between statements, and the loops that have exactly one trip.
//!
//! ```text
//! for k' step=4 trips=1 (0, 4) { statement { load t[k' + 1] } }  =>  load t[1]
//! ```
//!
//! The subscripts of small temporaries then become constants, which promotion needs.

use crate::ir::{Builder, Function, Instr, Op};

pub fn run(function: &mut Function) {
    function.rebuild(visit);
}

fn visit(builder: &mut Builder, mut instr: Instr) {
    let first = match (&instr.op, instr.operands.first().and_then(|&start| builder.parts(start))) {
        (Op::For(this), Some((Op::Index(first), _))) if this.trips == Some(1) => {
            first.as_affine().map(|it| (this.counter, it))
        }
        _ => None,
    };
    let block = match (&instr.op, first) {
        (Op::Statement(_), _) => instr.blocks.remove(0),
        (_, Some(first)) => {
            let only_trip = builder.copy(&instr.blocks[0], &[first]);
            builder.replace(only_trip.params[0], instr.operands[0]);
            builder.replace(instr.result(), instr.operands[1]);
            only_trip
        }
        _ => return builder.descend(instr, &mut visit),
    };
    builder.inline(block, &mut visit);
}
