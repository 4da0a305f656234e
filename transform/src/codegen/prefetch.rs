//! Asks for the cache lines that a loop will reach some iterations later.
//!
//! ```text
//! for i prefetch=64 { load x[i] }  =>  for i { prefetch(address x[i] + 64 * 4); load x[i] }
//! ```

use std::collections::BTreeMap;
use std::sync::Arc;

use super::context::statements;
use super::elements::in_lane;
use crate::ast::BinaryOp;
use crate::geometry::Var;
use crate::ir::{Block, Builder, For, Function, Instr, Op};
use crate::model::{Element, Index};
use crate::targets::LINE_BYTES;
use crate::types::Scalar;

/// The limit on the lines for one trip. More would only fill the queue of misses.
const MOST_LINES: usize = 32;

pub fn run(function: &mut Function) {
    let prefetches = |instr: &Instr| matches!(&instr.op, Op::For(this) if this.prefetch.is_some());
    if !function.body.all_instrs().any(prefetches) {
        return;
    }
    function.rewrite(|builder, mut instr| {
        if let Op::For(this) = &mut instr.op
            && let Some(distance) = this.prefetch
        {
            *this = Arc::new(For { prefetch: None, ..For::clone(this) });
            let lines = lines(builder, &instr.blocks[0], this.counter);
            let requests = builder.body(|builder| lines.into_iter().for_each(|line| request(builder, line, distance)));
            instr.blocks[0].instrs.splice(0..0, requests.instrs);
        }
        builder.push(instr);
    });
}

/// An element in each line of the user's memory that every trip moves on from, with its step.
fn lines(function: &Function, body: &Block, counter: Var) -> Vec<(Element, Index)> {
    let mut lines = BTreeMap::new();
    for access in statements(body.instrs.iter()).flat_map(|(_, statement)| &statement.blocks[0].instrs) {
        let is_plain =
            |it: &&Element| !function[it.array].is_private() && access.data().is_empty() && access.mask().is_none();
        let Some(element) = access.op.element().filter(is_plain) else { continue };
        let Some(step) = function.step(element, counter).filter(|step| !step.is_zero()) else { continue };
        for lane in 0..function.ty(access.accessed()).lanes {
            let element = in_lane(element, lane);
            lines.entry(line_of(function, &element)).or_insert((element, step.clone()));
        }
    }
    lines.into_values().take(MOST_LINES).collect()
}

/// A key that is the same for neighbours in a row that are likely to share a cache line.
fn line_of(function: &Function, element: &Element) -> Element {
    let (mut first, per_line) = (element.clone(), LINE_BYTES / function.model.bytes(function[element.array].element));
    if let Some(last) = first.subscripts.last_mut() {
        *last = last.clone() - last.constant_term() % i64::from(per_line);
    }
    first
}

/// The address is worked out in unsigned integers, since it may be outside the array.
fn request(builder: &mut Builder, (element, step): (Element, Index), distance: u32) {
    let bytes = i128::from(distance) * i128::from(builder.model.bytes(builder[element.array].element));
    let address = builder.op(Op::Address(element.into()), Scalar::ULong, &[]);
    let step = builder.op(Op::index(step), Scalar::ULong, &[]);
    let ahead = builder.binary_with(BinaryOp::Mul, step, bytes);
    let address = builder.binary(BinaryOp::Add, address, ahead);
    builder.effect(Op::Prefetch, &[address]);
}
