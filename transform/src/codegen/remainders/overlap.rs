//! Moves a loop's last vector back until it ends with the loop, where iterations can run twice with no harm.
//!
//! ```text
//!    %1 = for i' step=32 (0, n) { B }; for i' remainder (%1, n) { B }
//! => %1 = while (0, n >= 32 ? n : 0) { |%i| for i' step=32 (min(%i, n - 32), n) { B } }; for i' remainder (%1, n) { B }
//! ```

use super::interior::necessary_constraints;
use super::{Nest, loop_over};
use crate::ast::BinaryOp;
use crate::codegen::speculation::may_trap;
use crate::geometry::{Affine, Polyhedron};
use crate::ir::{Block, Builder, Function, Instr, Op, Value};
use crate::model::ArrayId;

/// With fewer lanes, a remainder is short anyway.
const FEWEST_LANES: u32 = 16;

/// Whether a loop's iterations but the last give the same results when they run again. `facts` hold in each.
pub fn is_repeatable(function: &Function, Nest { this, body }: Nest, facts: &Polyhedron) -> bool {
    if this.group.lanes < FEWEST_LANES || this.is_aligned {
        return false;
    }
    let (mut declared, mut read) = (Vec::new(), Vec::new());
    for instr in body.all_instrs() {
        match &instr.op {
            Op::Declare(array) => declared.push(*array),
            Op::Load(access) => read.push(access.element.array),
            Op::Accumulate(..) | Op::Repeat | Op::Runtime(_) => return false,
            _ if may_trap(function, instr) => return false,
            _ => {}
        }
    }
    let is_input =
        |array: ArrayId| !declared.contains(&array) && read.iter().any(|&read| function.may_overlap(array, read));
    let next = Affine::from(this.counter) + 1;
    !writes_any(function, body, &facts.and(&facts.map(|fact| fact.replace(this.counter, &next))), &is_input)
}

/// Whether a block may write one of some arrays where the `facts` hold.
fn writes_any(function: &Function, block: &Block, facts: &Polyhedron, is_one: &dyn Fn(ArrayId) -> bool) -> bool {
    let in_arm = |instr: &Instr, arm: usize| match instr.operands.first().and_then(|&first| function.parts(first)) {
        Some((Op::Test(test), _)) if instr.op == Op::If => {
            facts.with_all(necessary_constraints(&if arm == 0 { (**test).clone() } else { test.negated() }, facts))
        }
        _ => facts.clone(),
    };
    block.instrs.iter().any(|instr| match &instr.op {
        Op::Store(access) => is_one(access.element.array) && !facts.is_empty(),
        _ => instr.blocks.iter().enumerate().any(|(at, it)| writes_any(function, it, &in_arm(instr, at), is_one)),
    })
}

/// Where the last vector of one run of a loop starts.
#[derive(Clone, Copy)]
pub struct Overlap {
    start: Value,
    /// The loop's end, or its start if it is shorter than a vector.
    end: Value,
}

impl Overlap {
    pub fn new(builder: &mut Builder, lanes: u32, [start, end]: [Value; 2]) -> Self {
        let last = builder.binary_with(BinaryOp::Sub, end, lanes.into());
        builder.set_name(last, "last_vector");
        let has_room = builder.binary(BinaryOp::Ge, last, start);
        Self { start: last, end: builder.select(has_room, end, start) }
    }

    /// Goes from `start` to the end, if the loop has room. `run` takes whole vectors from a place, and gives the next.
    pub fn until_end(
        self,
        builder: &mut Builder,
        name: &str,
        start: Value,
        run: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        loop_over(builder, Op::While, name, [start, self.end], |builder, next| {
            let start = builder.same(Op::Min, &[next, self.start]);
            run(builder, start)
        })
    }

    /// As [`Self::until_end`], but in one attempt, since `run` may stop where a condition fails.
    pub fn once(self, builder: &mut Builder, next: Value, run: impl FnOnce(&mut Builder, Value) -> Value) -> Value {
        let (is_unfinished, moved) =
            (builder.binary(BinaryOp::Lt, next, self.end), builder.same(Op::Min, &[next, self.start]));
        let start = builder.select(is_unfinished, moved, next);
        let reached = run(builder, start);
        builder.same(Op::Max, &[reached, next])
    }
}
