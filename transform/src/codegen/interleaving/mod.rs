//! Turns accesses with a small constant stride, and those to the members of small structs, into dense ones and shuffles.
//!
//! ```text
//!    %r = load p[3*i + 3*lane]; %g = load p[3*i + 3*lane + 1]; %b = load p[3*i + 3*lane + 2]
//! => %0 = load p[3*i + lane]; %1 = load p[3*i + 16 + lane]; %2 = load p[3*i + 32 + lane]; %r = shuffle ..
//! ```
//!
//! With a stride that only the run knows, each lane's neighbouring members are one load.
//!
//! A load reads nothing before the first element of its group or after the last. Stores wait for each other, and are
//! joined only if they leave no gap. Each load builds all that it needs, and later passes merge what is the same.

mod groups;
mod networks;
mod order;
mod permutations;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::{Access, Array, Block, Builder, Function, Instr, LANE, Op, Place, Stride, Value};
use crate::model::{ArrayId, Element};
use groups::{Groups, Strided};
use order::LaneOrder;
use permutations::Permutation;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| Strided::of(function, instr).is_some()) {
        let body = std::mem::take(&mut function.body);
        function.body = Interleaver::default().block(&mut Builder::new(function), body);
    }
}

#[derive(Default)]
struct Interleaver {
    /// For each array whose elements are not next to each other, a view of all the memory from its start.
    views: FxHashMap<ArrayId, ArrayId>,
}

/// The instructions that run whenever their block does.
fn certain(block: &Block) -> impl Iterator<Item = &Instr> {
    block.instrs.iter().flat_map(|instr| match instr.op {
        Op::Statement(_) => instr.blocks[0].instrs.iter(),
        _ => std::slice::from_ref(instr).iter(),
    })
}

impl Interleaver {
    fn block(&mut self, builder: &mut Builder, block: Block) -> Block {
        let groups = Groups::of(builder, certain(&block));
        let (order, mut waiting) = (LaneOrder::of(builder, &block, &groups), Vec::new());
        for (shape, name) in &groups.stores {
            let array = Array::local(name, shape.ty.scalar, &[shape.span.into(), shape.ty.lanes.into()]);
            waiting.push(builder.add_array(array));
        }
        let (params, mut place) = (block.params.clone(), 0);
        let mut visit = |builder: &mut Builder, instr: Instr| {
            self.instr(builder, instr, &groups, order.as_ref(), place, &waiting);
            place += 1;
        };
        let block = builder.block(|builder| {
            waiting.iter().for_each(|&array| builder.effect(Op::Declare(array), &[]));
            builder.inline(block, &mut |builder, instr| match instr.op {
                Op::Statement(_) => builder.descend(instr, &mut visit),
                _ => visit(builder, instr),
            })
        });
        Block { params, ..block }
    }

    /// `place` counts the block's certain instructions. Each group of stores has an array in which its values wait.
    fn instr(
        &mut self,
        builder: &mut Builder,
        mut instr: Instr,
        groups: &Groups,
        order: Option<&LaneOrder>,
        place: usize,
        waiting: &[ArrayId],
    ) {
        let Some(member) = groups.members.get(&place) else {
            instr.blocks = instr.blocks.into_iter().map(|inner| self.block(builder, inner)).collect();
            return match order {
                Some(order) => order.push(builder, instr),
                None => builder.push(instr),
            };
        };
        let element = instr.op.element().expect("a member is an access");
        let in_row = self.in_row(builder, element, member.first);
        let dense_at = |lane: u32, offset: u32| {
            let mut element = in_row.substitute(&|var| (var == LANE).then(|| i64::from(lane).into()));
            let last = element.subscripts.last_mut().expect("a strided element has a subscript");
            *last = std::mem::take(last) + LANE + (i64::from(offset) - i64::from(member.offset));
            element
        };
        let dense = |offset: u32| dense_at(0, offset);
        let permutation = Permutation::of(builder, member.shape).filter(|_| order.is_none() && !member.is_gathered);
        let Some((group, is_last)) = member.store else {
            let span = member.shape.span;
            let mut load = |builder: &mut Builder, offset: u32, lanes: u32| {
                if !member.is_gathered {
                    return builder.load(dense(offset), lanes);
                }
                let own =
                    (offset / span..(offset + lanes) / span).map(|lane| order.map_or(lane, |it| it.iteration(lane)));
                let own: Vec<_> = own.map(|iteration| builder.load(dense_at(iteration, 0), span)).collect();
                builder.concat(&own)
            };
            let is_in_memory_order = order.is_some() && !member.is_gathered;
            let value = match permutation {
                Some(permutation) => permutation.deinterleaved(builder, member.offset, &mut load),
                None => networks::deinterleaved(builder, member.shape, member.offset, is_in_memory_order, &mut load),
            };
            return builder.replace(instr.result(), value);
        };
        let slot =
            |offset: u32| Element { array: waiting[group], subscripts: vec![i64::from(offset).into(), LANE.into()] };
        builder.store(slot(member.offset), instr.accessed());
        if is_last {
            let values: Vec<Value> =
                (0..member.shape.span).map(|at| builder.load(slot(at), member.shape.ty.lanes)).collect();
            let mut store = |builder: &mut Builder, offset: u32, value: Value| {
                builder.effect(Op::Store(Access { element: Arc::new(dense(offset)), data: 0, rule: None }), &[value]);
            };
            match permutation {
                Some(permutation) => permutation.interleave(builder, &values, &mut store),
                None => networks::interleave(builder, member.shape, &values, order.is_some(), &mut store),
            }
        }
    }

    /// An element in an array whose last subscript counts single elements. A group shares the view from its `first`.
    fn in_row(&mut self, function: &mut Function, element: &Element, first: ArrayId) -> Element {
        let array = &function[element.array];
        if array.member.is_none() && array.strides.last().is_some_and(|it| it.length.as_constant() == Some(1)) {
            return element.clone();
        }
        let place = |array: ArrayId| function[array].member.map_or(0, |member| member.offset);
        let (mut subscripts, distance) = (function.offsets(element), place(element.array) - place(first));
        if let Some(last) = subscripts.last_mut() {
            *last = std::mem::take(last) + distance;
        }
        Element { array: *self.views.entry(first).or_insert_with(|| view_of(function, first)), subscripts }
    }
}

fn view_of(function: &mut Function, start: ArrayId) -> ArrayId {
    let family = |array: &Array| array.member.map(|member| member.family);
    let is_covered = |&other: &ArrayId| {
        other == start || family(&function[other]).is_some_and(|it| Some(it) == family(&function[start]))
    };
    let covered: Vec<_> = (0..function.arrays.len()).map(ArrayId).filter(is_covered).collect();
    let mut overlaps: Vec<_> =
        covered.iter().flat_map(|&it| function[it].overlaps.iter().copied().chain([it])).collect();
    overlaps.sort();
    overlaps.dedup();
    let strides = vec![Stride { length: 1.into(), is_table: false }];
    let view = Array {
        strides,
        place: Place::View(start),
        member: None,
        overlaps: overlaps.clone(),
        ..function[start].clone()
    };
    let view = function.add_array(view);
    overlaps.into_iter().for_each(|other| function.arrays[other.0].overlaps.push(view));
    view
}
