//! Computes each value once. A load takes the value of the last load or store of its element, unless a store that may
//! overlap it has come between.
//!
//! ```text
//! %0 = load x[k]; store y[i] (..); %1 = load x[k]; %2 = add(%0, %1)  =>  %0 = load x[k]; store y[i] (..); %2 = add(%0, %0)
//! ```
//!
//! The compiler cannot share loads between the copies of a statement, since it does not know that the guard has passed.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Definition, Function, Instr, Op, Type, Value};
use crate::model::ArrayId;

pub fn run(function: &mut Function) {
    let mut table = Table { versions: vec![0; function.arrays.len()], ..Table::default() };
    function.rebuild(|builder, instr| table.instr(builder, instr));
}

/// An operation, the type of its result, and for a load the version of its array.
type Key = (Definition, Type, u32);

#[derive(Default)]
struct Table {
    available: FxHashMap<Key, Value>,
    /// The keys of `available`, oldest first.
    order: Vec<Key>,
    /// For each array, how many stores that may change it have been passed.
    versions: Vec<u32>,
}

impl Table {
    fn clobber(&mut self, function: &Function, instr: &Instr) {
        let array = match &instr.op {
            Op::Store(access) => access.element.array,
            Op::Declare(array) => *array,
            _ => return,
        };
        function[array].overlaps.iter().chain([&array]).for_each(|ArrayId(changed)| self.versions[*changed] += 1);
    }

    /// Gives the value that the key has already, or else records this one for it.
    fn known(&mut self, definition: Definition, ty: Type, value: Value) -> Option<Value> {
        let version = if let Op::Load(access) = &definition.op { self.versions[access.element.array.0] } else { 0 };
        match self.available.entry((definition, ty, version)) {
            Entry::Occupied(known) => return Some(*known.get()),
            Entry::Vacant(new) => self.order.push(new.insert_entry(value).key().clone()),
        }
        None
    }

    fn instr(&mut self, builder: &mut Builder, instr: Instr) {
        if !instr.blocks.is_empty() {
            return self.region(builder, instr);
        }
        self.clobber(builder, &instr);
        match &instr.op {
            Op::Store(access) if instr.mask().is_none() => {
                let load = Definition { op: Op::Load(access.clone()), operands: instr.data().into() };
                self.known(load, builder.ty(instr.accessed()), instr.accessed());
            }
            op if op.has_effect() => {}
            op => {
                let definition = Definition { op: op.clone(), operands: instr.operands.clone() };
                if let Some(known) = self.known(definition, builder.ty(instr.result()), instr.result()) {
                    return builder.replace(instr.result(), known);
                }
            }
        }
        builder.push(instr);
    }

    fn region(&mut self, builder: &mut Builder, mut instr: Instr) {
        if instr.op != Op::If {
            instr.all_instrs().for_each(|inner| self.clobber(builder, inner));
        }
        let outside = matches!(instr.op, Op::Parallel(_)).then(|| std::mem::take(&mut self.available));
        for block in &mut instr.blocks {
            let outer = self.order.len();
            *block = builder.rebuilt(std::mem::take(block), &mut |builder, inner| self.instr(builder, inner));
            for key in self.order.drain(outer..) {
                self.available.remove(&key);
            }
        }
        self.available.extend(outside.into_iter().flatten());
        builder.push(instr);
    }
}
