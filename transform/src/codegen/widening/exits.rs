//! Gives each `repeat` a single exit, at its end, so that a mask can say which lanes go round again.
//!
//! ```text
//!    repeat { A; if %c { B; break }; C }
//! => repeat { A; %stops = if %c { B; yield(1) } { C; yield(0) }; if %stops { break } }
//! ```

use crate::ir::{Block, Builder, Instr, Op, Value};
use crate::types::Scalar;

pub fn single_exits(builder: &mut Builder, block: Block) -> Block {
    builder.rebuilt(block, &mut |builder, instr| {
        builder.rewrite(instr, &mut |builder, mut instr| {
            if instr.op == Op::Repeat {
                let instrs = instr.blocks.remove(0).instrs;
                instr.blocks.push(builder.body(|builder| {
                    let stops = until_break(builder, instrs);
                    builder.when(stops, |builder| builder.effect(Op::Break, &[]));
                }));
            }
            builder.push(instr);
        });
    })
}

fn may_break(instr: &Instr) -> bool {
    instr.op == Op::Break || instr.op == Op::If && instr.blocks.iter().flat_map(|arm| &arm.instrs).any(may_break)
}

fn always_breaks(instrs: &[Instr]) -> bool {
    instrs.iter().any(|instr| instr.op == Op::Break)
}

/// Pushes some instructions without their `break`s, and gives whether they came to one.
fn until_break(builder: &mut Builder, mut instrs: Vec<Instr>) -> Value {
    let mut rest = instrs.split_off(instrs.iter().position(may_break).unwrap_or(instrs.len())).into_iter();
    instrs.into_iter().for_each(|instr| builder.push(instr));
    let branch = match rest.next() {
        Some(branch) if branch.op == Op::If => branch,
        last => return builder.int(Scalar::Bool, last.is_some().into()),
    };
    let mut arms: Vec<_> = branch.blocks.into_iter().map(|arm| arm.instrs).collect();
    if let Some(leaving) = arms.iter().position(|arm| always_breaks(arm)) {
        arms[1 - leaving].extend(rest.by_ref());
    }
    let choice = |builder: &mut Builder, condition: Value, arms: [Vec<Instr>; 2]| {
        let [then, otherwise] = arms.map(|arm| builder.block(|builder| [until_break(builder, arm)][..].into()));
        builder.branch(condition, then, otherwise)[0]
    };
    let stops = choice(builder, branch.operands[0], arms.try_into().expect("a branch has two arms"));
    if rest.len() == 0 {
        return stops;
    }
    let leaving = builder.body(|builder| builder.effect(Op::Break, &[]));
    choice(builder, stops, [leaving.instrs, rest.collect()])
}
