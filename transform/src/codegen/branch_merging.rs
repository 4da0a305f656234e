//! Takes out of a branch on a mask the loads and stores that both its arms make, which then need no mask.
//!
//! ```text
//!    if %m { store y[i + lane] (neg(load x[i + lane])) } { store y[i + lane] (load x[i + lane]) }
//! => %x = load x[i + lane]; %y = if %m { yield(neg(%x)) } { yield(%x) }; store y[i + lane] (%y)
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
    while let Some(places) = common(builder, &branch.blocks, false) {
        let [load, other] = [0, 1].map(|arm| branch.blocks[arm].instrs.remove(places[arm]));
        builder.replace(other.result(), load.result());
        builder.push(load);
    }
    let mut stores = Vec::new();
    while let Some(places) = common(builder, &branch.blocks, true) {
        let [store, other] = [0, 1].map(|arm| branch.blocks[arm].instrs.remove(places[arm]));
        let merged = builder.values_like(&[store.accessed()]);
        branch.blocks.iter_mut().zip([&store, &other]).for_each(|(arm, store)| arm.yields.push(store.accessed()));
        branch.results.push(merged[0]);
        stores.push(Instr { operands: merged, ..store });
    }
    // The arms may use a load that has been replaced.
    builder.rewrite(branch, &mut |builder, instr| builder.push(instr));
    stores.into_iter().rev().for_each(|store| builder.push(store));
}

/// The place in each arm of a load that can move before it, or of a store that can move after it.
fn common(function: &Function, arms: &[Block], is_store: bool) -> Option<[usize; 2]> {
    let can_move = |arm: &Block, at: usize| {
        let instr = &arm.instrs[at];
        let is_wanted = matches!((&instr.op, is_store), (Op::Load(_), false) | (Op::Store(_), true));
        let Some(element) = instr.op.element().filter(|_| is_wanted && instr.data().is_empty()) else { return false };
        let passed = if is_store { &arm.instrs[at + 1..] } else { &arm.instrs[..at] };
        let conflicts = |other: &Instr| {
            (is_store || other.op.writes()) && other.op.element().is_some_and(|it| function.may_overlap(it.array, element.array))
        };
        function.ty(instr.accessed()).is_vector() && !passed.iter().flat_map(Instr::all_instrs).any(conflicts)
    };
    let [then, otherwise] = [&arms[0], &arms[1]];
    then.instrs.iter().enumerate().filter(|(_, instr)| instr.op.access().is_some()).find_map(|(at, instr)| {
        let mut twins = (0..otherwise.instrs.len()).filter(|&other| otherwise.instrs[other].op == instr.op);
        let other = twins.find(|&other| can_move(otherwise, other))?;
        can_move(then, at).then_some([at, other])
    })
}
