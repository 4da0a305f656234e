//! Writes each statement once for each copy in the groups around it. The loops between them are shared.
//!
//! ```text
//! group i copies=2 { for k { S(i, k); T(i, k) } }  =>  for k { S(i', k); T(i', k); S(i' + 1, k); T(i' + 1, k) }
//! ```
//!
//! Each copy runs all of some neighbouring statements before the next starts, so that their scalars are not all live at
//! once. That keeps the order, since the legality check lets no dependence run back to an earlier copy.
//!
//! Copies are written out this late so that scalar replacement, widening and if-conversion see one copy of a statement
//! for a whole register tile. They then cost the same for any tile, and ask the model once about all its iterations.

use rustc_hash::FxHashSet;

use super::is_past_limits;
use crate::geometry::{Affine, Var};
use crate::ir::{Block, Builder, Function, Group, Instr, Op, Source};

pub fn run(function: &mut Function) {
    let body = std::mem::take(&mut function.body);
    function.body = rebuilt(&mut Builder::new(function), body, &[]);
}

fn rebuilt(builder: &mut Builder, Block { params, instrs, yields }: Block, groups: &[Group]) -> Block {
    Block { params, yields, ..builder.body(|builder| push_all(builder, instrs, groups)) }
}

fn source(instr: &Instr) -> Option<Source> {
    if let Op::Statement(statement) = &instr.op { statement.source } else { None }
}

fn push_all(builder: &mut Builder, instrs: Vec<Instr>, groups: &[Group]) {
    let mut instrs = instrs.into_iter().peekable();
    while let Some(mut instr) = instrs.next() {
        let mut groups = groups.to_vec();
        match &instr.op {
            Op::Statement(_) if groups.is_empty() => builder.push(instr),
            Op::Statement(statement) if statement.source.is_some() => {
                // An unrolled iteration is jammed by itself, so that the copies of a sum take turns.
                let mut seen = FxHashSet::from_iter(statement.source);
                let mut is_new = |next: &Instr| source(next).is_some_and(|source| seen.insert(source));
                let mut run = vec![instr];
                run.extend(std::iter::from_fn(|| instrs.next_if(&mut is_new)));
                jam(builder, run, groups);
            }
            Op::Statement(_) => {
                groups.retain(|group| instr.all_instrs().any(|inner| inner.op.mentions(group.counter)));
                jam(builder, vec![instr], groups);
            }
            Op::Group(_) | Op::Range(_) => {
                groups.extend(if let Op::Group(group) = instr.op { Some(group) } else { None });
                push_all(builder, instr.blocks.remove(0).instrs, &groups);
            }
            op => {
                groups.retain(|group| !matches!(op, Op::For(this) if this.counter == group.counter));
                instr.blocks = instr.blocks.into_iter().map(|block| rebuilt(builder, block, &groups)).collect();
                builder.push(instr);
            }
        }
    }
}

fn jam(builder: &mut Builder, instrs: Vec<Instr>, mut groups: Vec<Group>) {
    // The vectors of one row come together, where they share broadcasts.
    groups.sort_by_key(|group| group.lanes > 1);
    let copies = groups.iter().fold(vec![Vec::new()], |outer: Vec<Vec<(Var, Affine)>>, group| {
        let values = (0..group.copies).map(|copy| (group.counter, group.first() + i64::from(copy * group.lanes)));
        outer.iter().flat_map(|outer| values.clone().map(|value| [&outer[..], &[value]].concat())).collect()
    });
    let block = Block { instrs, ..Block::default() };
    for values in copies {
        if !is_past_limits(builder) {
            let copy = builder.copy(&block, &values);
            builder.splice(copy);
        }
    }
}
