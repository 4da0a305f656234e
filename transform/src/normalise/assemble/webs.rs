//! Splits each scalar variable into *webs*: assignments that some load may choose between, with their loads.
//!
//! A `double t` that serves two nests thus becomes two variables.

use std::collections::BTreeMap;

use super::liveness::Stores;
use crate::model::{ArrayId, Element, Elements};
use crate::normalise::draft::{Draft, Node};

/// For each variable, the assignments whose value it may hold. The variable's own number stands for its value on entry.
type Reaching = BTreeMap<ArrayId, Stores>;

/// The webs of a draft in which each assignment to a scalar has a buffer of its own, and each load names one of its
/// web.
pub struct Webs {
    variable: Vec<ArrayId>,
    parent: Vec<ArrayId>,
    /// The assignments whose value may be read after the region.
    pub last: Stores,
}

pub fn split(draft: &mut Draft) -> Webs {
    let all: Vec<_> = (0..draft.stores.len()).map(ArrayId).collect();
    let scalars = all.iter().filter(|store| draft.stores[store.0].is_scalar_variable());
    let mut reaching: Reaching = scalars.map(|&store| (store, [store].into())).collect();
    let mut variable = all;
    Node::each_mut(&mut draft.nodes, &mut |node| {
        if let Node::Assign { target: Element { array, .. }, .. } | Node::Declare(array) = node
            && reaching.contains_key(array)
        {
            draft.stores.push(draft.stores[array.0].clone());
            variable.push(std::mem::replace(array, ArrayId(variable.len())));
        }
    });
    let mut webs = Webs { parent: (0..variable.len()).map(ArrayId).collect(), variable, last: Stores::new() };
    webs.follow(&mut draft.nodes, &mut reaching, &mut Reaching::new(), true);
    webs.last = draft.live_out.iter().filter_map(|variable| reaching.remove(variable)).flatten().collect();
    webs
}

fn merge(into: &mut Reaching, more: &Reaching) {
    more.iter().for_each(|(variable, assignments)| into.entry(*variable).or_default().extend(assignments));
}

impl Webs {
    pub fn variable(&self, store: ArrayId) -> ArrayId {
        self.variable[store.0]
    }

    /// The lowest buffer of a web: the variable itself, if the web reads its value on entry.
    pub fn web(&self, mut store: ArrayId) -> ArrayId {
        while self.parent[store.0] != store {
            store = self.parent[store.0];
        }
        store
    }

    fn unite(&mut self, assignments: &Stores) -> Option<ArrayId> {
        let webs: Stores = assignments.iter().map(|&store| self.web(store)).collect();
        let lowest = *webs.first()?;
        webs.iter().chain(assignments).for_each(|store| self.parent[store.0] = lowest);
        Some(lowest)
    }

    /// Propagates reaching definitions through `nodes`. If `links`, also unites the assignments that reach each load.
    fn follow(&mut self, nodes: &mut [Node], reaching: &mut Reaching, at_break: &mut Reaching, links: bool) {
        for node in nodes {
            if links {
                node.rewrite(&mut Elements(|element: Element| {
                    let web = reaching.get(&element.array).and_then(|assignments| self.unite(assignments));
                    web.map_or(element, Element::scalar)
                }));
            }
            if let Some(store) = node.defines().filter(|&store| self.variable(store) != store) {
                // An update continues its web, so that a sum stays one variable.
                let updated =
                    node.reads().into_iter().filter(|&read| links && self.variable(read) == self.variable(store));
                self.unite(&updated.chain([store]).collect());
                reaching.insert(self.variable(store), [store].into());
            }
            match node {
                Node::If { then, otherwise, .. } => {
                    let mut other = reaching.clone();
                    self.follow(then, reaching, at_break, links);
                    self.follow(otherwise, &mut other, at_break, links);
                    merge(reaching, &other);
                }
                Node::Loop { body, .. } | Node::Repeat { body, .. } => {
                    let (mut at_end, mut left) = (Reaching::new(), Reaching::new());
                    self.follow(body, &mut at_end, &mut left, false);
                    merge(reaching, &at_end);
                    if links {
                        self.follow(body, &mut reaching.clone(), &mut Reaching::new(), true);
                    }
                    merge(reaching, &left);
                }
                Node::Break => merge(at_break, reaching),
                Node::Assign { .. } | Node::Declare(_) => {}
            }
        }
    }
}
