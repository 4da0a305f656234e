//! Forward substitution: puts the arguments and results of helpers back into the expressions that use them.

use std::collections::BTreeMap;

use crate::ast::BinaryOp;
use crate::model::{ArrayId, Op, Rewrite, Value};
use crate::normalise::draft::{Draft, Node, Store, StoreKind, loads};
use crate::normalise::limits;

pub fn inline_unnamed_values(draft: &mut Draft) {
    let mut loads = BTreeMap::new();
    for store in draft.nodes.iter().flat_map(Node::flattened).flat_map(Node::reads) {
        *loads.entry(store).or_default() += 1;
    }
    Inliner { stores: &draft.stores, loads }.block(&mut draft.nodes);
}

struct Inliner<'a> {
    stores: &'a [Store],
    /// How often each buffer is loaded in the whole draft.
    loads: BTreeMap<ArrayId, usize>,
}

struct Replace<'a>(ArrayId, &'a Value);

impl Rewrite for Replace<'_> {
    fn value(&mut self, value: Value) -> Value {
        if matches!(&value.op, Op::Load(element) if element.array == self.0) { self.1.clone() } else { value }
    }
}

impl Inliner<'_> {
    fn is_unnamed(&self, store: ArrayId) -> bool {
        self.stores[store.0].kind == StoreKind::Unnamed
    }

    fn block(&mut self, nodes: &mut Vec<Node>) {
        for at in (0..nodes.len()).rev() {
            nodes[at].blocks_mut().into_iter().for_each(|block| self.block(block));
            if let Some(choice) = self.as_choice(&nodes[at]) {
                nodes[at] = choice;
            }
            let (head, later) = nodes.split_at_mut(at + 1);
            if let Node::Assign { target, value, .. } = &head[at]
                && self.is_unnamed(target.array)
                && self.inline(target.array, value, later)
            {
                nodes.remove(at);
            }
        }
    }

    /// Converts `if (c) t = a; else t = b;` to `t = c ? a : b`.
    fn as_choice(&self, node: &Node) -> Option<Node> {
        let Node::If { condition, then, otherwise, line } = node else { return None };
        let ([Node::Assign { target, value: a, .. }], [Node::Assign { target: other, value: b, .. }]) =
            (then.as_slice(), otherwise.as_slice())
        else {
            return None;
        };
        let value = Value::select(condition.clone(), a.clone(), b.clone());
        let is_wanted = target == other && self.is_unnamed(target.array) && value.size() <= limits::VALUE_SIZE;
        is_wanted.then(|| Node::Assign { target: target.clone(), value, line: *line })
    }

    /// Replaces every load of the buffer by `value`, if all are directly in `later` and come before `value` can change.
    fn inline(&mut self, store: ArrayId, value: &Value, later: &mut [Node]) -> bool {
        let (inputs, total) = (loads(value), self.loads.get(&store).copied().unwrap_or(0));
        let is_cheap = if total > 1 { value.operands().is_empty() } else { value.size() <= limits::VALUE_SIZE };
        let is_memory = |store: ArrayId| !self.stores[store.0].is_variable();
        let is_input = |written| inputs.iter().any(|&read| read == written || is_memory(read) && is_memory(written));
        let spoils = |node: &Node| node.defines().is_some_and(|written| written == store || is_input(written));
        let (mut seen, mut reach) = (0, 0);
        for node in later.iter().filter(|_| is_cheap) {
            seen += node.reads().into_iter().filter(|&read| read == store).count();
            reach += 1;
            if seen == total || node.any(&spoils) {
                break;
            }
        }
        // A call that sets `errno`, or arithmetic that raises an exception, must not move under a condition.
        let is_observable =
            value.any(&|part| part.ty.is_float() && !part.operands().is_empty() && !matches!(part.op, Op::Load(_)));
        let is_sure = || later[..reach].iter().flat_map(Node::values).any(|value| surely_loads(value, store));
        if seen < total || total == 0 || is_observable && !is_sure() {
            return false;
        }
        later[..reach].iter_mut().for_each(|node| node.rewrite(&mut Replace(store, value)));
        inputs.into_iter().for_each(|input| *self.loads.entry(input).or_default() += total - 1);
        true
    }
}

fn surely_loads(value: &Value, store: ArrayId) -> bool {
    match &value.op {
        Op::Load(element) if element.array == store => true,
        Op::Select(first, ..) | Op::Binary(BinaryOp::And | BinaryOp::Or, first, _) => surely_loads(first, store),
        _ => value.operands().into_iter().any(|operand| surely_loads(operand, store)),
    }
}
