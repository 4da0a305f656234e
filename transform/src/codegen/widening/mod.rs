//! Gives the values of each statement in a vector group a lane for each iteration.
//!
//! ```text
//!    group i lanes=8 { statement { %x: float = load x[i]; %y: float = mul(%x, %a); store y[i] (%y) } }
//! => group i lanes=8 { statement { %x: float8 = load x[i + lane]; %y: float8 = mul(%x, splat(%a)); store y[i + lane] (%y) } }
//! ```
//!
//! From here on the counter stands for the first lane, and a scalar operation runs once for all of them. An `if` may
//! now have a mask, and so may the one exit of a `repeat`. A statement that cannot be widened is written once for each
//! lane, with a remark that says why.

mod exits;
mod obstacles;
mod pretests;
mod terms;

use std::borrow::Cow;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use self::pretests::Pretest;
use self::terms::SplitReduction;
use super::context::Context;
use super::remarks::{Obstacle, ScalarPart};
use super::simplification::fold_choice;
use super::speculation::{Divergence, Existing};
use super::{Error, Remarks, is_past_limits};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::{Affine, Var};
use crate::ir::{Block, Builder, Function, Group, Instr, LANE, Op, Statement, Type, Value, Values};
use crate::model::{ArrayId, Condition, Index};
use crate::types::Scalar;

pub fn run(function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    let mut widener = Widener { remarks, context: Context::of(function) };
    function.rebuild(|builder, instr| widener.instr(builder, instr, &Scope::Scalar));
    Ok(())
}

struct Widener<'a> {
    remarks: &'a mut Remarks,
    context: Context,
}

enum Scope {
    Scalar,
    Vector(Vector),
    /// Inside a loop that takes the iterations of this vector loop one by one.
    Edge(Var),
}

struct Vector {
    group: Group,
    /// How many lanes are iterations, and their mask, unless all are.
    live: Option<(Value, Value)>,
    /// How many of the group's instructions use each array that it accumulates into.
    accumulator_uses: FxHashMap<ArrayId, usize>,
}

