//! Turns each scheduled loop into counted loops: one at its full width, and narrower ones for what is left.
//!
//! ```text
//!    loop i copies=2 lanes=8 bounds=[0 <= i < n] { B }
//! => range i (0, n) {
//!      %1 = for i' step=16 (0, n) { group i copies=2 lanes=8 { B } }
//!      %2 = for i' step=8 remainder (%1, n) { group i lanes=8 { B } }
//!      %3 = for i' remainder (%2, n) { group i { B } }
//!    }
//! ```
//!
//! A group stays together in an inner loop only where all its iterations have work: see `edges`.

mod alignment;
mod edges;
mod hazards;
mod interior;
mod overlap;
mod widths;

use rustc_hash::FxHashMap;

use super::context::{Context, statements};
use super::remarks::Obstacle;
use super::{Error, Remarks, is_past_limits};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Bound, Polyhedron};
use crate::ir::{Block, Builder, For, ForKind, Function, Instr, Loop, Op, Range, Role, Value, Values};
use crate::types::Scalar;
use overlap::Overlap;
use widths::Width;

pub fn run(function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    let scope = Scope { context: Context::of(function), live: None, is_remainder: false };
    let body = std::mem::take(&mut function.body);
    function.body = Builder::new(function).body(|builder| Splitter { remarks }.block(builder, &body, &scope));
    Ok(())
}

struct Splitter<'a> {
    remarks: &'a mut Remarks,
}

#[derive(Clone)]
struct Scope {
    context: Context,
    /// How many lanes are iterations, in a vector that may reach past the end of its loop.
    live: Option<Value>,
    /// Short code matters more than speed here.
    is_remainder: bool,
}

/// A loop of the schedule, and its body.
#[derive(Clone, Copy)]
struct Nest<'a> {
    this: &'a Loop,
    body: &'a Block,
}

/// The ends of a run of a loop. Both are included.
struct Ends {
    first: Bound,
    last: Bound,
}

impl Scope {
    fn with(&self, context: Context) -> Self {
        Self { context, live: self.live, is_remainder: self.is_remainder }
    }
}

impl Nest<'_> {
    fn has_inner_loop(&self) -> bool {
        self.body.all_instrs().any(|instr| matches!(instr.op, Op::Loop(_)))
    }
}

