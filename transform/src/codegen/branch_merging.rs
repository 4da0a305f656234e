//! Moves after a branch on a mask the stores that both its arms make, which then need no mask.
//!
//! ```text
//!    if %m { store y[i + lane] (%a) } { store y[i + lane] (%b) }
//! => %y = if %m { yield(%a) } { yield(%b) }; store y[i + lane] (%y)
//! ```

use crate::ir::{Block, Builder, Function, Instr, Op};

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| has_two_masked_arms(function, instr)) {
        function.rewrite(|builder, instr| match has_two_masked_arms(builder, &instr) {
            true => merge(builder, instr),
            false => builder.push(instr),
        });
    }
}

fn has_two_masked_arms(function: &Function, instr: &Instr) -> bool {
    let is_straight = |arm: &Block| !arm.instrs.is_empty() && arm.all_instrs().all(|inner| inner.op != Op::Break);
    instr.op == Op::If && function.ty(instr.operands[0]).is_vector() && instr.blocks.iter().all(is_straight)
}

fn merge(builder: &mut Builder, mut branch: Instr) {
    let mut stores = Vec::new();
    while let Some(places) = common_store(builder, &branch.blocks) {
        let [store, other] = [0, 1].map(|arm| branch.blocks[arm].instrs.remove(places[arm]));
        let merged = builder.values_like(&[store.accessed()]);
        branch.blocks.iter_mut().zip([&store, &other]).for_each(|(arm, store)| arm.yields.push(store.accessed()));
        branch.results.push(merged[0]);
        stores.push(Instr { operands: merged, ..store });
    }
    builder.push(branch);
    stores.into_iter().rev().for_each(|store| builder.push(store));
}

/// The place in each arm of a store to one element, after which that arm leaves its array alone.
fn common_store(function: &Function, arms: &[Block]) -> Option<[usize; 2]> {
    let can_move = |arm: &Block, at: usize| {
        let store = &arm.instrs[at];
        let Op::Store(access) = &store.op else { return false };
        let mut later = arm.instrs[at + 1..].iter().flat_map(Instr::all_instrs).filter_map(|instr| instr.op.element());
        function.ty(store.accessed()).is_vector()
            && store.data().is_empty()
            && !later.any(|element| function.may_overlap(element.array, access.element.array))
    };
    (0..arms[0].instrs.len()).rev().filter(|&at| can_move(&arms[0], at)).find_map(|at| {
        let other = arms[1].instrs.iter().rposition(|instr| instr.op == arms[0].instrs[at].op)?;
        can_move(&arms[1], other).then_some([at, other])
    })
}
