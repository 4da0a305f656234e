//! Jumps out of counted loops that hold other loops. A jump sets a flag, and all that follows it tests the flag.
//!
//! ```text
//! for k { if (a[k][k] <= 0) return -1; B }  =>  for k { if (!exit) { if (a[k][k] <= 0) exit = 1; if (!exit) B } }
//! ```
//!
//! So any legal order leaves memory as the original does, even one that is still finishing earlier iterations.

use std::collections::{BTreeMap, BTreeSet};

use super::statements::leaves;
use super::{Abort, ExecResult, RegionExecutor, refuse};
use crate::ast::BinaryOp;
use crate::geometry::Var;
use crate::model::{ArrayId, Element, Index, Op, Value};
use crate::normalise::draft::DraftNode;
use crate::types::Scalar;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum LoopKind {
    /// An irregular loop, or an innermost one.
    #[default]
    Other,
    /// A counted loop that holds others, with the flag for its `break`, if it has one.
    Outer(Option<ArrayId>),
    /// A loop whose recurrences are being guessed, to count it.
    Tried,
}

#[derive(Default)]
pub(super) struct OuterExits {
    /// Each flag, with the loop that it ends. The flag of a jump out of the region has none.
    flags: BTreeMap<ArrayId, Option<Var>>,
    /// Whether the original may have jumped, or failed a check, before it gets here.
    pub may_have_left: bool,
}

impl OuterExits {
    fn flag_set_by(&self, node: &DraftNode) -> Option<ArrayId> {
        let DraftNode::Assign { target, value: Value { op: Op::Int(1..), .. }, .. } = node else { return None };
        Some(target.array).filter(|flag| self.flags.contains_key(flag))
    }

    pub fn is_empty(&self) -> bool {
        self.flags.is_empty()
    }

    pub fn always_leave(&self, nodes: &[DraftNode]) -> bool {
        nodes.iter().any(|node| self.flag_set_by(node).is_some())
    }

    pub fn leave_region(&self) -> bool {
        self.flags.values().any(Option::is_none)
    }

    /// Puts what follows each jump under a test of its flag. Gives the flags that may be set at the end.
    fn skip(&self, nodes: &mut Vec<DraftNode>, line: usize) -> BTreeSet<ArrayId> {
        for at in 0..nodes.len() {
            let mut set = BTreeSet::from_iter(self.flag_set_by(&nodes[at]));
            nodes[at].blocks_mut().into_iter().for_each(|block| set.extend(self.skip(block, line)));
            if let DraftNode::Loop { counter, body, .. } = &mut nodes[at] {
                *body = unless(&set, std::mem::take(body), line);
                set.retain(|flag| self.flags[flag] != Some(*counter));
            }
            if !set.is_empty() {
                let mut rest = nodes.split_off(at + 1);
                let later = self.skip(&mut rest, line);
                nodes.extend(unless(&set, rest, line));
                return &set | &later;
            }
        }
        BTreeSet::new()
    }
}

/// Whether a node is a loop that uses other elements in each iteration. The iterations after a jump still go round,
/// which costs little in such a loop, and too much in one that only has a generous limit.
pub(super) fn walks_array(node: &DraftNode) -> bool {
    let DraftNode::Loop { counter, .. } = node else { return false };
    let moves = |subscript: &Index| subscript.slope(*counter).is_some_and(|slope| !slope.is_zero());
    let is_indexed = |value: &Value| matches!(&value.op, Op::Load(element) if element.subscripts.iter().any(moves));
    node.any(&|inner| {
        matches!(inner, DraftNode::Assign { target, .. } if target.subscripts.iter().any(moves))
            || inner.values().into_iter().any(|value| value.any(&is_indexed))
    })
}

fn unless(flags: &BTreeSet<ArrayId>, then: Vec<DraftNode>, line: usize) -> Vec<DraftNode> {
    let clear = flags.iter().map(|&flag| Value::new(Scalar::Int, Op::Load(Element::scalar(flag))).negated());
    match clear.reduce(|all, more| Value::new(Scalar::Int, Op::Binary(BinaryOp::And, all.into(), more.into()))) {
        Some(condition) if !then.is_empty() => vec![DraftNode::If { condition, then, otherwise: Vec::new(), line }],
        _ => then,
    }
}

impl RegionExecutor<'_> {
    /// Notes that the data may end a loop here. Retries the first time, since that bears on the reads before it too.
    pub(super) fn note_exit(&mut self) -> ExecResult<()> {
        self.outer_exits.may_have_left |= !self.is_trial;
        if std::mem::replace(&mut self.retry_state.has_exits, true) { Ok(()) } else { Err(Abort::Retry) }
    }

    /// Makes the flag for the `break` of a loop that is about to start.
    pub(super) fn break_flag(&mut self, counter: Var) -> ArrayId {
        let flag = self.temporary("ended", Scalar::Int);
        self.outer_exits.flags.insert(flag.array, Some(counter));
        self.emit(flag.clone(), Value::new(Scalar::Int, Op::Int(0)));
        flag.array
    }

    pub(super) fn break_outer_loop(&mut self, flag: ArrayId) -> ExecResult<()> {
        self.emit(Element::scalar(flag), Value::new(Scalar::Int, Op::Int(1)));
        self.note_exit()
    }

    /// Whether a jump from here out of the region can set a flag.
    pub(super) fn can_leave_outer_loop(&self) -> bool {
        self.callers.is_empty()
            && self.frame.innermost != LoopKind::Other
            && self.site.chunk.is_none()
            && self.site.rules.admit_second()
    }

    /// Makes a flag of the variable in which the call site finds the code of the jump.
    pub(super) fn leave_outer_loop(&mut self, flag: ArrayId) -> ExecResult<()> {
        self.outer_exits.flags.insert(flag, None);
        self.draft.exits.falls_through = true;
        // The guard cannot make a check that this jump may keep the original from.
        if !self.is_trial && !std::mem::replace(&mut self.retry_state.has_late_checks, true) {
            return Err(Abort::Retry);
        }
        self.note_exit()
    }

    pub(super) fn skip_after_exits(&mut self) -> ExecResult<()> {
        let exits = &self.outer_exits;
        let leaves_region = |node: &DraftNode| exits.flag_set_by(node).is_some_and(|flag| exits.flags[&flag].is_none());
        let is_idle_for_long =
            |node: &DraftNode| matches!(node, DraftNode::Loop { .. }) && node.any(&leaves_region) && !walks_array(node);
        if exits.leave_region() && self.stored.iter().all(|buffer| self.draft.buffers[buffer.0].is_variable()) {
            return Err(leaves("return"));
        } else if self.draft.nodes.iter().any(|node| node.any(&is_idle_for_long)) {
            return refuse("a jump leaves a loop that walks no array, so its limit may be far beyond its real end");
        }
        exits.skip(&mut self.draft.nodes, self.line);
        Ok(())
    }
}
