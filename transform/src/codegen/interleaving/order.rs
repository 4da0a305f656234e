//! Lets the lanes of a block take its iterations in the order that whole registers of a strided array give.
//!
//! With a stride of 2, eight lanes then hold iterations 0, 1, 4, 5, 2, 3, 6 and 7. The groups need no moves between the
//! 16-byte pieces of a register, and each contiguous access needs one.

use rustc_hash::FxHashSet;

use super::certain;
use super::groups::Groups;
use crate::ir::{Block, Builder, Function, Instr, LANE, Op, Value};
use crate::model::ArrayId;

/// The iteration in each lane.
pub struct LaneOrder(Vec<u32>);

impl LaneOrder {
    /// `None` if the usual order is cheaper, or if anything in the block could tell the two apart.
    pub fn of(function: &Function, block: &Block, groups: &Groups) -> Option<Self> {
        let leader = groups.members.values().find(|member| !member.is_gathered)?;
        let (order, bytes) = (leader.shape.memory_order(function)?, leader.shape.ty.bytes(&function.model));
        let is_in_memory = |instr: &&Instr| vector_array(function, instr).is_some_and(|it| !function[it].is_private());
        let (mut count, mut contiguous, mut dense) = (0, FxHashSet::default(), FxHashSet::default());
        for (place, access) in certain(block).enumerate().filter(|(_, instr)| is_in_memory(instr)) {
            count += 1;
            match groups.members.get(&place) {
                Some(it) if it.is_gathered => (it.shape.ty.lanes as usize == order.len()).then_some(())?,
                Some(it) if it.shape.memory_order(function)? == order => {
                    dense.insert(it.group);
                }
                None if is_one_register(function, access, order.len(), bytes) => drop(contiguous.insert(&access.op)),
                _ => return None,
            }
        }
        // A permutation of units under four bytes takes twice the instructions.
        let unit = order.iter().zip(0..).take_while(|&(&iteration, lane)| iteration == lane).count() as u32;
        let each = if unit * function.model.bytes(leader.shape.ty.scalar) < 4 { 4 } else { 2 };
        let gains = dense.len() * leader.shape.stride as usize > each * contiguous.len();
        let is_all = count == block.all_instrs().filter(is_in_memory).count();
        (gains && is_all && ignores_order(function, block)).then_some(Self(order))
    }

    pub fn iteration(&self, lane: u32) -> u32 {
        self.0[lane as usize]
    }

    /// Pushes an instruction that is in no group.
    pub fn push(&self, builder: &mut Builder, mut instr: Instr) {
        if vector_array(builder, &instr).is_none_or(|array| builder[array].is_private()) {
            return builder.push(instr);
        }
        let Some(value) = instr.stored() else {
            let loaded = builder.op(instr.op.clone(), builder.ty(instr.result()), &instr.operands);
            let lanes = builder.same(Op::Shuffle(self.0[..].into()), &[loaded; 2]);
            return builder.replace(instr.result(), lanes);
        };
        let mut lanes: Vec<u32> = (0..self.0.len() as u32).collect();
        lanes.sort_by_key(|&lane| self.0[lane as usize]);
        instr.operands[0] = builder.same(Op::Shuffle(lanes.into()), &[value; 2]);
        builder.push(instr);
    }
}

fn vector_array(function: &Function, instr: &Instr) -> Option<ArrayId> {
    instr.op.element().filter(|_| function.ty(instr.accessed()).is_vector()).map(|element| element.array)
}

fn is_one_register(function: &Function, access: &Instr, lanes: usize, bytes: u32) -> bool {
    access.op.element().is_some_and(|element| function.is_contiguous(element, LANE))
        && access.operands.len() == usize::from(access.op.writes())
        && (function.ty(access.accessed()).lanes as usize, function.bytes(access.accessed())) == (lanes, bytes)
}

/// Whether a block treats all lanes alike, apart from its accesses to the user's memory, and no vector enters or leaves.
fn ignores_order(function: &Function, block: &Block) -> bool {
    let is_vector = |value: &&Value| function.ty(**value).is_vector();
    let (mut defined, mut declared, mut with_scalars) = (FxHashSet::<Value>::default(), Vec::new(), Vec::new());
    for instr in block.all_instrs() {
        defined.extend(instr.results.iter().chain(instr.blocks.iter().flat_map(|inner| &inner.params)));
        match &instr.op {
            Op::Declare(array) => declared.push(*array),
            op => {
                with_scalars.extend(op.element().filter(|_| vector_array(function, instr).is_none()).map(|it| it.array))
            }
        }
    }
    let is_alike = |instr: &Instr| match &instr.op {
        Op::Load(access) | Op::Store(access) if function[access.element.array].is_private() => {
            let (element, lanes) = (&*access.element, i64::from(function.ty(instr.accessed()).lanes));
            declared.contains(&element.array)
                && !with_scalars.contains(&element.array)
                && function.is_contiguous(element, LANE)
                && function.constant_offset(element).is_some_and(|offset| offset % lanes == 0)
        }
        Op::Load(_) | Op::Store(_) | Op::Convert | Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Splat => true,
        Op::Min | Op::Max | Op::AbsDiff | Op::Assume(_) | Op::QuietLess | Op::Root | Op::Call(_) => true,
        op => matches!(op, Op::Any | Op::If | Op::Opaque | Op::Observe),
    };
    let mut used = block.all_instrs().flat_map(Instr::inputs);
    !block.yields.iter().chain(&block.params).any(|value| is_vector(&value))
        && used.all(|value| !is_vector(&value) || defined.contains(value))
        && block.all_instrs().filter(|it| it.results.iter().chain(&it.operands).any(|it| is_vector(&it))).all(is_alike)
}