impl Splitter<'_> {
    /// Pushes a copy of a block, with its loops split.
    fn block(&mut self, builder: &mut Builder, block: &Block, scope: &Scope) {
        let mut copies = FxHashMap::default();
        for instr in &block.instrs {
            let operands: Values = instr.operands.iter().map(|operand| copies[operand]).collect();
            let blocks = match &instr.op {
                _ if is_past_limits(builder) => return,
                Op::Loop(this) => {
                    self.split_at_edges(builder, Nest { this, body: &instr.blocks[0] }, scope);
                    continue;
                }
                Op::Statement(_) => vec![builder.copy(&instr.blocks[0], &[])],
                _ => {
                    instr.blocks.iter().map(|inner| builder.body(|builder| self.block(builder, inner, scope))).collect()
                }
            };
            let results = builder.values_like(&instr.results);
            copies.extend(instr.results.iter().copied().zip(results.iter().copied()));
            builder.push(Instr { results, op: instr.op.clone(), operands, blocks });
        }
    }

    /// One run of a loop between these ends. `facts` hold in each of its iterations.
    fn range(&mut self, builder: &mut Builder, nest: Nest, ends: &Ends, facts: Polyhedron, outer: &Scope) {
        let this = nest.this;
        let may_be_empty = !ends.first.is_at_most(&ends.last, &outer.context.facts);
        let facts = facts.and(&this.facts);
        let op = Op::Range(Range { counter: this.counter, facts: facts.clone(), may_be_empty }.into());
        let scope = outer.with(outer.context.inside(&op).into_owned());
        let (start, end) = (builder.bound(&ends.first), builder.bound(&ends.last.plus(&1.into())));
        let first = ends.first.as_affine().filter(|_| !this.is_aligned);
        let trips =
            first.zip(ends.last.as_affine()).and_then(|(first, last)| (last.clone() - first.clone() + 1).as_constant());
        let body = builder.body(|builder| {
            if this.group.width() > 1 {
                let (widths, trips) = widths::of(builder, nest, &facts, trips, &scope);
                self.remark_if_scalar(builder, nest, &widths);
                return self.in_turn(builder, nest, &widths, first.zip(trips), [start, end], &scope);
            }
            let kind = if this.is_shared { ForKind::Shared } else { ForKind::Counted };
            let trips = trips.filter(|_| !this.is_shared);
            let plain = For { kind, trips, prefetch: this.prefetch, ..For::counted(this.counter, this.role, facts) };
            counted_loop(builder, plain, [start, end], |builder, _| self.block(builder, nest.body, &scope));
        });
        builder.region(op, &[start, end], body);
    }

    fn remark_if_scalar(&mut self, function: &Function, nest: Nest, widths: &[Width]) {
        if nest.this.group.lanes > 1 && widths.iter().all(|width| width.group.lanes == 1) {
            let obstacle = if nest.this.hazards.is_empty() { Obstacle::ShortLoop } else { Obstacle::Dependence };
            for (statement, _) in statements(nest.body.all_instrs()) {
                self.remarks.scalar(statement.source, obstacle(function.counter_name(nest.this.counter).into()));
            }
        }
    }

    /// A loop for each width. `fixed` is the first iteration and the number of them, if that is a constant.
    fn in_turn(
        &mut self,
        builder: &mut Builder,
        nest: Nest,
        widths: &[Width],
        fixed: Option<(&Affine, i64)>,
        [start, end]: [Value; 2],
        scope: &Scope,
    ) {
        let name = builder.counter_name(nest.this.counter).to_owned();
        builder.set_name(end, &format!("{name}_end"));
        let overlaps = widths.iter().any(|width| width.overlaps);
        let overlap = overlaps.then(|| Overlap::new(builder, nest.this.group.lanes, [start, end]));
        // A condition may fail and hold again, so the widths are then tried over and over.
        if widths.iter().any(|width| !width.condition.constraints().is_empty()) {
            loop_over(builder, Op::While, &name, [start, end], |builder, start| {
                widths.iter().fold(start, |start, width| {
                    let head = For { kind: width.retried_kind(), ..width.head(nest.this) };
                    let run =
                        |builder: &mut Builder, start| self.at_width(builder, nest, width, head, [start, end], scope);
                    match overlap.filter(|_| width.overlaps) {
                        Some(overlap) => overlap.once(builder, start, run),
                        None => run(builder, start),
                    }
                })
            });
            return;
        }
        if let Some((first, trips)) = fixed {
            let mut done = 0;
            for width in widths {
                let step = width.group.width();
                let count = if width.is_masked { 1 } else { (trips - done) / step };
                let ends = [done, trips.min(done + count * step)];
                done = ends[1];
                let ends = ends.map(|offset| builder.index(&(first.clone() + offset)));
                self.at_width(builder, nest, width, For { trips: Some(count), ..width.head(nest.this) }, ends, scope);
            }
            return;
        }
        let start = self.run_to_alignment(builder, nest, widths, [start, end], scope);
        widths.iter().fold(start, |start, width| {
            let head = width.head(nest.this);
            let run = |builder: &mut Builder, start| self.at_width(builder, nest, width, head, [start, end], scope);
            match overlap.filter(|_| width.overlaps) {
                Some(overlap) => overlap.until_end(builder, &name, start, run),
                None => run(builder, start),
            }
        });
    }

    /// Gives the counter's value after the loop.
    fn at_width(
        &mut self,
        builder: &mut Builder,
        nest: Nest,
        width: &Width,
        head: For,
        ends: [Value; 2],
        scope: &Scope,
    ) -> Value {
        let context = scope.context.inside(&Op::For(head.clone().into())).joined_by(width.group);
        let is_remainder = scope.is_remainder || width.is_remainder;
        let head = For { prefetch: nest.this.prefetch.filter(|_| !is_remainder), ..head };
        let may_have_room = head.role == Role::Remainder && head.kind == ForKind::Masked && width.follows_condition;
        counted_loop(builder, head, ends, |builder, counter| {
            let live = width.is_masked.then(|| {
                let left = builder.binary(BinaryOp::Sub, ends[1], counter);
                let lanes = may_have_room.then(|| builder.index(width.group.width()));
                let count = lanes.map_or(left, |lanes| builder.same(Op::Min, &[left, lanes]));
                builder.set_name(count, "count");
                count
            });
            let scope = Scope { context, live: live.or(scope.live), is_remainder };
            let body = builder.body(|builder| self.block(builder, nest.body, &scope));
            builder.region(Op::Group(width.group), live.as_slice(), body);
        })
    }
}

/// Gives the counter's value after the loop. `body` gets its value in each trip.
fn counted_loop(builder: &mut Builder, head: For, ends: [Value; 2], body: impl FnOnce(&mut Builder, Value)) -> Value {
    let name = builder.counter_name(head.counter).to_owned() + if head.role == Role::Edge { "_each" } else { "" };
    loop_over(builder, Op::For(head.into()), &name, ends, |builder, counter| {
        body(builder, counter);
        counter
    })
}

/// A loop that carries only its counter. `body` gets the counter, and gives what the block yields for it.
fn loop_over(
    builder: &mut Builder,
    op: Op,
    name: &str,
    ends: [Value; 2],
    body: impl FnOnce(&mut Builder, Value) -> Value,
) -> Value {
    let [counter, after] = [(); 2].map(|()| builder.new_value(Scalar::Long.into()));
    builder.set_name(counter, name);
    builder.set_name(after, name);
    let block = builder.block(|builder| [body(builder, counter)][..].into());
    let blocks = vec![Block { params: [counter][..].into(), ..block }];
    builder.push(Instr { results: [after][..].into(), op, operands: ends[..].into(), blocks });
    after
}
