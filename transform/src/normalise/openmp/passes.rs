//! Passes that are each a `parallel for`, in a region across calls.
//!
//! One thread may run a whole `parallel for` in order, so the model leaves the directives out, and the tuned code shares
//! loops of its own among the same team. That means the same only if no clause does more than share the work.

use super::directive::{OmpDirective, PRIVATISING};
use crate::ast::{Function, Stmt, StmtKind, Storage, VarId};
use crate::front::Unit;
use crate::normalise::decline::DeclineReason;
use crate::normalise::pragmas::{self, Pragma};
use crate::normalise::syntax::{Effects, encloses, is_loop, mentioned, parts, walk};
use crate::types::Type;

const PLAIN_CLAUSES: [&str; 9] =
    ["parallel", "for", "simd", "schedule", "collapse", "default", "shared", "private", "firstprivate"];

fn starts_team(statement: &Stmt) -> bool {
    matches!(&statement.kind, StmtKind::Pragma(text) if pragmas::classify(text) == Pragma::Parallel)
}

/// Whether a loop in the statement starts a team in each iteration.
pub fn repeats_team(statement: &Stmt) -> bool {
    let mut found = false;
    walk(statement, &mut |inner| {
        if is_loop(inner) && !found {
            walk(inner, &mut |it| found |= starts_team(it));
        }
    });
    found
}

/// Declines code of `function` that would mean something else without its OpenMP directives.
pub fn require_plain(unit: &Unit, function: &Function, code: &[Stmt]) -> Result<(), DeclineReason> {
    for (at, statement) in code.iter().enumerate() {
        match (&statement.kind, code.get(at + 1)) {
            (StmtKind::Pragma(text), Some(nest))
                if starts_team(statement) && is_loop(nest) && is_plain(&OmpDirective::parse(text)) =>
            {
                require_no_private_result(unit, function, &OmpDirective::parse(text), nest)?
            }
            (StmtKind::Pragma(_), _) => pragmas::require_serial([statement])?,
            (StmtKind::Block(inner), _) => require_plain(unit, function, inner)?,
            _ => (parts(statement).1.into_iter())
                .try_for_each(|inner| require_plain(unit, function, std::slice::from_ref(inner)))?,
        }
    }
    Ok(())
}

fn is_plain(directive: &OmpDirective) -> bool {
    let names = || directive.clauses.iter().map(|clause| clause.name.as_str());
    names().take(2).eq(["parallel", "for"]) && names().all(|name| PLAIN_CLAUSES.contains(&name))
}

fn require_no_private_result(
    unit: &Unit,
    function: &Function,
    directive: &OmpDirective,
    nest: &Stmt,
) -> Result<(), DeclineReason> {
    pragmas::require_serial([nest])?;
    let assigned = Effects::of(nest).writes;
    let may_show = |&id: &VarId| {
        let (variable, is_private) = (&unit[id], directive.lists(&PRIVATISING, &unit[id].name));
        let is_own = matches!(variable.storage, Storage::Automatic | Storage::Parameter)
            && matches!(variable.ty, Type::Scalar(_) | Type::Pointer(_))
            && !variable.address_taken;
        let is_assigned = assigned.contains(&id);
        !encloses(nest.span, variable.declared)
            && ((is_private || is_assigned) && !is_own || is_assigned && keeps_value(&function.body, id))
    };
    mentioned(nest).into_iter().find(may_show).map_or(Ok(()), |id| {
        Err(DeclineReason::new(format!("`{}` may have another value after the loop that OpenMP shares", unit[id].name)))
    })
}

/// Whether a variable is read anywhere but in loops that assign it first, with no team between.
fn keeps_value(statement: &Stmt, variable: VarId) -> bool {
    let (exprs, inner) = parts(statement);
    let is_set_first =
        is_loop(statement) && !repeats_team(statement) && !Effects::of(statement).reads.contains(&variable);
    !is_set_first
        && (Effects::of_all(exprs).reads.contains(&variable) || inner.into_iter().any(|it| keeps_value(it, variable)))
}
