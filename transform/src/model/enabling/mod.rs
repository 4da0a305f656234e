//! Rewrites statements so that a loop no longer carries the dependences that keep it from being vectorized.
//!
//! Each statement keeps its number. The kernel as it was written is kept too, and a schedule that is legal for that
//! one is generated from it, so a rewrite costs nothing where it is not needed.

mod collapsing;
mod delays;
mod inner_loop;
mod last_values;
mod like_statements;
mod node_splitting;
mod rerolling;
mod running_sums;
mod scratch_arrays;

use std::sync::Arc;

use super::{Dependence, DependenceKind, Kernel, Nest, dependences};
use crate::geometry::{Affine, Polyhedron, Var, with_query_budget};

/// The number of isl queries allowed for the rewrites of one region. Past that it stays as it was written.
const QUERY_BUDGET: u64 = 50_000;
/// Iterations that are this far apart never share the narrowest vector.
const FEWEST_LANES: i64 = 4;

/// A kernel before its statements were rewritten.
#[derive(Debug)]
pub(crate) struct AsWritten {
    pub kernel: Kernel,
    pub dependences: Vec<Dependence>,
    /// The domain of each statement after the rewrites.
    rewritten_domains: Vec<Polyhedron>,
}

impl Kernel {
    /// The kernel with every rewrite that enables a vector loop, and its dependences.
    pub(crate) fn with_enabling_rewrites(mut self) -> (Self, Vec<Dependence>) {
        self.find_overwritten();
        self.propagate_copies();
        let (kernel, dependences) = self.with_private_workspaces();
        match with_query_budget(QUERY_BUDGET, || rewritten(&kernel, &dependences)).flatten() {
            Some((mut rewritten, found)) => {
                let rewritten_domains = rewritten.statements.iter().map(|it| it.domain.clone()).collect();
                rewritten.as_written = Some(Arc::new(AsWritten { kernel, dependences, rewritten_domains }));
                (rewritten, found)
            }
            None => (kernel, dependences),
        }
    }

    /// The kernel as it was written, if that differs from this one and runs the same iterations. A kernel that has been
    /// cut short for a trial does not.
    pub(crate) fn as_written(&self) -> Option<&AsWritten> {
        let domains = || self.statements.iter().map(|statement| &statement.domain);
        self.as_written.as_deref().filter(|written| domains().eq(&written.rewritten_domains))
    }

    /// Derives again what follows from the actions, and gives the dependences.
    fn reanalyse(&mut self) -> Vec<Dependence> {
        for statement in &mut self.statements {
            statement.accesses = statement.action.accesses(&statement.domain, &self.model);
        }
        self.find_intervals();
        dependences(self)
    }
}

/// `None` if no rewrite helps.
fn rewritten(source: &Kernel, source_dependences: &[Dependence]) -> Option<(Kernel, Vec<Dependence>)> {
    let mut best: Option<(Kernel, Vec<Dependence>)> = None;
    for loops in loop_paths(&source.body, &[]) {
        let (kernel, found) = best.as_ref().map_or((source, source_dependences), |(kernel, found)| (kernel, found));
        let better = collapsed(kernel, &loops)
            .or_else(|| without_recurrences(kernel, found, &loops))
            .or_else(|| rerolled(kernel, found, &loops))
            .or_else(|| with_early_reads(kernel, found, &loops));
        best = better.or(best);
    }
    best
}

/// The kernel with the last of `loops` no longer unrolled, if the plain loop can be vectorized.
fn collapsed(kernel: &Kernel, loops: &[Var]) -> Option<(Kernel, Vec<Dependence>)> {
    let (mut trial, loops) = collapsing::collapse(kernel, loops)?;
    let left = trial.reanalyse();
    if is_serial(&trial, &left, *loops.last()?) {
        without_recurrences(&trial, &left, &loops)
    } else {
        Some((trial, left))
    }
}

/// The kernel without the recurrences of the last of `loops`, if that frees one of them.
fn without_recurrences(kernel: &Kernel, found: &[Dependence], loops: &[Var]) -> Option<(Kernel, Vec<Dependence>)> {
    if !is_serial(kernel, found, *loops.last()?) {
        return None;
    }
    let mut trial = kernel.clone();
    let rewrites = [scratch_arrays::privatise, delays::recompute, running_sums::put_in_closed_form];
    rewrites.map(|rewrite| rewrite(&mut trial, loops)).into_iter().flatten().next()?;
    let left = trial.reanalyse();
    let is_freed = |&var: &Var| is_serial(kernel, found, var) && !is_serial(&trial, &left, var);
    loops.iter().any(is_freed).then_some((trial, left))
}

/// The kernel with like statements in the last of `loops` rolled up, if all the new loops can be vectorized.
fn rerolled(kernel: &Kernel, found: &[Dependence], loops: &[Var]) -> Option<(Kernel, Vec<Dependence>)> {
    let mut trial = rerolling::reroll(kernel, loops, is_serial(kernel, found, *loops.last()?))?;
    let left = trial.reanalyse();
    let mut added = (kernel.counters.len()..trial.counters.len()).map(|number| Var::Loop(number as u32));
    added.all(|var| !is_serial(&trial, &left, var)).then_some((trial, left))
}

/// The kernel with some reads of the last of `loops` made early, if that frees it.
fn with_early_reads(kernel: &Kernel, found: &[Dependence], loops: &[Var]) -> Option<(Kernel, Vec<Dependence>)> {
    let counter = loops.last().copied().filter(|&counter| is_serial(kernel, found, counter))?;
    let mut trial = node_splitting::read_early(kernel, found, loops)?;
    let left = trial.reanalyse();
    (!is_serial(&trial, &left, counter)).then_some((trial, left))
}

/// Each loop after those inside it, as the counters from the outermost loop down to it.
fn loop_paths(nests: &[Nest], outer: &[Var]) -> Vec<Vec<Var>> {
    let mut paths = Vec::new();
    for nest in nests {
        if let Nest::Loop(var, body) = nest {
            let path = [outer, &[*var]].concat();
            paths.extend(loop_paths(body, &path));
            paths.push(path);
        }
    }
    paths
}

/// Whether a loop carries a dependence that neighbouring iterations would break by running in lockstep.
fn is_serial(kernel: &Kernel, dependences: &[Dependence], counter: Var) -> bool {
    dependences.iter().filter(|dependence| dependence.carrier == Some(counter)).any(|dependence| {
        let (source, sink) = (dependence.source.0, dependence.sink.0);
        let action = &kernel.statements[source].action;
        let loads_first = dependence.kind == DependenceKind::Anti && kernel.statements[source].loads_first(kernel);
        let is_reduction = || action.as_reduction().is_some_and(|reduction| !reduction.target.mentions(counter));
        let is_close = Affine::from(counter) - counter.other() + (FEWEST_LANES - 1);
        (source > sink || source == sink && !loads_first && !is_reduction())
            && !dependence.pairs.with(is_close).is_empty()
    })
}
