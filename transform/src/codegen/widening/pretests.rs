//! Finds the statements that must go lane by lane, but only if a test that all lanes can make at once holds in some.
//!
//! An extreme with its position is one: `if (x[i] > peak) { peak = x[i]; at = i; }` does nothing in a whole vector
//! unless a lane is above the peak so far.

use rustc_hash::FxHashSet;

use crate::ast::{BinaryOp, UnaryOp};
use crate::codegen::speculation::Divergence;
use crate::ir::{Block, Function, Instr, Op, Value};

pub struct Pretest {
    /// The instructions before a block's last. They yield the condition without which that one does nothing.
    pub test: Block,
    /// Whether no lane changes the condition of a later one.
    pub is_exact: bool,
}

pub fn pretest(function: &Function, block: &Block, divergence: &Divergence) -> Option<Pretest> {
    let (branch, before) = block.instrs.split_last()?;
    let condition = *branch.operands.first().filter(|_| branch.op == Op::If && branch.blocks[1].instrs.is_empty())?;
    let written: Vec<_> = branch.all_instrs().filter(|it| it.op.writes()).filter_map(|it| it.op.element()).collect();
    // These have the values of the vector's first iteration, which an earlier lane may change for a later one.
    let mut stale = FxHashSet::<Value>::default();
    for outermost in before {
        for instr in outermost.all_instrs() {
            let is_changed = instr.op.element().is_some_and(|read| {
                let is_own = |store| store == read && divergence.has_varying_address(instr) && instr.data().is_empty();
                written.iter().any(|&store| function.may_overlap(store.array, read.array) && !is_own(store))
            });
            let is_stale = is_changed || instr.operands.iter().any(|operand| stale.contains(operand));
            let is_certain = std::ptr::eq(instr, outermost);
            if instr.op.has_effect() || is_stale && !is_harmless(function, instr, is_certain, divergence) {
                return None;
            }
            stale.extend(instr.results.iter().chain(&outermost.results).filter(|_| is_stale));
        }
    }
    let test = Block { instrs: before.to_vec(), yields: [condition][..].into(), ..Block::default() };
    divergence.varies(condition).then(|| Pretest { test, is_exact: !stale.contains(&condition) })
}

/// Whether an operation on stale values does nothing that the source does not.
fn is_harmless(function: &Function, instr: &Instr, is_certain: bool, divergence: &Divergence) -> bool {
    match instr.op {
        Op::Binary(op) if op.is_comparison() => is_certain || function.ty(instr.operands[0]).is_integer(),
        Op::Binary(BinaryOp::And | BinaryOp::Or) | Op::Unary(UnaryOp::Not) | Op::Select => true,
        // The first lane computes just this.
        _ => !divergence.has_varying_result(instr) && instr.blocks.is_empty() && is_certain,
    }
}
