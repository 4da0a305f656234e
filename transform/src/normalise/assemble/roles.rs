//! Finds which parameters the kernel uses, and how.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::geometry::{Bound, Polyhedron, Range, Var};
use crate::model::{Entry, Index, Kernel, Op, Role, Source, Value};

#[derive(Default)]
struct Uses {
    data: BTreeSet<Var>,
    indices: RefCell<BTreeSet<Var>>,
}

impl Uses {
    fn index(&self, index: &Index) {
        index.any_var(&|var| {
            self.indices.borrow_mut().insert(var);
            false
        });
    }

    fn set(&self, set: &Polyhedron) {
        self.indices.borrow_mut().extend(set.vars());
    }

    fn bound(&self, bound: &Bound) {
        self.index(&bound.into());
    }

    fn range(&self, range: &Range) {
        self.bound(&range.first);
        self.bound(&range.last);
    }

    fn value(&mut self, value: &Value) {
        if let Op::Input(param) = value.op {
            self.data.insert(Var::Param(param));
        }
        value.indices().into_iter().for_each(|index| self.index(index));
    }
}

pub fn assign(kernel: &mut Kernel) {
    let mut uses = Uses::default();
    for statement in &kernel.statements {
        uses.set(&statement.domain);
        statement.action.indices().for_each(|index| uses.index(index));
        statement.action.values().into_iter().for_each(|value| uses.value(value));
    }
    kernel.results.iter().for_each(|outcome| outcome.value.value().walk(&mut |value| uses.value(value)));
    for dim in kernel.arrays.iter().flat_map(|array| &array.dims) {
        uses.index(&dim.stride);
        dim.range.iter().for_each(|range| uses.range(range));
    }
    let guard = &kernel.guard;
    let reached = guard.entry.iter().filter_map(|entry| if let Entry::Holds(set) = entry { Some(set) } else { None });
    reached.chain(&guard.excluded).chain([&kernel.context, &guard.runs]).for_each(|set| uses.set(set));
    for (stride, range) in guard.limits.iter().flat_map(|limit| &limit.terms) {
        uses.index(stride);
        uses.range(range);
    }

    // A derived parameter comes after those that it is made of.
    for (number, param) in kernel.params.iter_mut().enumerate().rev() {
        let var = Var::Param(number as u32);
        if uses.indices.borrow().contains(&var) {
            param.role = Role::Index;
            match &param.source {
                Source::Text(_) | Source::Least(_) | Source::Greatest(_) => {}
                Source::Product(product) => uses.index(product),
                Source::Operation(_, left, right) => [left, right].into_iter().for_each(|operand| uses.index(operand)),
            }
        } else if uses.data.contains(&var) {
            param.role = Role::Data;
        }
    }
}
