//! Hands a parallel loop to a fixed number of workers, each with its own copy of the buffers of one iteration.
//!
//! ```text
//! loop i threads=4 { declare a_packed; .. }  =>  parallel 4 { loop i shared { declare a_packed; .. } }
//! ```

use std::sync::Arc;

use crate::ir::{Function, Instr, Loop, Op, Place};

pub fn run(function: &mut Function) {
    let is_parallel = |instr: &Instr| matches!(&instr.op, Op::Loop(this) if this.threads > 1);
    if !function.body.all_instrs().any(is_parallel) {
        return;
    }
    function.rewrite(|builder, instr| {
        let Op::Loop(this) = &instr.op else { return builder.push(instr) };
        let threads = this.threads;
        if threads == 1 {
            return builder.push(instr);
        }
        for inner in instr.all_instrs() {
            if let Op::Declare(array) = inner.op
                && let Place::Heap { copies, .. } = &mut builder.arrays[array.0].place
            {
                *copies = threads;
            }
        }
        let op = Op::Loop(Arc::new(Loop { threads: 1, is_shared: true, ..Loop::clone(this) }));
        let share = builder.body(|builder| builder.push(Instr { op, ..instr }));
        builder.region(Op::Parallel(threads), &[], share);
    });
}
