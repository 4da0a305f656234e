//! Merges the stores that both arms of an `if` make, so that a vector needs no masked store for them.
//!
//! ```text
//! if %c { store y[i] (%a) } { store y[i] (%b) }  =>  %v = if %c { yield(%a) } { yield(%b) }; store y[i] (%v)
//! ```
//!
//! A test on counters keeps its stores, since it mostly comes out the same for a whole vector.

use crate::ir::{Block, Function, Instr, Op};

pub fn run(function: &mut Function) {
    function.rewrite(|builder, mut branch| {
        let is_on_data = branch.op == Op::If && !matches!(builder.parts(branch.operands[0]), Some((Op::Test(_), _)));
        let mut stores = Vec::new();
        while is_on_data && let Some(places) = common_store(builder, &branch.blocks) {
            let [store, other] = [0, 1].map(|arm| branch.blocks[arm].instrs.remove(places[arm]));
            let merged = builder.values_like(&[store.accessed()]);
            branch.blocks.iter_mut().zip([&store, &other]).for_each(|(arm, store)| arm.yields.push(store.accessed()));
            branch.results.push(merged[0]);
            stores.push(Instr { operands: merged, ..store });
        }
        builder.push(branch);
        stores.into_iter().rev().for_each(|store| builder.push(store));
    });
}

/// The place in each arm of a store to one element, after which that arm leaves its array alone.
fn common_store(function: &Function, arms: &[Block]) -> Option<[usize; 2]> {
    let can_move = |arm: &Block, at: usize| {
        let Op::Store(access) = &arm.instrs[at].op else { return false };
        let is_in_the_way = |later: &Instr| match later.op.element() {
            Some(element) => function.may_overlap(element.array, access.element.array),
            None => later.op == Op::Break,
        };
        access.data == 0 && !arm.instrs[at + 1..].iter().flat_map(Instr::all_instrs).any(is_in_the_way)
    };
    (0..arms[0].instrs.len()).rev().find_map(|at| {
        let op = Some(&arms[0].instrs[at].op).filter(|op| op.writes())?;
        let other = arms[1].instrs.iter().rposition(|instr| instr.op == *op)?;
        (can_move(&arms[0], at) && can_move(&arms[1], other)).then_some([at, other])
    })
}
