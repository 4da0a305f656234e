//! Undoes blocking that was done by hand, so that the tuner can choose its own.
//!
//! ```text
//! for (ii = 0; ii < n; ii += size) for (j ..) for (i = ii; i < min(ii + size, n); i++)  =>  for (j ..) for (i = 0; i < n; i++)
//! ```
//!
//! The executor lets a block start anywhere up to the last real one, which is affine even if `size` is a parameter. The
//! result is the source's meaning if blocking it again, by any size, is legal.

use super::decline::DeclineReason;
use super::draft::{Draft, DraftNode};
use super::syntax::{loop_depth, parts, walk, walk_expressions};
use crate::ast::{BinaryOp, Callee, ExprKind, Span, Stmt, StmtKind};
use crate::front::Unit;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{ArrayId, Element, Elements, Index, Kernel, Op, Value, dependences};

/// The most loops of a region that are tried as loops over blocks.
const MOST_CANDIDATES: usize = 6;

/// A loop over blocks, whose counter is the start of a block.
#[derive(Clone)]
pub struct BlockLoop {
    pub span: Span,
    pub counter: Var,
    pub size: Affine,
    /// The starts of the first block and of the last.
    pub starts: [Affine; 2],
    /// The greatest start that the loop's condition allows. The last block reaches at least that far.
    pub limit: Option<Affine>,
}

/// A loop that now covers all the blocks.
pub struct UnblockedLoop {
    span: Span,
    counter: Var,
    /// The loops that were around the loop over blocks.
    outer: Vec<Var>,
}

pub fn not_blocking(span: Span) -> DeclineReason {
    DeclineReason::new("the loop does not just divide an inner one into blocks").at(span)
}

/// The loops that may step over blocks: they have a step of their own, and hold two more levels of loops.
pub fn candidates(statements: &[Stmt], unit: &Unit) -> Vec<Span> {
    let mut spans = Vec::new();
    for statement in statements {
        walk(statement, &mut |it| {
            let StmtKind::For { step: Some(step), body, .. } = &it.kind else { return };
            let amount = match &step.kind {
                ExprKind::Update { op: BinaryOp::Add, value, .. } => value,
                ExprKind::Assign(_, sum) => match &sum.kind {
                    ExprKind::Binary(BinaryOp::Add, _, amount) => amount,
                    _ => return,
                },
                _ => return,
            };
            let amount = if let ExprKind::Convert(inner) = &amount.kind { inner } else { amount };
            let inner_loops = parts(body).1.into_iter().filter(|it| loop_depth(it) > 0).count();
            if !matches!(amount.kind, ExprKind::Int(1)) && inner_loops <= 1 && depth_with_helpers(body, unit) >= 2 {
                spans.push(it.span);
            }
        });
    }
    spans.truncate(MOST_CANDIDATES);
    spans
}

fn depth_with_helpers(body: &Stmt, unit: &Unit) -> usize {
    let mut in_helpers = 0;
    walk_expressions(body, &mut |expr| {
        if let ExprKind::Call(Callee::Defined(helper), _) = expr.kind {
            in_helpers = in_helpers.max(loop_depth(&unit[helper].body));
        }
    });
    loop_depth(body) + in_helpers
}

/// Removes each loop over blocks from the draft, inner ones first.
pub fn undo(draft: &mut Draft) -> Result<Vec<UnblockedLoop>, DeclineReason> {
    let (mut unblocked, mut nodes) = (Vec::new(), std::mem::take(&mut draft.nodes));
    for block in std::mem::take(&mut draft.block_loops) {
        let all = nodes.clone();
        let is_accumulator = |buffer: ArrayId, inside: &[DraftNode]| {
            draft.buffers[buffer.0].is_scalar_variable()
                && !draft.live_out.contains(&buffer)
                && uses(&all, buffer) == uses(inside, buffer)
        };
        let found = remove(&mut nodes, &block, &[], &is_accumulator).filter(|_| draft.checks.is_empty());
        let found = found.ok_or_else(|| not_blocking(block.span))?;
        if let Var::Loop(number) = found.counter {
            draft.counters[number as usize].shown = found.counter.into();
        }
        if draft.counters.iter().any(|it| it.shown.mentions(block.counter) && it.shown != block.counter.into()) {
            return Err(not_blocking(block.span));
        }
        unblocked.push(found);
    }
    draft.nodes = nodes;
    Ok(unblocked)
}

/// Whether a buffer is a scalar variable that only these nodes use.
type IsAccumulator<'a> = &'a dyn Fn(ArrayId, &[DraftNode]) -> bool;

fn uses(nodes: &[DraftNode], buffer: ArrayId) -> usize {
    let is_use = |node: &&DraftNode| {
        node.reads().contains(&buffer) || matches!(node, DraftNode::Assign { target, .. } if target.array == buffer)
    };
    nodes.iter().flat_map(DraftNode::flattened).filter(is_use).count()
}