impl Widener<'_> {
    fn instr(&mut self, builder: &mut Builder, instr: Instr, scope: &Scope) {
        let Cow::Owned(inside) = self.context.inside(&instr.op) else { return self.in_context(builder, instr, scope) };
        let outside = std::mem::replace(&mut self.context, inside);
        self.in_context(builder, instr, scope);
        self.context = outside;
    }

    fn in_context(&mut self, builder: &mut Builder, mut instr: Instr, scope: &Scope) {
        match (&instr.op, scope) {
            (&Op::Group(group), _) if group.lanes > 1 => {
                let live = instr.operands.first().map(|&count| {
                    let mask = builder.op(Op::FirstLanes, Type { scalar: Scalar::Bool, lanes: group.lanes }, &[count]);
                    builder.set_name(mask, "live");
                    (count, mask)
                });
                let scope = Scope::Vector(Vector { group, live, accumulator_uses: accumulator_uses(&instr) });
                builder.descend(instr, &mut |builder, inner| self.instr(builder, inner, &scope));
            }
            (Op::For(this), Scope::Vector(vector)) if this.counter == vector.group.counter => {
                let scope = Scope::Edge(this.counter);
                builder.descend(instr, &mut |builder, inner| self.instr(builder, inner, &scope));
            }
            (Op::Statement(statement), Scope::Vector(vector)) => {
                let (block, existing) = (instr.blocks.remove(0), Existing::in_statement(statement));
                let block = builder.body(|builder| self.block(builder, block, statement, vector, &existing));
                builder.region(instr.op, vector.live.map(|(_, mask)| mask).as_slice(), block);
            }
            (Op::Statement(statement), _) => {
                if let Scope::Edge(counter) = scope {
                    self.remarks
                        .scalar(statement.source, Obstacle::DivergentBounds(builder.counter_name(*counter).into()));
                }
                builder.push(instr);
            }
            _ => builder.descend(instr, &mut |builder, inner| self.instr(builder, inner, scope)),
        }
    }

    /// Pushes a part of a statement that all the iterations in the vector run.
    fn block(
        &mut self,
        builder: &mut Builder,
        mut block: Block,
        statement: &Statement,
        vector: &Vector,
        outer: &Existing,
    ) {
        let (Group { counter, lanes, .. }, existing) = (vector.group, outer.running(builder, &block));
        let divergence = Divergence::of(builder, &block, counter);
        let branch = block.instrs.last().filter(|last| last.op == Op::If && last.results.is_empty());
        let Some(condition) = branch.map(|branch| branch.operands[0]).filter(|_| !is_past_limits(builder)) else {
            return self.whole(builder, block, statement, vector, &existing, &divergence);
        };
        let before = &block.instrs[..block.instrs.len() - 1];
        // One lane may change what the next one tests.
        let written = WrittenArrays::of(&block);
        let is_uniform = |instr: &Instr| {
            !instr.op.has_effect() && !divergence.has_varying_result(instr) && !written.may_change(builder, instr)
        };
        if !divergence.varies(condition) && before.iter().flat_map(Instr::all_instrs).all(is_uniform) {
            let arms = block.instrs.pop().expect("the block ends with a branch").blocks;
            builder.splice(block);
            let arm = |arm| builder.body(|builder| self.block(builder, arm, statement, vector, &existing));
            let blocks = arms.into_iter().map(arm).collect();
            return builder.push(Instr {
                results: Default::default(),
                op: Op::If,
                operands: [condition][..].into(),
                blocks,
            });
        }
        let test = match builder.parts(condition) {
            Some((Op::Test(test), _)) if vector.live.is_none() && divergence.varies(condition) => Arc::clone(test),
            _ => return self.whole(builder, block, statement, vector, &existing, &divergence),
        };
        // A test on counters, such as `i != j`, mostly comes out the same for all lanes.
        let stores_once = |instr: &Instr| matches!(instr.op, Op::Store(_)) && !divergence.has_varying_address(instr);
        let is_usual = |arm: &Block| !arm.instrs.is_empty() && !arm.all_instrs().any(stores_once);
        let usual = block.instrs.last().is_some_and(|branch| is_usual(&branch.blocks[0]));
        let agreed = in_all_lanes(&if usual { Condition::clone(&test) } else { test.negated() }, counter, lanes);
        // A compiler would warn of the subscripts in a vector that can never lie within the domain.
        let at_start = || agreed.map(&mut |value| value.replace(counter, &Index::from(&vector.group.first())));
        if statement.is_guarded && at_start().decided(&self.context.facts, &builder.model) == Some(false) {
            return self.whole(builder, block, statement, vector, &existing, &divergence);
        }
        let agreed = builder.op(Op::Test(agreed.into()), Scalar::Bool, &[]);
        let decided = decided(builder, &block, usual);
        let then = builder.body(|builder| self.block(builder, decided, statement, vector, outer));
        let otherwise = builder.body(|builder| self.whole(builder, block, statement, vector, &existing, &divergence));
        builder.branch(agreed, then, otherwise);
    }

    /// Widens all of a block, or none of it.
    fn whole(
        &mut self,
        builder: &mut Builder,
        block: Block,
        statement: &Statement,
        vector: &Vector,
        existing: &Existing,
        divergence: &Divergence,
    ) {
        let obstacle = |builder: &Builder, block: &Block, divergence: &Divergence| {
            obstacles::Search { function: builder, statement, vector, divergence }.block(block, existing, false)
        };
        let Some(found) = obstacle(builder, &block, divergence) else {
            self.remarks.vectorised(statement.source.filter(|_| block.all_instrs().any(|instr| instr.op.writes())));
            if block.all_instrs().all(|instr| instr.op != Op::Repeat) {
                return drop(builder.inline(block, &mut |builder, it| widen(builder, it, vector.group, divergence)));
            }
            let block = exits::single_exits(builder, block);
            return drop(widened(builder, block, vector.group));
        };
        let pretest = pretests::pretest(builder, &block, divergence).filter(|_| vector.live.is_none());
        let Some(Pretest { test, is_exact }) = pretest.filter(|it| obstacle(builder, &it.test, divergence).is_none())
        else {
            if let (Obstacle::OrderedReduction(name), None) = (&found, vector.live)
                && let Some(split) = terms::split(builder, &block, divergence, vector.group.counter)
                && obstacle(builder, &split.terms, divergence).is_none()
            {
                self.remarks.vectorised(statement.source);
                self.remarks.partly_scalar(statement.source, ScalarPart::OrderedUpdate(name.clone()));
                return reduce_in_order(builder, &split, vector.group);
            }
            self.remarks.scalar(statement.source, found);
            return lane_by_lane(builder, &block, vector);
        };
        self.remarks.vectorised(statement.source);
        let test = builder.copy(&test, &[]);
        let holds = widened(builder, test, vector.group)[0];
        let in_some_lanes = |builder: &mut Builder| {
            let any = builder.rarely_any(holds);
            builder.when(any, |builder| lane_by_lane(builder, &block, vector));
        };
        if !is_exact || !matches!(found, Obstacle::OrderedReduction(_)) {
            return in_some_lanes(builder);
        }
        // A sum over most of the elements, such as a fluid's cells, then has no branch between its additions.
        let fails = builder.unary(UnaryOp::Not, holds);
        let any_fails = builder.any(fails);
        let (mixed, taken) = (builder.body(in_some_lanes), decided(builder, &block, true));
        let in_all_lanes = builder.body(|builder| lane_by_lane(builder, &taken, vector));
        builder.branch(any_fails, mixed, in_all_lanes);
    }
}

