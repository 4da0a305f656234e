//! Keeps the condition of an `if` around loops in a temporary, which each statement inside can then test.

use crate::model::{ArrayId, Element, Op, Value};
use crate::normalise::draft::{Draft, Node, Store, StoreKind};
use crate::types::Scalar;

pub fn name_conditions(draft: &mut Draft) {
    block(&mut draft.nodes, &mut draft.stores);
}

fn block(nodes: &mut Vec<Node>, stores: &mut Vec<Store>) {
    for mut node in std::mem::take(nodes) {
        if node.holds_loop() {
            node.blocks_mut().into_iter().for_each(|inner| block(inner, stores));
            if let Node::If { condition, line, .. } = &mut node
                && condition.reads_memory()
            {
                let target = Element::scalar(ArrayId(stores.len()));
                stores.push(Store { name: "taken".into(), element: Scalar::Int, kind: StoreKind::Unnamed });
                let value = std::mem::replace(condition, Value::new(Scalar::Int, Op::Load(target.clone())));
                nodes.push(Node::Assign { target, value: value.truth(), line: *line });
            }
        }
        nodes.push(node);
    }
}