/// Turns `sum = c[i]; loop { sum += .. }; c[i] = sum` into a loop on `c[i]` itself, which is perfectly nested.
fn accumulating_in_place(nodes: &[DraftNode], is_accumulator: IsAccumulator) -> Option<DraftNode> {
    let work: Vec<_> = nodes.iter().filter(|node| !matches!(node, DraftNode::Declare(_))).collect();
    let [
        DraftNode::Assign { target: sum, value: first, .. },
        inner @ DraftNode::Loop { .. },
        DraftNode::Assign { target, value: last, .. },
    ] = work[..]
    else {
        return None;
    };
    let loads = |value: &Value, element: &Element| matches!(&value.op, Op::Load(loaded) if loaded == element);
    let mut inner = [inner.clone()];
    let is_apart = uses(&inner, target.array) == 0 && target.data().next().is_none();
    (loads(first, target) && loads(last, sum) && is_apart && is_accumulator(sum.array, nodes)).then_some(())?;
    let mut in_place = Elements(|element: Element| if element == *sum { target.clone() } else { element });
    DraftNode::each_mut(&mut inner, &mut |node| node.rewrite(&mut in_place));
    inner.into_iter().next()
}

fn remove(
    nodes: &mut Vec<DraftNode>,
    block: &BlockLoop,
    outer: &[Var],
    is_accumulator: IsAccumulator,
) -> Option<UnblockedLoop> {
    let is_block = |node: &DraftNode| matches!(node, DraftNode::Loop { counter, .. } if *counter == block.counter);
    let at = nodes.iter().position(|node| node.any(&is_block))?;
    if !is_block(&nodes[at]) {
        let mut outer = outer.to_vec();
        outer.extend(if let DraftNode::Loop { counter, .. } = nodes[at] { Some(counter) } else { None });
        return nodes[at].blocks_mut().into_iter().find_map(|inner| remove(inner, block, &outer, is_accumulator));
    }
    let mut body = nodes[at].blocks_mut().pop()?.clone();
    let counter = extend_over_blocks(&mut body, block, is_accumulator)?;
    nodes.splice(at..=at, body);
    Some(UnblockedLoop { span: block.span, counter, outer: outer.into() })
}

/// Finds the loop that walks one block, among perfectly nested ones, and has it walk them all.
fn extend_over_blocks(nodes: &mut Vec<DraftNode>, block: &BlockLoop, is_accumulator: IsAccumulator) -> Option<Var> {
    if let Some(inner) = accumulating_in_place(nodes, is_accumulator) {
        *nodes = vec![inner];
    }
    let mut work = nodes.iter_mut().filter(|node| !matches!(node, DraftNode::Declare(_)));
    let (DraftNode::Loop { counter, bounds, body }, None) = (work.next()?, work.next()) else { return None };
    let (own, start) = (Affine::from(*counter), Affine::from(block.counter));
    // The counter runs from the block's start, or else from zero.
    for old in [own.clone(), own.clone() - start.clone()] {
        let moved = bounds.map(|bound| bound.replace(*counter, &old));
        let ends = [own.clone() - start.clone(), start.clone() + block.size.clone() - 1 - own.clone()];
        let rest: Polyhedron = moved.constraints().iter().filter(|it| !ends.contains(it)).cloned().collect();
        if !ends.iter().all(|end| moved.constraints().contains(end)) || rest.mentions(block.counter) {
            continue;
        }
        let mut inner = body.clone();
        DraftNode::each_mut(&mut inner, &mut |node| node.replace(*counter, &old));
        if inner.iter().any(|node| node.any(&|it| it.mentions(block.counter))) {
            continue;
        }
        let [first, last] = block.starts.clone();
        let is_clipped = block.limit.clone().is_some_and(|limit| rest.implies(&(limit - own.clone())));
        let end = (!is_clipped).then(|| last + block.size.clone() - 1 - own.clone());
        (*bounds, *body) = (rest.with(own - first).with_all(end), inner);
        return Some(*counter);
    }
    if bounds.mentions(block.counter) { None } else { extend_over_blocks(body, block, is_accumulator) }
}

impl DraftNode {
    fn replace(&mut self, var: Var, by: &Affine) {
        let value = |known| (known == var).then(|| Index::from(by));
        match self {
            Self::Assign { target, value: old, .. } => {
                (*target, *old) = (target.substitute(&value), old.substitute(&value))
            }
            Self::If { condition, .. } => *condition = condition.substitute(&value),
            Self::Loop { bounds, .. } => *bounds = bounds.map(|bound| bound.replace(var, by)),
            Self::Repeat { .. } | Self::Break | Self::Declare(_) => {}
        }
    }

    fn mentions(&self, var: Var) -> bool {
        self.values().iter().any(|value| value.any_var(&|known| known == var))
            || matches!(self, Self::Assign { target, .. } if target.mentions(var))
            || matches!(self, Self::Loop { bounds, .. } if bounds.mentions(var))
    }
}

/// Fails unless no dependence runs backwards along an unblocked loop, within one run of its former loop over blocks.
pub fn require_same_meaning(kernel: &Kernel, unblocked: &[UnblockedLoop]) -> Result<(), DeclineReason> {
    let found = if unblocked.is_empty() { Vec::new() } else { dependences(kernel) };
    for UnblockedLoop { span, counter, outer } in unblocked {
        let is_inside = |statement: usize| kernel.statements[statement].loops.contains(counter);
        let is_backwards = Affine::from(*counter) - counter.other() - 1;
        let mut inner = found.iter().filter(|it| it.carrier.is_some_and(|carrier| !outer.contains(&carrier)));
        // The new order must leave the same `errno`, hide no overlap, and reverse no dependence.
        if kernel.errors().compete()
            || kernel.arrays.iter().any(|array| array.memory().is_some() && !array.is_bounded())
            || inner.any(|it| {
                is_inside(it.source.0) && is_inside(it.sink.0) && !it.pairs.with(is_backwards.clone()).is_empty()
            })
        {
            return Err(not_blocking(*span));
        }
    }
    Ok(())
}
