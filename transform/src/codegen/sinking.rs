//! Merges the stores with which both arms of an `if` end, so that a vector needs no masked store for them.
//!
//! ```text
//! if %c { store y[i] (%a) } { store y[i] (%b) }  =>  %v = if %c { yield(%a) } { yield(%b) }; store y[i] (%v)
//! ```
//!
//! A test on counters keeps its stores, since it mostly comes out the same for a whole vector.

use crate::ir::{Block, Function, Op};

pub fn run(function: &mut Function) {
    function.rewrite(|builder, mut instr| {
        let last_store = |arm: &Block| match arm.instrs.last().map(|last| &last.op) {
            Some(store @ Op::Store(access)) if access.data == 0 => Some(store.clone()),
            _ => None,
        };
        let is_on_data = || !matches!(builder.parts(instr.operands[0]), Some((Op::Test(_), _)));
        let store = match &instr.blocks[..] {
            [then, otherwise] if is_on_data() => {
                last_store(then).filter(|store| last_store(otherwise).as_ref() == Some(store))
            }
            _ => None,
        };
        let Some(store) = store else { return builder.push(instr) };
        let [then, otherwise] = [0, 1].map(|arm| {
            let mut arm = std::mem::take(&mut instr.blocks[arm]);
            arm.yields = arm.instrs.pop().expect("the arm ends with a store").operands;
            arm
        });
        let value = builder.branch(instr.operands[0], then, otherwise);
        builder.effect(store, &value);
    });
}
