//! Which variables of a draft hold a value that may still be read.

use std::collections::BTreeSet;

use crate::model::ArrayId;
use crate::normalise::draft::Node;

pub type Stores = BTreeSet<ArrayId>;

/// The stores whose earlier values `nodes` may read.
pub fn exposed(nodes: &[Node]) -> Stores {
    nodes.iter().rev().fold(Stores::new(), |live, node| live_before(node, live, &Stores::new()))
}

/// `at_break` is what is live after the irregular loop that the node is in.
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
