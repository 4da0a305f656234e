//! Forward substitution: puts the arguments and results of helpers back into the expressions that use them.

use std::collections::BTreeMap;

use crate::ast::BinaryOp;
use crate::model::{ArrayId, Op, Rewrite, Value};
use crate::normalise::draft::{Buffer, BufferKind, Draft, DraftNode, loads};
use crate::normalise::limits;

pub fn inline_unnamed_values(draft: &mut Draft) {
    let mut loads = BTreeMap::new();
    for buffer in draft.nodes.iter().flat_map(DraftNode::flattened).flat_map(DraftNode::reads) {
        *loads.entry(buffer).or_default() += 1;
    }
    ForwardSubstitution { buffers: &draft.buffers, loads }.block(&mut draft.nodes);
}

struct ForwardSubstitution<'a> {
    buffers: &'a [Buffer],
    /// How often each buffer is loaded in the whole draft.
    loads: BTreeMap<ArrayId, usize>,
}

struct ReplaceLoads<'a>(ArrayId, &'a Value);

impl Rewrite for ReplaceLoads<'_> {
    fn value(&mut self, value: Value) -> Value {
        if matches!(&value.op, Op::Load(element) if element.array == self.0) { self.1.clone() } else { value }
    }
}

impl ForwardSubstitution<'_> {
    fn is_unnamed(&self, buffer: ArrayId) -> bool {
        self.buffers[buffer.0].kind == BufferKind::Unnamed
    }

    fn block(&mut self, nodes: &mut Vec<DraftNode>) {
        for at in (0..nodes.len()).rev() {
            nodes[at].blocks_mut().into_iter().for_each(|block| self.block(block));
            if let Some(choice) = self.as_choice(&nodes[at]) {
                nodes[at] = choice;
            }
            let (head, later) = nodes.split_at_mut(at + 1);
            if let DraftNode::Assign { target, value, .. } = &head[at]
                && self.is_unnamed(target.array)
                && self.inline(target.array, value, later)
            {
                nodes.remove(at);
            }
        }
    }

    /// Converts `if (c) t = a; else t = b;` to `t = c ? a : b`.
    fn as_choice(&self, node: &DraftNode) -> Option<DraftNode> {
        let DraftNode::If { condition, then, otherwise, line } = node else { return None };
        let ([DraftNode::Assign { target, value: a, .. }], [DraftNode::Assign { target: other, value: b, .. }]) =
            (then.as_slice(), otherwise.as_slice())
        else {
            return None;
        };
        let value = Value::select(condition.clone(), a.clone(), b.clone());
        let is_wanted = target == other && self.is_unnamed(target.array) && value.size() <= limits::VALUE_SIZE;
        is_wanted.then(|| DraftNode::Assign { target: target.clone(), value, line: *line })
    }

    /// Replaces every load of the buffer by `value`, if all are directly in `later` and come before `value` can change.
    fn inline(&mut self, buffer: ArrayId, value: &Value, later: &mut [DraftNode]) -> bool {
        let (inputs, total) = (loads(value), self.loads.get(&buffer).copied().unwrap_or(0));
        let is_cheap = if total > 1 { value.operands().is_empty() } else { value.size() <= limits::VALUE_SIZE };
        let is_memory = |buffer: ArrayId| !self.buffers[buffer.0].is_variable();
        let is_input = |written| inputs.iter().any(|&read| read == written || is_memory(read) && is_memory(written));
        let spoils = |node: &DraftNode| node.defines().is_some_and(|written| written == buffer || is_input(written));
        let (mut seen, mut reach) = (0, 0);
        for node in later.iter().filter(|_| is_cheap) {
            seen += node.reads().into_iter().filter(|&read| read == buffer).count();
            reach += 1;
            if seen == total || node.any(&spoils) {
                break;
            }
        }
        // A call that sets `errno`, or arithmetic that raises an exception, must not move under a condition.
        let is_observable =
            value.any(&|part| part.ty.is_float() && !part.operands().is_empty() && !matches!(part.op, Op::Load(_)));
        let is_sure = || later[..reach].iter().flat_map(DraftNode::values).any(|value| surely_loads(value, buffer));
        if seen < total || total == 0 || is_observable && !is_sure() {
            return false;
        }
        later[..reach].iter_mut().for_each(|node| node.rewrite(&mut ReplaceLoads(buffer, value)));
        inputs.into_iter().for_each(|input| *self.loads.entry(input).or_default() += total - 1);
        true
    }
}

fn surely_loads(value: &Value, buffer: ArrayId) -> bool {
    match &value.op {
        Op::Load(element) if element.array == buffer => true,
        Op::Select(first, ..) | Op::Binary(BinaryOp::And | BinaryOp::Or, first, _) => surely_loads(first, buffer),
        _ => value.operands().into_iter().any(|operand| surely_loads(operand, buffer)),
    }
}
