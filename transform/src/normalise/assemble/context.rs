//! The constraints on the parameters that the tuned code may assume.

use std::collections::BTreeSet;

use super::statements::StatementList;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Index, Kernel, Statement};
use crate::normalise::assume::{may_lie_outside, typical_sizes};
use crate::normalise::decline::DeclineReason;
use crate::normalise::params::Params;

/// The largest constant of a constraint in the context. Larger ones only keep integers from wrapping, and would not
/// help to schedule.
const LARGEST_USEFUL_CONSTANT: i64 = 1 << 14;
const FURTHEST_FROM_END: i64 = 4;

pub struct SizeConstraints {
    /// The parameter values for which the deepest loops run.
    pub runs: Polyhedron,
    /// The parameter values for which the deepest loops are long enough to tune. An assumption that fails on all of
    /// them is useless.
    pub typical: Polyhedron,
}

impl SizeConstraints {
    pub fn of(listing: &StatementList, params: &Params) -> Self {
        let all = listing.statements.iter().zip(&listing.bounds);
        let deepest = all.rev().max_by_key(|(statement, _)| statement.loops.len());
        let (statement, bounds) = deepest.expect("a nest without statements has been declined");
        let runs = bounds.projection(&Var::is_param).gist(&Polyhedron::default());
        Self { runs, typical: typical_sizes(&params.with_facts(bounds, &|_| false), &statement.loops, params) }
    }

    /// The sizes at which a row that is counted from the end, as in `a[n - 2]`, would lie before the first. Without
    /// them, the passes over a whole array show that the row exists.
    pub fn too_small_for(&self, statements: &[Statement]) -> Vec<Polyhedron> {
        let subscripts = statements.iter().flat_map(|it| &it.accesses).flat_map(|it| &it.element.subscripts);
        let is_size = |var: Var, row: &Affine| var.is_param() && row.coefficient(var) > 0 && self.runs.mentions(var);
        let is_from_end = |row: &Affine| {
            (-FURTHEST_FROM_END..0).contains(&row.constant)
                && matches!(Vec::from_iter(row.vars())[..], [var] if is_size(var, row))
        };
        subscripts
            .filter_map(Index::as_affine)
            .filter(is_from_end)
            .map(|row| [row.negated()].into_iter().collect())
            .collect()
    }
}

fn is_useful(constraint: &Affine) -> bool {
    constraint.constant.abs() <= LARGEST_USEFUL_CONSTANT
}

/// Rules out the `excluded` parameter values: in the context where one constraint does it, and otherwise in the guard.
pub fn add_assumptions(
    kernel: &mut Kernel,
    excluded: Vec<Polyhedron>,
    sizes: &SizeConstraints,
    params: &Params,
) -> Result<(), DeclineReason> {
    let mut rest: Vec<Polyhedron> = Vec::new();
    for set in &excluded {
        let known = params.with_facts(&kernel.context, &|var| set.mentions(var));
        if known.and(set).is_empty() {
            continue;
        }
        let set = set.gist(&known);
        match set.constraints() {
            [only] if is_useful(only) => kernel.context.require(only.negated()),
            _ if rest.iter().any(|larger| set.implies_all(larger)) => {}
            _ => {
                rest.retain(|smaller| !smaller.implies_all(&set));
                rest.push(set);
            }
        }
    }
    rest.retain(|set| !kernel.context.and(set).is_empty());
    let typical = sizes.typical.and(&kernel.context);
    if typical.is_empty() || !may_lie_outside(&typical, &rest) {
        return Err(DeclineReason::new("the assumptions that the nest needs hold only for sizes too small to tune"));
    }
    kernel.context = kernel.context.gist(&Polyhedron::default());
    kernel.guard.excluded = rest;
    Ok(())
}

/// Adds to the context what the types and definitions of the parameters in loop bounds imply.
pub fn add_facts(kernel: &mut Kernel, params: &Params) {
    let sets = kernel.statements.iter().map(|statement| &statement.domain).chain([&kernel.context]);
    let indices: BTreeSet<Var> = sets.flat_map(Polyhedron::vars).filter(|var| var.is_param()).collect();
    let definitions =
        indices.iter().fold(params.known().clone(), |all, &var| all.and(&params.definition(var, &kernel.context)));
    let is_relevant = |fact: &&Affine| is_useful(fact) && fact.vars().all(|var| indices.contains(&var));
    let facts: Polyhedron = definitions.constraints().iter().filter(is_relevant).cloned().collect();
    kernel.context = kernel.context.and(&facts.gist(&kernel.context));
}
