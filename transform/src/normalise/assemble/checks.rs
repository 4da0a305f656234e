//! Gives the guard the checks for failure that read only what the region leaves alone.

use crate::model::{Action, ArrayId, Element, Kernel, Op, Statement};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Draft, DraftCheck, DraftNode};

/// Fails for loops that store nothing to memory. Their `return` is the outcome of a search, and no failure.
pub fn require_stores(draft: &Draft) -> Result<(), DeclineReason> {
    let stores = |node: &DraftNode| node.defines().is_some_and(|buffer| !draft.buffers[buffer.0].is_variable());
    let is_search = !draft.nodes.iter().any(|node| node.any(&stores));
    match draft.checks.iter().find(|check| is_search && check.is_jump) {
        Some(check) => Err(DeclineReason::new(format!("{} leaves the nest early", check.what)).at(check.span)),
        None => Ok(()),
    }
}

/// A check as a statement, so that its arrays get their dimensions with the others.
pub fn as_statement(check: &DraftCheck) -> Statement {
    Statement {
        action: Action::If(check.fails.clone(), Vec::new(), Vec::new()),
        domain: check.domain.clone(),
        loops: check.loops.clone(),
        accesses: Vec::new(),
        is_overwritten: false,
        line: 0,
    }
}

/// `statements` are the checks in terms of the kernel's arrays.
pub fn for_guard(
    checks: &[DraftCheck],
    statements: Vec<Statement>,
    kernel: &Kernel,
) -> Result<Vec<Statement>, DeclineReason> {
    let written = || (0..kernel.arrays.len()).map(ArrayId).filter(|&array| kernel[array].written);
    let is_settled = |element: &Element| {
        let array = &kernel[element.array];
        !array.written
            && !array.has_table()
            && element.data().next().is_none()
            && !written().any(|other| kernel.may_alias_unchecked(element.array, other))
    };
    for (check, statement) in checks.iter().zip(&statements) {
        let has_call =
            statement.action.values().iter().any(|it| matches!(it.op, Op::Call(name, _) if !name.contains("abs")));
        // Checks in different loops would have to be interleaved, since one may keep another from a bad read.
        if has_call
            || check.loops != checks[0].loops
            || !statement.action.reads().all(is_settled)
            || kernel.iteration_box(statement).is_none()
        {
            return Err(DeclineReason::late_check(&check.what).at(check.span));
        }
    }
    Ok(statements)
}
