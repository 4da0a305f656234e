//! What a `#pragma` means for the loop after it.

use super::decline::DeclineReason;
use super::syntax::{Effects, parts};
use crate::ast::{Stmt, StmtKind, VarId};
use crate::front::is_arithmetic_pragma;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pragma {
    Scop,
    EndScop,
    /// A pragma that applies to no statement in particular.
    Remark,
    /// Advice on how to compile a loop, which the tuned code replaces.
    Hint,
    /// OpenMP starts a team of threads.
    Parallel,
    /// OpenMP divides or orders the work of a team.
    Team,
    Unknown,
}

/// The words that name OpenMP's constructs, as far as they are known here.
const CONSTRUCTS: [&str; 10] =
    ["omp", "parallel", "for", "single", "master", "barrier", "critical", "atomic", "ordered", "flush"];

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}

pub fn classify(text: &str) -> Pragma {
    match words(text).as_slice() {
        _ if is_arithmetic_pragma(text) => Pragma::Remark,
        ["scop", ..] => Pragma::Scop,
        ["endscop", ..] => Pragma::EndScop,
        ["nestune" | "HLS" | "message" | "region" | "endregion", ..] | ["GCC" | "clang", "diagnostic", ..] => {
            Pragma::Remark
        }
        ["GCC", "ivdep" | "unroll" | "novector", ..] | ["clang", "loop", ..] | ["omp", "simd", ..] => Pragma::Hint,
        ["unroll" | "nounroll" | "unroll_and_jam" | "ivdep" | "vector" | "novector" | "simd" | "loop_count", ..] => {
            Pragma::Hint
        }
        ["omp", "parallel", ..] => Pragma::Parallel,
        ["omp", "for" | "single" | "master" | "barrier" | "critical" | "atomic" | "ordered" | "flush", ..] => {
            Pragma::Team
        }
        _ => Pragma::Unknown,
    }
}

/// Whether `-fopenmp-simd` is enough to make a pragma apply.
pub fn is_simd(text: &str) -> bool {
    words(text).contains(&"simd")
}

/// Whether a pragma asks clang for vectors or interleaving, which lets clang reorder every sum of the loop.
pub fn forces_vectors(text: &str) -> bool {
    let ["clang", "loop", ref clauses @ ..] = words(text)[..] else { return false };
    clauses.windows(2).any(|clause| match *clause {
        ["vectorize" | "interleave", state] => state != "disable",
        ["vectorize_width", width] => width != "1",
        ["vectorize_predicate", state] => state == "enable",
        _ => false,
    })
}

/// The variables that a pragma's OpenMP `reduction` clauses name.
pub fn reduced_variables(text: &str) -> Vec<&str> {
    let clauses = text.split("reduction").skip(1).filter(|_| words(text).first() == Some(&"omp"));
    let lists = clauses.filter_map(|clause| clause.split_once(':')?.1.split(')').next());
    lists.flat_map(|list| list.split(',')).filter_map(|item| words(item).first().copied()).collect()
}

/// Whether a pragma in `code` forbids unrolling a loop whose step assigns a variable that passes `is_counter`.
pub fn keeps_rolled(code: &[Stmt], is_counter: &dyn Fn(VarId) -> bool) -> bool {
    let forbids = |text: &str| {
        matches!(
            words(text)[..],
            ["GCC", "unroll", "0" | "1"] | ["nounroll"] | ["unroll", "1"] | ["clang", "loop", "unroll", "disable"]
        )
    };
    let is_kept = |pair: &[Stmt]| match (&pair[0].kind, &pair[1].kind) {
        (StmtKind::Pragma(text), StmtKind::For { step, .. }) => {
            forbids(text) && Effects::of_all(step).writes.into_iter().any(is_counter)
        }
        _ => false,
    };
    let inside = |statement: &Stmt| match &statement.kind {
        StmtKind::Block(inner) => keeps_rolled(inner, is_counter),
        _ => parts(statement).1.into_iter().any(|inner| keeps_rolled(std::slice::from_ref(inner), is_counter)),
    };
    code.windows(2).any(is_kept) || code.iter().any(inside)
}

pub fn has_scop(statement: &Stmt) -> bool {
    matches!(&statement.kind, StmtKind::Pragma(text) if classify(text) == Pragma::Scop)
        || parts(statement).1.into_iter().any(has_scop)
}

/// Whether a pragma may also apply to loops inside the next one, which then cannot be replaced on their own.
pub fn binds_inner_loops(text: &str) -> bool {
    classify(text) == Pragma::Unknown
        || words(text)
            .iter()
            .any(|word| matches!(*word, "collapse" | "tile" | "ordered" | "interchange" | "unroll_and_jam"))
}

/// Refuses every pragma by which threads start or meet, and those that are not known.
pub fn require_serial<'a>(statements: impl IntoIterator<Item = &'a Stmt>) -> Result<(), DeclineReason> {
    statements.into_iter().try_for_each(|statement| match &statement.kind {
        StmtKind::Pragma(text) if matches!(classify(text), Pragma::Parallel | Pragma::Team) => {
            let construct: Vec<_> = words(text).into_iter().take_while(|word| CONSTRUCTS.contains(word)).collect();
            Err(DeclineReason::new(format!(
                "the nest holds `#pragma {}`, which must stay where it is",
                construct.join(" ")
            )))
        }
        StmtKind::Pragma(_) => check([statement], false).map(drop),
        _ => require_serial(parts(statement).1),
    })
}

/// Whether the statements start OpenMP threads. Refuses pragmas without which they would mean something else.
pub fn check<'a>(statements: impl IntoIterator<Item = &'a Stmt>, in_team: bool) -> Result<bool, DeclineReason> {
    let (mut found, mut next_in_team) = (false, in_team);
    for statement in statements {
        let StmtKind::Pragma(text) = &statement.kind else {
            found |= check(parts(statement).1, next_in_team)?;
            next_in_team = in_team;
            continue;
        };
        let refuse = |cause: &str| DeclineReason::new(format!("`#pragma {}` {cause}", text.trim())).at(statement.span);
        match classify(text) {
            Pragma::Parallel => (found, next_in_team) = (true, true),
            Pragma::Team if !next_in_team => {
                return Err(refuse("belongs to threads that start outside the nest"));
            }
            Pragma::Unknown => return Err(refuse("may change what the nest means")),
            _ => {}
        }
    }
    Ok(found)
}
