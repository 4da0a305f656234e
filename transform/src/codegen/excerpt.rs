//! Cuts a function down to the loops around some statements, so that they can be priced without the rest.

use std::collections::BTreeSet;

use super::context::statements;
use crate::ir::{Block, Function, Instr, Op, Place};
use crate::model::ArrayId;

pub fn keep(function: &mut Function, kept: &[usize]) {
    let mut shared = BTreeSet::new();
    cut(&mut function.body, kept, &mut shared);
    shared.retain(|&array| function[array].is_private() && !function[array].is_variable());
    // As private arrays, they would lose their stores together with the loads that are gone.
    for array in &shared {
        function.arrays[array.0].place = Place::Argument { is_written: true };
    }
    undeclare(&mut function.body, &shared);
}

/// Adds the arrays that the loops which it drops use to `shared`.
fn cut(block: &mut Block, kept: &[usize], shared: &mut BTreeSet<ArrayId>) {
    block.instrs.retain_mut(|instr| {
        if !matches!(instr.op, Op::Loop(_)) {
            return true;
        }
        let sources: Vec<_> = statements(instr.all_instrs()).filter_map(|(statement, _)| statement.source).collect();
        if !sources.is_empty() && sources.iter().all(|source| !kept.contains(&source.statement)) {
            shared.extend(instr.all_instrs().filter_map(|inner| inner.op.element()).map(|element| element.array));
            return false;
        }
        cut(&mut instr.blocks[0], kept, shared);
        true
    });
}

fn undeclare(block: &mut Block, arrays: &BTreeSet<ArrayId>) {
    block.instrs.retain(|instr| !matches!(&instr.op, Op::Declare(array) if arrays.contains(array)));
    let inner = block.instrs.iter_mut().flat_map(|instr: &mut Instr| &mut instr.blocks);
    inner.for_each(|inner| undeclare(inner, arrays));
}
