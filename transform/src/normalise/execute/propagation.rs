//! Propagates the values of a region's floating-point variables, as a compiler's constant propagation does.

use super::constant_arguments::MOST_CONSTANTS;
use super::variables::CellBinding;
use super::{RegionExecutor, SymbolicValue};
use crate::ast::BinaryOp;
use crate::model::{ArrayId, Element, Op, Rewrite, Value};
use crate::normalise::draft::{Address, BufferKind, RootKind, loads};
use crate::normalise::{likely, limits};
use crate::types::Type;

/// Replaces the loads of variables by the values that they are known to hold.
struct CopyPropagation<'a>(&'a RegionExecutor<'a>);

impl Rewrite for CopyPropagation<'_> {
    fn value(&mut self, value: Value) -> Value {
        let cell = if let Op::Load(element) = &value.op { self.0.address_of(element.array) } else { None };
        match cell.and_then(|cell| self.0.bindings.get(cell)) {
            Some(CellBinding::Stored(stored)) => stored.clone(),
            _ => value,
        }
    }
}

/// Replaces the loads of elements at fixed places by parameters.
struct EarlyLoads<'a, 'b>(&'a mut RegionExecutor<'b>);

impl Rewrite for EarlyLoads<'_, '_> {
    fn value(&mut self, value: Value) -> Value {
        let address = if let Op::Load(element) = &value.op { self.0.fixed_address(element) } else { None };
        match address.and_then(|address| self.0.read_early(&address, &Type::Scalar(value.ty))) {
            Some(SymbolicValue::Number(number)) => number.value,
            _ => value,
        }
    }
}

impl RegionExecutor<'_> {
    /// The binding of a variable after a store of a value that cannot be propagated.
    pub(super) fn stored_binding(&mut self, target: ArrayId, value: &Value) -> CellBinding {
        if !self.draft.buffers[target.0].is_variable() {
            return CellBinding::Unknown;
        }
        let value = self.expanded(value);
        for constant in self.possible_constants(&value) {
            let known = self.stored_constants.entry(target).or_default();
            if !known.contains(&constant) && known.len() < MOST_CONSTANTS {
                known.push(constant);
            }
        }
        let is_data = |part: &Value| matches!(&part.op, Op::Load(element) if self.fixed_address(element).is_none() && !self.is_constant_table(element));
        if value.size() <= limits::VALUE_SIZE && !value.any(&is_data) {
            return CellBinding::Stored(value);
        }
        self.hold_data.insert(target);
        CellBinding::Unknown
    }

    fn address_of(&self, buffer: ArrayId) -> Option<&Address> {
        self.buffer_of.iter().find(|(_, id)| **id == buffer).map(|(address, _)| address)
    }

    /// `value`, with each variable replaced by the value that it was assigned.
    pub(super) fn expanded(&self, value: &Value) -> Value {
        value.rewrite(&mut CopyPropagation(self))
    }

    /// Whether a compiler that knows the subscripts may know the element.
    pub(super) fn is_constant_table(&self, element: &Element) -> bool {
        let root = self.address_of(element.array).filter(|_| !element.subscripts.is_empty());
        match root.map(|address| self.draft.roots[address.root].kind) {
            Some(RootKind::Outer(variable)) => likely::keeps_initial_value(self.unit, variable),
            Some(RootKind::Inner(_)) => !self.hold_data.contains(&element.array),
            _ => false,
        }
    }

    /// The address of an element of memory whose subscripts are all constants.
    fn fixed_address(&self, element: &Element) -> Option<Address> {
        let BufferKind::Memory(shape) = &self.draft.buffers[element.array.0].kind else { return None };
        let mut subscripts = element.subscripts.iter().cloned();
        let is_fixed = element.subscripts.iter().all(|subscript| subscript.as_constant().is_some());
        is_fixed.then(|| shape.map(&mut |_| subscripts.next().expect("an element has a subscript for each index step")))
    }

    /// An expanded value in terms of parameters alone, if it stays the same throughout the region.
    pub(super) fn invariant(&mut self, value: &Value) -> Option<Value> {
        let varies = |part: &Value| matches!(&part.op, Op::Load(element) if self.fixed_address(element).is_none());
        // The original may skip a load in one arm of a choice, and the pointer may then be null.
        let is_choice = |part: &Value| matches!(part.op, Op::Select(..) | Op::Binary(BinaryOp::And | BinaryOp::Or, ..));
        let follows_pointer = |array: ArrayId| {
            !self.address_of(array).is_some_and(|it| matches!(self.draft.roots[it.root].kind, RootKind::Outer(_)))
        };
        let is_unsafe = value.any(&is_choice) && loads(value).into_iter().any(follows_pointer);
        if is_unsafe || value.any(&varies) || value.any_var(&|var| !var.is_param()) {
            return None;
        }
        Some(value.rewrite(&mut EarlyLoads(self))).filter(|value| !value.reads_memory())
    }
}
