//! Empties the remainder loops that hardly run. They are most of the code, and the later passes would be slow on them.

use rustc_hash::FxHashSet;

use super::frequencies::Frequencies;
use crate::ir::{Block, Function, Op, Role};

/// Of all the trips of the function's loops.
const NEGLIGIBLE: f64 = 0.002;

/// Gives the fraction of the code that is left. The function's loops must be counted, and its groups not yet written out.
pub(crate) fn empty_cold_loops(function: &mut Function, parameters: &[f64]) -> f64 {
    let loops = Frequencies::of(function, parameters).loops;
    let mut trips = vec![0.0; loops.len()];
    loops.iter().for_each(|inner| inner.path.iter().for_each(|&around| trips[around] += inner.trips));
    let warm = loops.iter().filter(|this| trips[this.number()] >= NEGLIGIBLE * trips[0]);
    let warm: FxHashSet<_> = warm.map(|this| std::ptr::from_ref(this.body)).collect();
    let whole = length(&function.body);
    empty(&mut function.body, &warm);
    length(&function.body) / whole
}

fn empty(block: &mut Block, warm: &FxHashSet<*const Block>) {
    for instr in &mut block.instrs {
        match &instr.op {
            Op::For(head) if matches!(head.role, Role::Remainder | Role::Edge) => {
                let body = &mut instr.blocks[0];
                if warm.contains(&std::ptr::from_ref(body)) { empty(body, warm) } else { body.instrs.clear() }
            }
            _ => instr.blocks.iter_mut().for_each(|inner| empty(inner, warm)),
        }
    }
}

/// Once its groups are written out.
fn length(block: &Block) -> f64 {
    let each = block.instrs.iter().map(|instr| {
        let copies = if let Op::Group(group) = instr.op { group.copies } else { 1 };
        f64::from(copies) * instr.blocks.iter().map(length).sum::<f64>()
    });
    1.0 + each.map(|inside| 1.0 + inside).sum::<f64>()
}
