//! Takes all the hot functions down the tree together, so that one build serves them all: section 3.1.3 of the paper.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::time::Instant;

use nestune_harness::Instrumentation;

use super::estimator::{Estimator, Weights, ratios};
use super::{Configuration, Node, Tree};
use crate::Error;
use crate::project::{Choice, Costs, Project, Timer};

pub(super) enum Judge {
    Timer(Timer),
    Estimator(Estimator, Weights),
}

impl Judge {
    pub(super) fn costs(&mut self, program: &Project, choices: &[Choice], deadline: Instant) -> Result<Costs, Error> {
        match self {
            Self::Timer(timer) => timer.costs(program, choices, deadline),
            Self::Estimator(estimator, weights) => {
                let accounts = estimator.terms(program, choices, deadline)?;
                let cost =
                    |(terms, default): (&Option<_>, _)| Some(weights.estimate(&ratios(terms.as_ref()?, default, 0)));
                Ok(accounts.iter().map(|account| account.iter().zip(&estimator.default).map(cost).collect()).collect())
            }
        }
    }
}

pub(super) struct Walk<'a> {
    program: &'a Project,
    /// For each function, the nodes that it tries next.
    next: Vec<&'a [Node]>,
    /// For each function, the cost of each version, the original included.
    pub costs: Vec<HashMap<Configuration, Option<f64>>>,
}

impl<'a> Walk<'a> {
    pub(super) fn new(program: &'a Project, tree: &'a Tree) -> Self {
        let (functions, original) = (program.functions.len(), [(Configuration::default(), Some(1.0))]);
        Self { program, next: vec![&tree.children; functions], costs: vec![original.into(); functions] }
    }

    pub(super) fn descend(&mut self, judge: &mut Judge, deadline: Instant) -> Result<(), Error> {
        let (functions, dialect) = (&self.program.functions, self.program.dialect());
        let mut choices = Vec::new();
        for (at, function) in functions.iter().enumerate() {
            for (slot, node) in self.next[at].iter().enumerate() {
                choices.resize(choices.len().max(slot + 1), self.program.unchanged());
                let configuration = function.fit(node.configuration, dialect);
                if let Entry::Vacant(cost) = self.costs[at].entry(configuration) {
                    cost.insert(None);
                    choices[slot][at] = configuration;
                }
            }
        }
        for (choice, costs) in choices.iter().zip(judge.costs(self.program, &choices, deadline)?) {
            let judged = self.costs.iter_mut().zip(choice.iter().zip(costs)).filter(|(_, (it, _))| !it.is_default());
            judged.for_each(|(known, (configuration, cost))| known.extend([(*configuration, cost)]));
        }
        for ((next, function), costs) in self.next.iter_mut().zip(functions).zip(&self.costs) {
            let cheapest = Node::cheapest(next, |configuration| *costs.get(&function.fit(configuration, dialect))?);
            *next = cheapest.map_or(&[], |node| &node.children);
        }
        Ok(())
    }

    /// An estimate comes from a build that is neither checked for warnings nor linked.
    pub(super) fn best_that_builds(&mut self, deadline: Instant) -> Result<Choice, Error> {
        loop {
            let best = |costs: &HashMap<_, _>| Configuration::best(costs.iter().map(|(it, cost)| (*it, *cost)));
            let choice: Choice = self.costs.iter().map(best).collect();
            let built = self
                .program
                .in_pieces(&choice, deadline, |piece| self.program.build(piece, Instrumentation::None, deadline))?;
            let has_failed =
                |&at: &usize| !choice[at].is_default() && built.iter().all(|(piece, _)| piece[at].is_default());
            let failed: Vec<_> = (0..choice.len()).filter(has_failed).collect();
            if failed.is_empty() {
                return Ok(choice);
            }
            failed.into_iter().for_each(|at| self.costs[at].extend([(choice[at], None)]));
        }
    }
}
