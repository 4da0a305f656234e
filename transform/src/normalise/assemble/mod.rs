//! From a draft to a kernel: removes what symbolic execution left behind, and gives every buffer its array.

mod arrays;
mod checks;
mod context;
mod coverage;
mod dead_stores;
mod dimensions;
mod entry;
mod flat_loops;
mod forward_substitution;
mod indirect;
mod injective;
mod liveness;
mod long_bodies;
mod loose_bounds;
mod predicates;
mod privatise;
mod resets;
mod roles;
mod shape;
mod statements;
mod strides;
mod tables;
mod terms;
mod webs;

use std::collections::BTreeMap;

pub use self::shape::row_length;
pub use self::tables::unknown_rows;

use super::decline::DeclineReason;
use super::draft::{Buffer, BufferKind, Draft};
use super::function_summary::RegionSite;
use super::{allocations, hand_blocking, limits};
use crate::model::{Access, AccessGroups, ArrayId, ErrnoSet, Guard, Kernel, Object, Statement};

pub fn kernel(mut draft: Draft, site: &RegionSite) -> Result<Kernel, DeclineReason> {
    resets::move_to_start(&mut draft, site.rules); // Before dead stores go, since it makes some.
    dead_stores::remove_dead_stores(&mut draft);
    forward_substitution::inline_unnamed_values(&mut draft);
    let unblocked = hand_blocking::undo(&mut draft)?;
    if site.spans_calls() {
        flat_loops::split_into_rows(&mut draft);
        terms::name_costly_terms(&mut draft);
    }
    predicates::name_conditions(&mut draft); // Before privatising, which must see the new temporaries.
    let private = privatise::privatise(&mut draft);
    checks::require_stores(&draft)?;
    let mut listing = statements::list(&mut draft, site)?;
    let sizes = context::SizeConstraints::of(&listing, &draft.params);
    let count = listing.statements.len();
    listing.statements.extend(draft.checks.iter().map(checks::as_statement));
    let (arrays, array_of) = arrays::lay_out(&mut draft, &mut listing.statements, &private, &sizes, site)?;
    let checked = listing.statements.split_off(count);
    let is_long = long_bodies::only_body(&listing.statements, site).is_some_and(|body| check_size(body).is_err());
    if !is_long {
        check_size(&listing.statements)?;
    }
    let tables = tables::readable(&arrays, &listing.statements, &sizes, &draft.params)?;
    draft.assumptions.excluded.extend(tables.unsafe_sizes);
    if site.spans_calls() {
        draft.assumptions.excluded.extend(sizes.too_small_for(&listing.statements));
    }

    let objects = stored_objects(&draft, &array_of);
    let Draft { params, assumptions, build, preloaded, unset_variables, .. } = draft;
    let guard = Guard {
        build,
        runs: sizes.runs.clone(),
        limits: assumptions.limits,
        preloaded,
        used_rows: tables.used_rows,
        unreadable_table: tables.unreadable,
        unset_variables,
        ..Guard::default()
    };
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
        live_outs: draft.live_outs,
        assigned: draft.assigned.into_iter().collect(),
        helpers: draft.helpers.into_iter().collect(),
        worksharing: None,
        has_team: false,
        has_long_body: false,
        as_written: None,
    };
    context::add_assumptions(&mut kernel, assumptions.excluded, &sizes, &params)?;
    indirect::bound_subscripts(&mut kernel);
    kernel.guard.checks = checks::for_guard(&draft.checks, checked, &kernel)?;
    if is_long {
        long_bodies::merge(&mut kernel); // After the bounds, which tell what may overlap.
        check_merged_size(&kernel)?;
    }
    let has_strict_aliasing = site.unit.options.has_strict_aliasing();
    let planner = entry::EntryPlanner {
        kernel: &kernel,
        params: &params,
        reads: &draft.early_reads,
        objects: &objects,
        has_strict_aliasing,
        rules: site.rules,
    };
    kernel.guard.entry_checks = planner.plan(&draft.no_overflow)?;
    let in_loops = kernel.errors();
    let competes = |errors: ErrnoSet| errors.any() && in_loops.any() && errors.or(in_loops).compete();
    let early = draft.site_calls.iter().filter(|&(&at, &errors)| competes(errors) && kernel.params[at].ty.is_float());
    kernel.guard.early_libm_results = early.map(|(&at, _)| at).collect();
    roles::assign(&mut kernel);
    allocations::expose_lasting_blocks(&mut kernel, site);
    context::add_facts(&mut kernel, &params);
    kernel.find_intervals();
    hand_blocking::require_same_meaning(&kernel, &unblocked)?;
    Ok(kernel)
}

/// The object in memory behind each buffer. A variable that the model keeps out of memory is still there for the
/// original.
fn stored_objects(draft: &Draft, array_of: &BTreeMap<ArrayId, ArrayId>) -> BTreeMap<ArrayId, Object> {
    let object = |(buffer, Buffer { name, kind, .. }): (ArrayId, &Buffer)| {
        let preloaded = draft.preloaded.iter().position(|(place, _)| place == name.trim_end_matches("_offset"));
        let preloaded = preloaded.filter(|_| !matches!(kind, BufferKind::Memory(_))).map(Object::Preloaded);
        Some((buffer, preloaded.or_else(|| array_of.get(&buffer).copied().map(Object::Array))?))
    };
    (0..).map(ArrayId).zip(&draft.buffers).filter_map(object).collect()
}

/// Declines a nest with too many accesses, since the dependence test is quadratic in those to one array.
fn check_size(statements: &[Statement]) -> Result<(), DeclineReason> {
    if statements.len() > limits::STATEMENTS {
        return Err(DeclineReason::over_limit("statements", limits::STATEMENTS));
    }
    let accesses: Vec<&Access> = statements.iter().flat_map(|statement| &statement.accesses).collect();
    if accesses.len() > limits::ACCESSES {
        return Err(DeclineReason::over_limit("array references", limits::ACCESSES));
    }
    let pairs_with = |write: &&Access| {
        let same_array = accesses.iter().filter(|other| other.element.array == write.element.array);
        write.pieces.len() * same_array.map(|other| other.pieces.len()).sum::<usize>()
    };
    if accesses.iter().filter(|access| access.writes).map(pairs_with).sum::<usize>() > limits::ACCESS_PAIRS {
        return Err(DeclineReason::over_limit("pairs of references to compare", limits::ACCESS_PAIRS));
    }
    Ok(())
}

/// As [`check_size`], for a long body. Only the pairs that may touch one element count, beyond a write with itself and
/// with its own read.
fn check_merged_size(kernel: &Kernel) -> Result<(), DeclineReason> {
    if kernel.statements.len() > limits::STATEMENTS {
        return Err(DeclineReason::over_limit("statements", limits::STATEMENTS));
    }
    let accesses: Vec<&Access> = kernel.statements.iter().flat_map(|statement| &statement.accesses).collect();
    let (groups, mut pairs) = (AccessGroups::of(accesses.iter().copied()), 0);
    for write in accesses.iter().filter(|access| access.writes) {
        let met = match kernel.may_be_aliased(write.element.array) {
            true => accesses.len(),
            false => groups.meeting(write).into_iter().flatten().map(|&other| accesses[other].pieces.len()).sum(),
        };
        pairs += (write.pieces.len() * met).saturating_sub(2);
        if pairs > limits::ACCESS_PAIRS {
            return Err(DeclineReason::over_limit("pairs of references to compare", limits::ACCESS_PAIRS));
        }
    }
    Ok(())
}
