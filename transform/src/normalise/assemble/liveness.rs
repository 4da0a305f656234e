//! Liveness analysis of the variables of a draft.

use std::collections::BTreeSet;

use crate::model::ArrayId;
use crate::normalise::draft::DraftNode;

pub type BufferSet = BTreeSet<ArrayId>;

/// The buffers whose earlier values `nodes` may read: their upward-exposed uses.
pub fn exposed(nodes: &[DraftNode]) -> BufferSet {
    nodes.iter().rev().fold(BufferSet::new(), |live, node| live_before(node, live, &BufferSet::new()))
}

/// The buffers that are live before `node`. `live` are live after it, and `at_break` after the irregular loop around
/// it.
pub fn live_before(node: &DraftNode, mut live: BufferSet, at_break: &BufferSet) -> BufferSet {
    let through =
        |nodes: &[DraftNode], live| nodes.iter().rev().fold(live, |live, node| live_before(node, live, at_break));
    match node {
        DraftNode::Assign { target, .. } if !target.subscripts.is_empty() => {}
        DraftNode::Assign { target: crate::model::Element { array, .. }, .. } | DraftNode::Declare(array) => {
            live.remove(array);
        }
        DraftNode::If { then, otherwise, .. } => live = &through(then, live.clone()) | &through(otherwise, live),
        DraftNode::Loop { body, .. } | DraftNode::Repeat { body, .. } => live.extend(exposed(body)),
        DraftNode::Break => live = at_break.clone(),
    }
    live.extend(node.reads());
    live
}
