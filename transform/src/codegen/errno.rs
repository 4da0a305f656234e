//! Leaves in `errno` what the original's last failing call would, whatever the order and the threads.
//!
//! ```text
//!    parallel 2 { call log .. }
//! => gather_errors; parallel 2 { save_errno; call log ..; restore_errno }; publish_errors
//! ```
//!
//! Errors need gathering only where calls may set different values, or where workers set an `errno` of their own.

use crate::ir::{Block, Function, Instr, Op, Runtime};
use crate::model::ErrnoSet;

pub fn run(function: &mut Function) {
    let sets_errno = |instr: &Instr| match &instr.op {
        Op::Call(call) => ErrnoSet::of_function(call.name).any(),
        op => *op == Op::Runtime(Runtime::DomainError),
    };
    let needs_gathering = |instr: &Instr| match &instr.op {
        Op::Call(call) => !call.place.is_empty(),
        Op::Parallel(_) => instr.all_instrs().any(sets_errno),
        _ => false,
    };
    if !function.body.all_instrs().any(needs_gathering) {
        return;
    }
    function.rewrite(|builder, mut instr| {
        if let Op::Parallel(_) = instr.op {
            enclose(&mut instr.blocks[0], [Runtime::SaveErrno, Runtime::RestoreErrno]);
        }
        builder.push(instr);
    });
    enclose(&mut function.body, [Runtime::GatherErrors, Runtime::PublishErrors]);
}

fn enclose(block: &mut Block, calls: [Runtime; 2]) {
    let (results, operands, blocks) = Default::default();
    let first = Instr { results, op: Op::Runtime(calls[0]), operands, blocks };
    block.instrs.push(Instr { op: Op::Runtime(calls[1]), ..first.clone() });
    block.instrs.insert(0, first);
}