/// Those that a block writes, at any depth.
struct WrittenArrays(FxHashSet<ArrayId>);

impl WrittenArrays {
    fn of(block: &Block) -> Self {
        Self(block.all_instrs().filter(|it| it.op.writes()).filter_map(|it| Some(it.op.element()?.array)).collect())
    }

    /// Whether the element that an instruction accesses may lie in one of them.
    fn may_change(&self, function: &Function, access: &Instr) -> bool {
        access.op.element().is_some_and(|read| self.0.iter().any(|&array| function.may_overlap(array, read.array)))
    }
}

/// A copy of a block that ends with a branch, for when the outcome of that is known.
fn decided(builder: &mut Builder, block: &Block, outcome: bool) -> Block {
    let mut copy = builder.copy(block, &[]);
    let mut branch = copy.instrs.pop().expect("the block ends with a branch");
    builder.body(|builder| {
        builder.splice(copy);
        branch.operands[0] = builder.int(Scalar::Bool, outcome.into());
        assert!(fold_choice(builder, branch).is_none(), "a constant decides a branch");
    })
}

/// Hands over a copy of a block for each lane, in order.
fn for_each_lane(builder: &mut Builder, block: &Block, group: Group, take: impl Fn(&mut Builder, Block, u32)) {
    for lane in 0..if is_past_limits(builder) { 0 } else { group.lanes } {
        let copy = builder.copy(block, &[(group.counter, Affine::from(group.counter) + i64::from(lane))]);
        take(builder, copy, lane);
    }
}

fn lane_by_lane(builder: &mut Builder, block: &Block, vector: &Vector) {
    for_each_lane(builder, block, vector.group, |builder, copy, lane| {
        match vector.live.filter(|_| lane > 0) {
            Some((count, _)) => {
                let is_live = builder.binary_with(BinaryOp::Gt, count, lane.into());
                builder.branch(is_live, copy, Block::default())
            }
            None => builder.splice(copy),
        };
    });
}

fn reduce_in_order(builder: &mut Builder, SplitReduction { terms, update }: &SplitReduction, group: Group) {
    let terms = builder.copy(terms, &[]);
    let terms = widened(builder, terms, group);
    for_each_lane(builder, update, group, |builder, copy, lane| {
        for (&param, &term) in copy.params.iter().zip(&terms) {
            let own = if builder.ty(term).is_vector() { builder.extract(term, lane) } else { term };
            builder.replace(param, own);
        }
        builder.inline(copy, &mut |builder, instr| builder.rewrite(instr, &mut |builder, instr| builder.push(instr)));
    });
}

