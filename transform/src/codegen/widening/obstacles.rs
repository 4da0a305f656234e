//! Finds what would keep a statement from running for all lanes at once.

use super::Vector;
use crate::codegen::remarks::Obstacle;
use crate::codegen::speculation::{Divergence, Existing, may_trap};
use crate::ir::{Block, Function, Instr, Op, Statement};
use crate::types::Scalar;

pub struct Search<'a> {
    pub function: &'a Function,
    pub statement: &'a Statement,
    pub vector: &'a Vector,
    pub divergence: &'a Divergence,
}

impl Search<'_> {
    /// `is_masked` says that a condition around the block differs between the lanes.
    pub fn block(&self, block: &Block, existing: &Existing, is_masked: bool) -> Option<Obstacle> {
        block.instrs.iter().find_map(|instr| match instr.op {
            Op::Repeat => self.block(&instr.blocks[0], existing, true),
            Op::If => {
                instr.blocks.iter().find_map(|arm| match is_masked || self.divergence.varies(instr.operands[0]) {
                    true => self.block(arm, existing, true),
                    false => self.block(arm, &existing.running(self.function, arm), false),
                })
            }
            _ if instr.op.element().is_some() => self.access(instr, existing, is_masked),
            _ => self.arithmetic(instr, is_masked),
        })
    }

    fn arithmetic(&self, instr: &Instr, is_masked: bool) -> Option<Obstacle> {
        if !self.divergence.has_varying_result(instr) {
            return None;
        }
        if instr.results.iter().chain(&instr.operands).any(|&it| self.function.ty(it).scalar == Scalar::LongDouble) {
            return Some(Obstacle::Type(Scalar::LongDouble.spelling()));
        }
        let obstacle = if let Op::Call(call) = &instr.op {
            Obstacle::ConditionalCall(call.name)
        } else {
            Obstacle::ConditionalDivision
        };
        ((is_masked || self.vector.live.is_some()) && may_trap(self.function, instr)).then_some(obstacle)
    }

    fn access(&self, instr: &Instr, existing: &Existing, is_masked: bool) -> Option<Obstacle> {
        let (function, divergence, element) = (self.function, self.divergence, instr.op.element()?);
        let (name, ty) = (|| function[element.array].name.clone(), function.ty(instr.accessed()));
        match instr.op {
            Op::Accumulate(..) => {
                let is_unseen = function.is_group_local(element) && self.vector.accumulator_uses[&element.array] == 1;
                (!is_unseen).then(|| Obstacle::VisibleReduction(name()))
            }
            // A store of the back end's own need happen only once.
            Op::Store(_) if !divergence.has_varying_address(instr) => match () {
                _ if self.statement.source.is_none() && !divergence.varies(instr.accessed()) => None,
                _ if ty.is_float() => Some(Obstacle::OrderedReduction(name())),
                _ => Some(Obstacle::SharedElement(name())),
            },
            _ if !divergence.has_varying_address(instr) => None,
            _ if matches!(ty.scalar, Scalar::Bool | Scalar::LongDouble) => Some(Obstacle::Type(ty.scalar.spelling())),
            _ if instr.op.writes() || divergence.has_varying_data(instr) => None,
            _ => {
                let can_mask = || {
                    let ty = ty.with_lanes(self.vector.group.lanes);
                    function.is_contiguous(element, self.vector.group.counter)
                        && function.target().rule("masked_load", &[ty], ty, &function.model).is_some()
                };
                (is_masked && !existing.includes(function, instr) && !can_mask())
                    .then(|| Obstacle::ConditionalLoad(name()))
            }
        }
    }
}
