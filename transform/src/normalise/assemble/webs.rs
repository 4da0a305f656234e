//! Splits each scalar variable into *webs*: assignments that some load may choose between, with their loads.
//!
//! A `double t` that serves two nests thus becomes two variables.

use std::collections::BTreeMap;

use super::liveness::BufferSet;
use crate::model::{ArrayId, Element, Elements};
use crate::normalise::draft::{Draft, DraftNode};

/// For each variable, the assignments whose value it may hold. The variable's own number stands for its value on entry.
type ReachingDefinitions = BTreeMap<ArrayId, BufferSet>;

/// The webs of a draft in which each assignment to a scalar has a buffer of its own, and each load names one of its
/// web.
pub struct Webs {
    variable: Vec<ArrayId>,
    parent: Vec<ArrayId>,
    /// The assignments whose value may be read after the region.
    pub last: BufferSet,
}

pub fn split(draft: &mut Draft) -> Webs {
    let all: Vec<_> = (0..draft.buffers.len()).map(ArrayId).collect();
    let scalars = all.iter().filter(|buffer| draft.buffers[buffer.0].is_scalar_variable());
    let mut reaching: ReachingDefinitions = scalars.map(|&buffer| (buffer, [buffer].into())).collect();
    let mut variable = all;
    DraftNode::each_mut(&mut draft.nodes, &mut |node| {
        if let DraftNode::Assign { target: Element { array, .. }, .. } | DraftNode::Declare(array) = node
            && reaching.contains_key(array)
        {
            draft.buffers.push(draft.buffers[array.0].clone());
            variable.push(std::mem::replace(array, ArrayId(variable.len())));
        }
    });
    let mut webs = Webs { parent: (0..variable.len()).map(ArrayId).collect(), variable, last: BufferSet::new() };
    webs.follow(&mut draft.nodes, &mut reaching, &mut ReachingDefinitions::new(), true);
    webs.last = draft.live_out.iter().filter_map(|variable| reaching.remove(variable)).flatten().collect();
    webs
}

fn merge(into: &mut ReachingDefinitions, more: &ReachingDefinitions) {
    more.iter().for_each(|(variable, assignments)| into.entry(*variable).or_default().extend(assignments));
}

impl Webs {
    pub fn variable(&self, buffer: ArrayId) -> ArrayId {
        self.variable[buffer.0]
    }

    /// The lowest buffer of a web: the variable itself, if the web reads its value on entry.
    pub fn web(&self, mut buffer: ArrayId) -> ArrayId {
        while self.parent[buffer.0] != buffer {
            buffer = self.parent[buffer.0];
        }
        buffer
    }

    fn unite(&mut self, assignments: &BufferSet) -> Option<ArrayId> {
        let webs: BufferSet = assignments.iter().map(|&buffer| self.web(buffer)).collect();
        let lowest = *webs.first()?;
        webs.iter().chain(assignments).for_each(|buffer| self.parent[buffer.0] = lowest);
        Some(lowest)
    }

    /// Propagates reaching definitions through `nodes`. If `links`, also unites the assignments that reach each load.
    fn follow(
        &mut self,
        nodes: &mut [DraftNode],
        reaching: &mut ReachingDefinitions,
        at_break: &mut ReachingDefinitions,
        links: bool,
    ) {
        for node in nodes {
            if links {
                node.rewrite(&mut Elements(|element: Element| {
                    let web = reaching.get(&element.array).and_then(|assignments| self.unite(assignments));
                    web.map_or(element, Element::scalar)
                }));
            }
            if let Some(buffer) = node.defines().filter(|&buffer| self.variable(buffer) != buffer) {
                // An update continues its web, so that a sum stays one variable.
                let updated =
                    node.reads().into_iter().filter(|&read| links && self.variable(read) == self.variable(buffer));
                self.unite(&updated.chain([buffer]).collect());
                reaching.insert(self.variable(buffer), [buffer].into());
            }
            match node {
                DraftNode::If { then, otherwise, .. } => {
                    let mut other = reaching.clone();
                    self.follow(then, reaching, at_break, links);
                    self.follow(otherwise, &mut other, at_break, links);
                    merge(reaching, &other);
                }
                DraftNode::Loop { body, .. } | DraftNode::Repeat { body, .. } => {
                    let (mut at_end, mut left) = (ReachingDefinitions::new(), ReachingDefinitions::new());
                    self.follow(body, &mut at_end, &mut left, false);
                    merge(reaching, &at_end);
                    if links {
                        self.follow(body, &mut reaching.clone(), &mut ReachingDefinitions::new(), true);
                    }
                    merge(reaching, &left);
                }
                DraftNode::Break => merge(at_break, reaching),
                DraftNode::Assign { .. } | DraftNode::Declare(_) => {}
            }
        }
    }
}