fn accumulator_uses(group: &Instr) -> FxHashMap<ArrayId, usize> {
    let accumulations = group.all_instrs().filter(|instr| matches!(instr.op, Op::Accumulate(..)));
    let mut uses: FxHashMap<_, _> = accumulations.filter_map(|it| Some((it.op.element()?.array, 0))).collect();
    for instr in group.all_instrs() {
        let array = if let Op::Declare(array) = instr.op { Some(array) } else { instr.op.element().map(|it| it.array) };
        if let Some(count) = array.and_then(|array| uses.get_mut(&array)) {
            *count += 1;
        }
    }
    uses
}

/// Pushes a block's instructions for all lanes at once, and gives its yields.
fn widened(builder: &mut Builder, block: Block, group: Group) -> Values {
    let divergence = Divergence::of(builder, &block, group.counter);
    builder.inline(block, &mut |builder, instr| widen(builder, instr, group, &divergence))
}

fn widen(builder: &mut Builder, instr: Instr, group: Group, divergence: &Divergence) {
    let Group { counter, lanes, .. } = group;
    let mut instr = builder.descended(instr, &mut |builder, inner| widen(builder, inner, group, divergence));
    let is_vector = match instr.op {
        // Its exit gets a mask even if all lanes agree, which marks the loop as widened.
        Op::Repeat => {
            let exit = instr.blocks[0].instrs.pop().expect("the loop has one exit, at its end");
            let exit = builder.body(|builder| {
                let stops = builder.splat(exit.operands[0], lanes);
                builder.push(Instr { operands: [stops][..].into(), ..exit });
            });
            instr.blocks[0].instrs.extend(exit.instrs);
            false
        }
        Op::Store(_) => divergence.has_varying_address(&instr),
        Op::Accumulate(..) => true,
        _ => divergence.has_varying_result(&instr),
    };
    if !is_vector {
        return builder.push(instr);
    }
    if let Op::Binary(BinaryOp::Shl | BinaryOp::Shr) = instr.op {
        instr.operands[1] = builder.convert(instr.operands[1], builder.ty(instr.operands[0]).scalar);
    }
    // A condition, and a value in a subscript, may stay the same for all lanes.
    let kept = if matches!(instr.op, Op::If | Op::Select) { 1 } else { instr.data().len() };
    instr.operands[kept..].iter_mut().for_each(|operand| *operand = builder.splat(*operand, lanes));
    for (at, &result) in instr.results.iter().enumerate().filter(|(_, result)| divergence.varies(**result)) {
        let ty = builder.ty(result).with_lanes(lanes);
        builder.set_type(result, ty);
        for arm in &mut instr.blocks {
            let splat = builder.body(|builder| arm.yields[at] = builder.splat(arm.yields[at], lanes));
            arm.instrs.extend(splat.instrs);
        }
    }
    if instr.op.mentions(counter) {
        instr.op = instr.op.substitute(&[(counter, Affine::from(counter) + LANE)]);
    }
    builder.push(instr);
}

/// A condition on the first lane that is enough for the given one to hold in all lanes.
fn in_all_lanes(condition: &Condition, counter: Var, lanes: u32) -> Condition {
    let each = |parts: &[Condition]| parts.iter().map(|part| in_all_lanes(part, counter, lanes)).collect();
    let at = |lane: u32| condition.map(&mut |value| value.replace(counter, &(Index::from(counter) + i64::from(lane))));
    match condition {
        Condition::All(parts) => Condition::All(each(parts)),
        Condition::Any(parts) => Condition::Any(each(parts)),
        Condition::NonNegative(value) => match value.slope(counter).as_ref().and_then(Index::as_constant) {
            Some(slope) => at(if slope < 0 { lanes - 1 } else { 0 }),
            None => Condition::All((0..lanes).map(at).collect()),
        },
    }
}
