//! Moves a group as whole registers, where one instruction can take any lanes of two.
//!
//! A stride of 2 then costs one load or store, and one shuffle, for each member. A stride that is a power of two is
//! halved in rounds, so that the members share the early shuffles.

use super::networks::Shape;
use crate::ir::{Builder, Function, Value};
use crate::targets::NARROWEST_REGISTER;

/// A group whose lanes fill registers of several 16-byte pieces.
#[derive(Clone, Copy)]
pub struct Permutation {
    shape: Shape,
    /// The lanes in one register.
    lanes: u32,
}

impl Permutation {
    /// `None` if the target has no such instruction, or if most of each register would go unused.
    pub fn of(function: &Function, shape: Shape) -> Option<Self> {
        let (target, bytes) = (function.target(), function.model.bytes(shape.ty.scalar));
        let lanes = shape.ty.lanes.min(target.register_bytes / bytes);
        let is_dense = shape.stride <= NARROWEST_REGISTER / bytes;
        (bytes >= target.least_permuted_bytes? && lanes * bytes > NARROWEST_REGISTER && is_dense)
            .then_some(Self { shape, lanes })
    }

    /// One member of a group. `load` takes an offset from the group's first element, and a number of lanes.
    pub fn deinterleaved(
        self,
        builder: &mut Builder,
        member: u32,
        load: &mut dyn FnMut(&mut Builder, u32, u32) -> Value,
    ) -> Value {
        let Self { shape: Shape { ty, stride, span }, lanes } = self;
        // The last load is moved back, so that it ends with the group.
        let start = |number: u32| (number * lanes).min((lanes - 1) * stride + span - lanes);
        let register = |first: u32| {
            let mut elements = Vec::new();
            for number in 0..stride {
                let loaded = load(builder, first * stride + start(number), lanes);
                elements.extend((0..lanes).map(|at| (loaded, (number * lanes + at - start(number)).min(lanes - 1))));
            }
            self.selected(builder, &elements, stride, member)
        };
        let registers: Vec<_> = (0..ty.lanes).step_by(lanes as usize).map(register).collect();
        builder.concat(&registers)
    }

    /// Stores a whole group. `store` takes the offset of a register from the group's first element, and its value.
    pub fn interleave(self, builder: &mut Builder, members: &[Value], store: &mut dyn FnMut(&mut Builder, u32, Value)) {
        let Self { shape: Shape { ty, stride, .. }, lanes } = self;
        for register in 0..ty.lanes / lanes {
            let parts: Vec<_> = members.iter().map(|&it| builder.part(it, register, ty.lanes / lanes)).collect();
            for (merged, number) in self.merged(builder, &parts).into_iter().zip(register * stride..) {
                store(builder, number * lanes, merged);
            }
        }
    }

    /// The register of one member. `elements` has the vector and the lane of each element, in the order of memory.
    fn selected(self, builder: &mut Builder, elements: &[(Value, u32)], stride: u32, member: u32) -> Value {
        let kept = if stride.is_power_of_two() { stride / 2 } else { 1 };
        let first = member / kept * kept;
        let records = elements.chunks(stride as usize);
        let wanted: Vec<_> = records.flat_map(|record| &record[first as usize..][..kept as usize]).copied().collect();
        let halves = self.registers(builder, &wanted);
        if kept == 1 { halves[0] } else { self.selected(builder, &self.elements(&halves), kept, member - first) }
    }

    /// The registers that hold the lanes of some members in turn.
    fn merged(self, builder: &mut Builder, members: &[Value]) -> Vec<Value> {
        if members.len() == 1 {
            return members.to_vec();
        }
        let each = if members.len().is_power_of_two() { members.len() / 2 } else { 1 };
        let parts: Vec<_> = members.chunks(each).map(|part| self.elements(&self.merged(builder, part))).collect();
        let record = |lane: usize| parts.iter().flat_map(move |part| &part[lane * each..][..each]).copied();
        self.registers(builder, &Vec::from_iter((0..self.lanes as usize).flat_map(record)))
    }

    fn registers(self, builder: &mut Builder, elements: &[(Value, u32)]) -> Vec<Value> {
        elements.chunks(self.lanes as usize).map(|register| builder.shuffled(register)).collect()
    }

    fn elements(self, registers: &[Value]) -> Vec<(Value, u32)> {
        registers.iter().flat_map(|&register| (0..self.lanes).map(move |lane| (register, lane))).collect()
    }
}
