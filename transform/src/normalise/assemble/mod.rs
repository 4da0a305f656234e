//! From a draft to a kernel: removes what symbolic execution left behind, and gives every store its array.

mod arrays;
mod context;
mod coverage;
mod dimensions;
mod forward;
mod indirect;
mod injective;
mod liveness;
mod predicates;
mod privatise;
mod prune;
mod roles;
mod shape;
mod statements;
mod strides;
mod tables;
mod webs;

use super::draft::Draft;
use super::limits;
use super::refusal::Refusal;
use super::surroundings::Site;
use crate::model::{Access, Guard, Kernel, Statement};

pub fn kernel(mut draft: Draft, site: &Site) -> Result<Kernel, Refusal> {
    prune::remove_dead_stores(&mut draft);
    forward::inline_unnamed_values(&mut draft);
    predicates::name_conditions(&mut draft); // Before privatising, which must see the new temporaries.
    let private = privatise::privatise(&mut draft);
    let mut listing = statements::list(&mut draft)?;
    let sizes = context::Sizes::of(&listing, &draft.params);
    let arrays = arrays::lay_out(&mut draft, &mut listing.statements, &private, &sizes, site)?;
    check_size(&listing.statements)?;
    draft.assumptions.excluded.extend(tables::unsafe_sizes(&arrays, &listing.statements, &sizes, &draft.params.model)?);
    let Draft { params, assumptions, build, entry, watched, .. } = draft;
    let guard =
        Guard { build, entry, runs: sizes.runs.clone(), excluded: Vec::new(), limits: assumptions.limits, watched };
    let mut kernel = Kernel {
        model: params.model,
        params: params.list.clone(),
        arrays,
        intervals: Default::default(),
        workspaces: Default::default(),
        counters: draft.counters,
        statements: listing.statements,
        body: listing.body,
        context: sizes.runs.clone(),
        guard,
        results: draft.results,
        assigned: draft.assigned.into_iter().collect(),
        helpers: draft.helpers.into_iter().collect(),
    };
    context::add_assumptions(&mut kernel, assumptions.excluded, &sizes, &params)?;
    indirect::bound_subscripts(&mut kernel);
    roles::assign(&mut kernel);
    context::add_facts(&mut kernel, &params);
    kernel.find_intervals();
    Ok(kernel)
}

/// The dependence test is quadratic in the accesses to one array.
fn check_size(statements: &[Statement]) -> Result<(), Refusal> {
    let accesses: Vec<&Access> = statements.iter().flat_map(|statement| &statement.accesses).collect();
    if accesses.len() > limits::ACCESSES {
        return Err(Refusal::over_limit("array references", limits::ACCESSES));
    }
    let pairs_with = |write: &&Access| {
        let same_array = accesses.iter().filter(|other| other.element.array == write.element.array);
        write.pieces.len() * same_array.map(|other| other.pieces.len()).sum::<usize>()
    };
    if accesses.iter().filter(|access| access.writes).map(pairs_with).sum::<usize>() > limits::ACCESS_PAIRS {
        return Err(Refusal::over_limit("pairs of references to compare", limits::ACCESS_PAIRS));
    }
    Ok(())
}
