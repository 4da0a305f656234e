//! Removes stores to variables that nothing reads, and the branches and loops that this leaves empty.

use super::liveness::{BufferSet, exposed, live_before};
use crate::model::ArrayId;
use crate::normalise::draft::{Buffer, Draft, DraftNode};

pub fn remove_dead_stores(draft: &mut Draft) {
    let count = |nodes: &[DraftNode]| nodes.iter().map(|node| node.flattened().len()).sum::<usize>();
    loop {
        let before = count(&draft.nodes);
        let sweep = DeadStoreSweep { buffers: &draft.buffers, useful: useful(draft) };
        sweep.block(&mut draft.nodes, draft.live_out.clone(), &BufferSet::new());
        if count(&draft.nodes) == before {
            return;
        }
    }
}

/// The buffers that memory, a result or a branch depends on. A sum that only feeds itself is not among them.
fn useful(draft: &Draft) -> BufferSet {
    let nodes: Vec<&DraftNode> = draft.nodes.iter().flat_map(DraftNode::flattened).collect();
    let mut useful = draft.live_out.clone();
    useful.extend((0..draft.buffers.len()).filter(|&at| !draft.buffers[at].is_variable()).map(ArrayId));
    loop {
        let before = useful.len();
        for node in nodes.iter().rev() {
            if !matches!(node, DraftNode::Assign { target, value, .. } if !useful.contains(&target.array) && !value.may_set_errno())
            {
                useful.extend(node.reads());
            }
        }
        if useful.len() == before {
            return useful;
        }
    }
}

struct DeadStoreSweep<'a> {
    buffers: &'a [Buffer],
    useful: BufferSet,
}

impl DeadStoreSweep<'_> {
    fn block(&self, nodes: &mut Vec<DraftNode>, mut live: BufferSet, at_break: &BufferSet) {
        for mut node in std::mem::take(nodes).into_iter().rev() {
            if self.is_needed(&mut node, &live, at_break) {
                live = live_before(&node, live, at_break);
                nodes.push(node);
            }
        }
        nodes.reverse();
    }

    /// Whether a node must stay, after removing the dead nodes inside it.
    fn is_needed(&self, node: &mut DraftNode, live: &BufferSet, at_break: &BufferSet) -> bool {
        match node {
            DraftNode::Assign { value, .. } if value.may_set_errno() => true,
            DraftNode::Assign { target, .. } if self.buffers[target.array.0].is_variable() => {
                self.useful.contains(&target.array) && live.contains(&target.array)
            }
            DraftNode::Declare(buffer) => self.useful.contains(buffer) && live.contains(buffer),
            DraftNode::If { condition, then, otherwise, .. } => {
                self.block(then, live.clone(), at_break);
                self.block(otherwise, live.clone(), at_break);
                !(then.is_empty() && otherwise.is_empty()) || condition.may_set_errno()
            }
            DraftNode::Loop { body, .. } | DraftNode::Repeat { body, .. } => {
                let at_end = live | &exposed(body);
                self.block(body, at_end, live);
                !body.is_empty() || matches!(node, DraftNode::Repeat { .. })
            }
            DraftNode::Assign { .. } | DraftNode::Break => true,
        }
    }
}
