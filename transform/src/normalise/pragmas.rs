//! What a `#pragma` means for the loop after it.

use super::refusal::Refusal;
use super::syntax::parts;
use crate::ast::{Stmt, StmtKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pragma {
    Scop,
    EndScop,
    /// It applies to no statement.
    Remark,
    /// Advice on how to compile a loop, which the tuned code replaces.
    Hint,
    /// OpenMP starts a team of threads.
    Parallel,
    /// OpenMP divides or orders the work of a team.
    Team,
    Unknown,
}

fn words(text: &str) -> Vec<&str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty()).collect()
}

pub fn classify(text: &str) -> Pragma {
    match words(text).as_slice() {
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
        ["omp", "for" | "single" | "master" | "barrier" | "critical" | "atomic" | "ordered", ..] => Pragma::Team,
        _ => Pragma::Unknown,
    }
}

pub fn has_scop(statement: &Stmt) -> bool {
    matches!(&statement.kind, StmtKind::Pragma(text) if classify(text) == Pragma::Scop)
        || parts(statement).1.into_iter().any(has_scop)
}

/// Whether it may apply to loops inside the next one too, so that those cannot be replaced on their own.
pub fn binds_inner_loops(text: &str) -> bool {
    classify(text) == Pragma::Unknown
        || words(text)
            .iter()
            .any(|word| matches!(*word, "collapse" | "tile" | "ordered" | "interchange" | "unroll_and_jam"))
}

/// Whether the statements start OpenMP threads. Refuses pragmas without which they would mean something else.
pub fn check<'a>(statements: impl IntoIterator<Item = &'a Stmt>, in_team: bool) -> Result<bool, Refusal> {
    let (mut found, mut next_in_team) = (false, in_team);
    for statement in statements {
        let StmtKind::Pragma(text) = &statement.kind else {
            found |= check(parts(statement).1, next_in_team)?;
            next_in_team = in_team;
            continue;
        };
        let refuse = |cause: &str| Refusal::new(format!("`#pragma {}` {cause}", text.trim())).at(statement.span);
        match classify(text) {
            Pragma::Parallel => (found, next_in_team) = (true, true),
            Pragma::Team if !next_in_team => {
                return Err(refuse("belongs to threads that start outside the nest")
                    .help("write `#pragma omp parallel for` on the loop"));
            }
            Pragma::Unknown => return Err(refuse("may change what the nest means")),
            _ => {}
        }
    }
    Ok(found)
}
