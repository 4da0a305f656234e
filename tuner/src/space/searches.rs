//! The structure for a part whose time goes into a loop that searches.

use nestune_transform::model::{Action, Kernel, Op, Value};

use crate::lattice::{Seed, Structure};

/// Whether a loop whose length depends on the data surely changes nothing but its own counters.
pub(super) fn has_search(kernel: &Kernel, statements: &[usize]) -> bool {
    let only_steps = |action: &Action| match action {
        Action::Assign(counter, value) => {
            !value.any(&|part: &Value| matches!(&part.op, Op::Load(read) if read != counter)) && !value.ty.is_float()
        }
        Action::If(..) | Action::Break => true,
        Action::Repeat(_) => false,
    };
    let statements = statements.iter().map(|&number| &kernel.statements[number]);
    statements.flat_map(|statement| statement.action.flattened()).any(|action| match action {
        Action::Repeat(body) => body.iter().all(only_steps) && action.reads().any(|read| read.data().next().is_some()),
        _ => false,
    })
}

pub(super) fn structure() -> Structure {
    let seed = Seed { model: "usual".into(), coordinates: Vec::new() };
    Structure { description: "search".into(), axes: Vec::new(), seeds: vec![seed] }
}
