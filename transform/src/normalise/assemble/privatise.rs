//! Gives a variable a separate instance in each iteration of the loops that carry none of its values.

use std::collections::BTreeMap;

use super::liveness::{BufferSet, exposed};
use super::webs::{self, Webs};
use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Condition, Element, Elements, Index, Op, Value};
use crate::normalise::draft::{BufferKind, Draft, DraftNode};
use crate::types::Scalar;

/// For each temporary, the loops whose counters are its leading subscripts.
pub type PrivateLoops = BTreeMap<ArrayId, Vec<Var>>;

pub fn privatise(draft: &mut Draft) -> PrivateLoops {
    let webs = webs::split(draft);
    let mut renamed = draft.nodes.clone();
    DraftNode::each_mut(&mut renamed, &mut |node| rename(node, &|buffer| Element::scalar(webs.web(buffer))));
    let mut private = private_loops(&renamed);
    let outlasting: BufferSet = webs.last.iter().map(|&buffer| webs.web(buffer)).collect();
    private.retain(|&web, loops| match draft.buffers[web.0].kind {
        BufferKind::Memory(_) => false,
        BufferKind::Outer(_) => webs.variable(web) != web && !(loops.is_empty() && outlasting.contains(&web)),
        BufferKind::Local(_) | BufferKind::Allocated(_) | BufferKind::Unnamed => true,
    });
    let place = |buffer| match private.get(&webs.web(buffer)) {
        Some(loops) => Element { array: webs.web(buffer), subscripts: loops.iter().map(|&var| var.into()).collect() },
        None => Element::scalar(webs.variable(buffer)),
    };
    copy_last_values(&mut draft.nodes, &[], &webs, &private);
    DraftNode::each_mut(&mut draft.nodes, &mut |node| rename(node, &place));
    private
}

/// Replaces each buffer in a node by its `place`, whose subscripts go before an element's own.
fn rename(node: &mut DraftNode, place: &dyn Fn(ArrayId) -> Element) {
    if let DraftNode::Declare(buffer) = node {
        *buffer = place(*buffer).array;
    }
    node.rewrite(&mut Elements(|element: Element| {
        let mut placed = place(element.array);
        placed.subscripts.extend(element.subscripts);
        placed
    }));
}

fn private_loops(nodes: &[DraftNode]) -> PrivateLoops {
    fn visit(nodes: &[DraftNode], loops: &[Var], around: &mut PrivateLoops, carried: &mut BTreeMap<Var, BufferSet>) {
        for node in nodes {
            for buffer in node.reads().into_iter().chain(node.defines()) {
                let common = around.entry(buffer).or_insert_with(|| loops.to_vec());
                common.truncate(common.iter().zip(loops).take_while(|(a, b)| a == b).count());
            }
            let mut loops = loops.to_vec();
            if let DraftNode::Loop { counter, body, .. } = node {
                carried.insert(*counter, exposed(body));
                loops.push(*counter);
            }
            node.blocks().into_iter().for_each(|block| visit(block, &loops, around, carried));
        }
    }
    let (mut around, mut carried) = (PrivateLoops::new(), BTreeMap::new());
    visit(nodes, &[], &mut around, &mut carried);
    for (buffer, loops) in &mut around {
        loops.truncate(loops.iter().take_while(|counter| !carried[counter].contains(buffer)).count());
    }
    around
}

/// Follows each assignment that may be a private variable's last with a copy to the variable itself.
///
/// `loops` are those around the nodes, from inside the nearest branch.
fn copy_last_values(nodes: &mut Vec<DraftNode>, loops: &[(Var, Polyhedron)], webs: &Webs, private: &PrivateLoops) {
    for mut node in std::mem::take(nodes) {
        let inside = match &node {
            DraftNode::Loop { counter, bounds, .. } => [loops, &[(*counter, bounds.clone())]].concat(),
            _ => Vec::new(),
        };
        node.blocks_mut().into_iter().for_each(|block| copy_last_values(block, &inside, webs, private));
        let copy = match &node {
            DraftNode::Assign { target, value, line }
                if webs.last.contains(&target.array) && private.contains_key(&webs.web(target.array)) =>
            {
                let value = Value::new(value.ty, Op::Load(target.clone()));
                let copy =
                    DraftNode::Assign { target: Element::scalar(webs.variable(target.array)), value, line: *line };
                let condition = Value::new(Scalar::Int, Op::Test(in_last_iteration(loops)));
                Some(DraftNode::If { condition, then: vec![copy], otherwise: Vec::new(), line: *line })
            }
            _ => None,
        };
        nodes.push(node);
        nodes.extend(copy);
    }
}

/// A condition that holds in the last iteration of the loops, and in few others.
fn in_last_iteration(loops: &[(Var, Polyhedron)]) -> Condition {
    let is_last = |(at, (counter, bounds)): (usize, &(Var, Polyhedron))| {
        // The inner loops may not run in the last iteration of one that their bounds depend on.
        let is_free = loops[at + 1..].iter().all(|(_, inner)| !inner.mentions(*counter));
        let ends = bounds.upper_bounds(*counter).map(|bound| bound.clone() + bound.coefficient(*counter));
        is_free.then(|| Condition::Any(ends.map(|next| Condition::NonNegative(Index::from(&next.negated()))).collect()))
    };
    Condition::All(loops.iter().enumerate().filter_map(is_last).collect())
}
