//! Removes stores to variables that nothing reads, and the branches and loops that this leaves empty.

use super::liveness::{Stores, exposed, live_before};
use crate::model::ArrayId;
use crate::normalise::draft::{Draft, Node, Store};

pub fn remove_dead_stores(draft: &mut Draft) {
    let count = |nodes: &[Node]| nodes.iter().map(|node| node.flattened().len()).sum::<usize>();
    loop {
        let before = count(&draft.nodes);
        let sweep = Sweep { stores: &draft.stores, useful: useful(draft) };
        sweep.block(&mut draft.nodes, draft.live_out.clone(), &Stores::new());
        if count(&draft.nodes) == before {
            return;
        }
    }
}

/// The buffers that memory, a result or a branch depends on. A sum that only feeds itself is not among them.
fn useful(draft: &Draft) -> Stores {
    let nodes: Vec<&Node> = draft.nodes.iter().flat_map(Node::flattened).collect();
    let mut useful = draft.live_out.clone();
    useful.extend((0..draft.stores.len()).filter(|&at| !draft.stores[at].is_variable()).map(ArrayId));
    loop {
        let before = useful.len();
        for node in nodes.iter().rev() {
            if !matches!(node, Node::Assign { target, value, .. } if !useful.contains(&target.array) && !value.may_set_errno())
            {
                useful.extend(node.reads());
            }
        }
        if useful.len() == before {
            return useful;
        }
    }
}

struct Sweep<'a> {
    stores: &'a [Store],
    useful: Stores,
}

impl Sweep<'_> {
    fn block(&self, nodes: &mut Vec<Node>, mut live: Stores, at_break: &Stores) {
        for mut node in std::mem::take(nodes).into_iter().rev() {
            if self.is_needed(&mut node, &live, at_break) {
                live = live_before(&node, live, at_break);
                nodes.push(node);
            }
        }
        nodes.reverse();
    }

    /// Whether a node must stay, after removing the dead nodes inside it.
    fn is_needed(&self, node: &mut Node, live: &Stores, at_break: &Stores) -> bool {
        match node {
            Node::Assign { value, .. } if value.may_set_errno() => true,
            Node::Assign { target, .. } if self.stores[target.array.0].is_variable() => {
                self.useful.contains(&target.array) && live.contains(&target.array)
            }
            Node::Declare(store) => self.useful.contains(store) && live.contains(store),
            Node::If { condition, then, otherwise, .. } => {
                self.block(then, live.clone(), at_break);
                self.block(otherwise, live.clone(), at_break);
                !(then.is_empty() && otherwise.is_empty()) || condition.may_set_errno()
            }
            Node::Loop { body, .. } | Node::Repeat { body, .. } => {
                let at_end = live | &exposed(body);
                self.block(body, at_end, live);
                !body.is_empty() || matches!(node, Node::Repeat { .. })
            }
            Node::Assign { .. } | Node::Break => true,
        }
    }
}
