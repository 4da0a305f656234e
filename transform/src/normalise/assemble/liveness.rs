//! Liveness analysis of the variables of a draft.

use std::collections::BTreeSet;

use crate::model::ArrayId;
use crate::normalise::draft::Node;

pub type Stores = BTreeSet<ArrayId>;

/// The buffers whose earlier values `nodes` may read: their upward-exposed uses.
pub fn exposed(nodes: &[Node]) -> Stores {
    nodes.iter().rev().fold(Stores::new(), |live, node| live_before(node, live, &Stores::new()))
}

/// The buffers that are live before `node`. `live` are live after it, and `at_break` after the irregular loop around
/// it.
pub fn live_before(node: &Node, mut live: Stores, at_break: &Stores) -> Stores {
    let through = |nodes: &[Node], live| nodes.iter().rev().fold(live, |live, node| live_before(node, live, at_break));
    match node {
        Node::Assign { target, .. } if !target.subscripts.is_empty() => {}
        Node::Assign { target: crate::model::Element { array, .. }, .. } | Node::Declare(array) => {
            live.remove(array);
        }
        Node::If { then, otherwise, .. } => live = &through(then, live.clone()) | &through(otherwise, live),
        Node::Loop { body, .. } | Node::Repeat { body, .. } => live.extend(exposed(body)),
        Node::Break => live = at_break.clone(),
    }
    live.extend(node.reads());
    live
}
