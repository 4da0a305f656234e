//! Gives the costly term of a floating-point sum a statement of its own. The terms can then be computed in vectors
//! while the sum keeps its order.
//!
//! ```text
//! for i { s += sqrt(x[i]) }  =>  for i { term = sqrt(x[i]); s += term }
//! ```

use std::sync::Arc;

use crate::ast::BinaryOp;
use crate::geometry::Var;
use crate::model::{ArrayId, Element, Op, Value};
use crate::normalise::draft::{Buffer, BufferKind, Draft, DraftNode, loads};

pub fn name_costly_terms(draft: &mut Draft) {
    block(&mut draft.nodes, None, &mut draft.buffers);
}

/// `innermost` is the counter of the loop around the nodes.
fn block(nodes: &mut Vec<DraftNode>, innermost: Option<Var>, buffers: &mut Vec<Buffer>) {
    for mut node in std::mem::take(nodes) {
        match &mut node {
            DraftNode::Loop { counter, body, .. } => block(body, Some(*counter), buffers),
            DraftNode::Assign { target, value, line } if innermost.is_some_and(|it| !target.mentions(it)) => {
                if let Some(term) = costly_term(target, value) {
                    let named = Element::scalar(ArrayId(buffers.len()));
                    buffers.push(Buffer { name: "term".into(), element: term.ty, kind: BufferKind::Unnamed });
                    let value = std::mem::replace(term, Value::new(term.ty, Op::Load(named.clone())));
                    nodes.push(DraftNode::Assign { target: named, value, line: *line });
                }
            }
            // An `if` with no loop in it stays one statement.
            other if other.holds_loop() => other.blocks_mut().into_iter().for_each(|it| block(it, innermost, buffers)),
            _ => {}
        }
        nodes.push(node);
    }
}

fn costly_term<'a>(target: &Element, sum: &'a mut Value) -> Option<&'a mut Value> {
    let Op::Binary(BinaryOp::Add | BinaryOp::Sub, old, term) = &mut sum.op else { return None };
    let is_sum = sum.ty.is_float() && matches!(&old.op, Op::Load(element) if element == target);
    let is_costly = |part: &Value| matches!(part.op, Op::Call(..) | Op::Binary(BinaryOp::Div, ..));
    (is_sum && term.any(&is_costly) && !loads(term).contains(&target.array)).then(|| Arc::make_mut(term))
}
