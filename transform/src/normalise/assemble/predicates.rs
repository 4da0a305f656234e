//! Keeps the condition of an `if` around loops in a temporary, which each statement inside can then test.

use crate::model::{ArrayId, Element, Op, Value};
use crate::normalise::draft::{Buffer, BufferKind, Draft, DraftNode};
use crate::types::Scalar;

pub fn name_conditions(draft: &mut Draft) {
    block(&mut draft.nodes, &mut draft.buffers);
}

fn block(nodes: &mut Vec<DraftNode>, buffers: &mut Vec<Buffer>) {
    for mut node in std::mem::take(nodes) {
        if node.holds_loop() {
            node.blocks_mut().into_iter().for_each(|inner| block(inner, buffers));
            if let DraftNode::If { condition, line, .. } = &mut node
                && condition.reads_memory()
            {
                let target = Element::scalar(ArrayId(buffers.len()));
                buffers.push(Buffer { name: "taken".into(), element: Scalar::Int, kind: BufferKind::Unnamed });
                let value = std::mem::replace(condition, Value::new(Scalar::Int, Op::Load(target.clone())));
                nodes.push(DraftNode::Assign { target, value: value.truth(), line: *line });
            }
        }
        nodes.push(node);
    }
}
