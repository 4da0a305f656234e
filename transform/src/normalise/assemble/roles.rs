//! Finds which parameters the kernel uses, and how.

use std::collections::BTreeSet;

use crate::geometry::{Polyhedron, Range, Var};
use crate::model::{EntryCheck, Index, Kernel, Limit, Op, Role, Source, Value};

#[derive(Default)]
struct ParamUses {
    data: BTreeSet<Var>,
    indices: BTreeSet<Var>,
}

impl ParamUses {
    fn index(&mut self, index: &Index) {
        self.indices.extend(index.vars());
    }

    fn set(&mut self, set: &Polyhedron) {
        self.indices.extend(set.vars());
    }

    fn range(&mut self, range: &Range) {
        self.index(&(&range.first).into());
        self.index(&(&range.last).into());
    }

    fn value(&mut self, value: &Value) {
        if let Op::Input(param) = value.op {
            self.data.insert(Var::Param(param));
        }
        value.indices().into_iter().for_each(|index| self.index(index));
    }
}

pub fn assign(kernel: &mut Kernel) {
    let mut uses = ParamUses::default();
    for statement in kernel.statements.iter().chain(&kernel.guard.checks) {
        uses.set(&statement.domain);
        statement.action.indices().for_each(|index| uses.index(index));
        statement.action.values().into_iter().for_each(|value| uses.value(value));
    }
    kernel.live_outs.iter().for_each(|live_out| live_out.value.value().walk(&mut |value| uses.value(value)));
    for dim in kernel.arrays.iter().flat_map(|array| &array.dims) {
        uses.index(&dim.stride);
        dim.range.iter().for_each(|range| uses.range(range));
    }
    let guard = &kernel.guard;
    for entry in &guard.entry_checks {
        match entry {
            EntryCheck::Reads { sets, .. } => sets.iter().for_each(|set| uses.set(set)),
            // Only the wrap tests limit these parameters' size, so being tested does not make one an index.
            EntryCheck::NoWrap { excluded, limits, .. } => {
                uses.data.extend(excluded.iter().flat_map(Polyhedron::vars).chain(limits.iter().flat_map(Limit::vars)))
            }
            EntryCheck::Apart(..) => {}
        }
    }
    guard
        .used_rows
        .values()
        .flatten()
        .chain(&guard.excluded)
        .chain([&kernel.context, &guard.runs])
        .for_each(|set| uses.set(set));
    uses.data.extend(guard.early_libm_results.iter().map(|&number| Var::Param(number as u32)));
    uses.indices.extend(guard.limits.iter().flat_map(Limit::vars));

    // A derived parameter comes after its operands, so the reverse order sees its uses first.
    for (number, param) in kernel.params.iter_mut().enumerate().rev() {
        let var = Var::Param(number as u32);
        let operands = match &param.source {
            Source::Text(_) | Source::Least(_) | Source::Greatest(_) => BTreeSet::new(),
            Source::Product(product) => product.vars(),
            Source::Operation(_, left, right) => &left.vars() | &right.vars(),
        };
        if uses.indices.contains(&var) {
            param.role = Role::Index;
            uses.indices.extend(operands);
        } else if uses.data.contains(&var) {
            param.role = if operands.is_empty() { Role::Data } else { Role::Unused };
            uses.data.extend(operands);
        }
    }
}
