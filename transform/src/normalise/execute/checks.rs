//! Checks for failure: an `assert`, or an `if` that ends the program or returns an error code.
//!
//! The model has only the paths on which no check fails. The guard makes sure of that, and otherwise the original
//! runs, and fails in its own way and with its own stores.

use super::{Abort, ExecResult, RegionExecutor};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, Span, Stmt, StmtKind, UnaryOp};
use crate::model::{Condition, Op, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{DraftCheck, in_terms_of_memory, loads};
use crate::normalise::number::Number;
use crate::normalise::syntax::{holds_label, is_loop, is_of_switch};
use crate::types::Scalar;

/// How the source gives up.
struct Failure {
    phrase: String,
    /// Whether it ends the program.
    is_fatal: bool,
}

fn is_constant(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Convert(inner) | ExprKind::Unary(UnaryOp::Negate, inner) => is_constant(inner),
        kind => matches!(kind, ExprKind::Int(_) | ExprKind::Named { .. } | ExprKind::Float(_)),
    }
}

impl RegionExecutor<'_> {
    /// If one arm of an `if` is a failure, has the guard rule it out, and gives the outcome that leads to the other.
    pub(super) fn leave_failure_to_guard(
        &mut self,
        condition: &Number,
        arms: [Option<&Stmt>; 2],
        span: Span,
    ) -> ExecResult<Option<bool>> {
        let (fails_if, what) = match arms.map(|arm| self.failure(arm?)) {
            [Some(what), None] => (true, what),
            [None, Some(what)] => (false, what),
            _ => return Ok(None),
        };
        if self.decided(condition).is_some() {
            return Ok(None);
        }
        self.require_second_edition()?;
        if self.is_trial {
            return Ok(Some(!fails_if));
        } else if condition.value.follows_from_conditions(fails_if) {
            let (sets, _) = self.path.taking(&condition.value, fails_if).reached(&self.draft.params, &|_| true);
            self.draft.assumptions.excluded.extend(sets);
        } else if self.retry_state.has_late_checks && !what.is_fatal {
            return Ok(None);
        } else {
            let fails = if fails_if { condition.value.clone() } else { condition.value.clone().negated() };
            self.check_data(fails, what, span)?;
        }
        Ok(Some(!fails_if))
    }

    /// How a statement gives up, if it ends by doing so.
    fn failure(&self, statement: &Stmt) -> Option<Failure> {
        let leaves_loop = self.callers.is_empty() && self.frame.loops > 0 && self.frame.search.is_none();
        let is_outside =
            |label: &str| !is_of_switch(label) && self.site.statements.iter().all(|it| !holds_label(it, label));
        match &statement.kind {
            StmtKind::Block(inner) => {
                self.failure(inner.iter().rfind(|it| !matches!(&it.kind, StmtKind::Block(none) if none.is_empty()))?)
            }
            StmtKind::DoWhile(body, _) if !is_loop(statement) => self.failure(body),
            StmtKind::Expr(Expr { kind: ExprKind::Call(callee, _), .. }) => {
                let name = match callee {
                    Callee::Defined(function) => &self.unit[*function].name,
                    Callee::Unknown(name) => name,
                    Callee::Library(_) => return None,
                };
                self.unit.never_returns(name).then(|| Failure {
                    phrase: format!("`{}`", if name == "__assert_fail" { "assert" } else { name }),
                    is_fatal: true,
                })
            }
            StmtKind::Return(Some(value)) if leaves_loop && is_constant(value) => {
                Some(Failure { phrase: "`return`".into(), is_fatal: false })
            }
            StmtKind::Goto(label) if leaves_loop && is_outside(label) => {
                Some(Failure { phrase: format!("`goto {label}`"), is_fatal: false })
            }
            _ => None,
        }
    }

    /// Has the guard evaluate a condition in each iteration, before the region.
    fn check_data(&mut self, fails: Value, what: Failure, span: Span) -> ExecResult<()> {
        let fails = in_terms_of_memory(fails, &self.draft.nodes, &self.draft.buffers)
            .filter(|_| self.path.is_exact() && self.outer_exits.is_empty());
        let Some(fails) = fails.filter(|_| !self.retry_state.has_late_checks) else {
            let is_first = !std::mem::replace(&mut self.retry_state.has_late_checks, true);
            return Err(if is_first { Abort::Retry } else { DeclineReason::late_check(&what.phrase).into() });
        };
        self.note_exit()?;
        let is_reached = Value::new(Scalar::Int, Op::Test(Condition::All(self.path.conditions.clone())));
        let fails = match self.path.conditions.is_empty() {
            true => fails,
            false => Value::new(Scalar::Int, Op::Binary(BinaryOp::And, is_reached.into(), fails.into())),
        };
        self.draft.checks.push(DraftCheck {
            fails,
            loops: self.path.loops.clone(),
            domain: self.path.domain.clone(),
            span,
            is_jump: !what.is_fatal,
            what: what.phrase,
        });
        Ok(())
    }

    /// Retries with the checks in the loops, if one reads what the region writes.
    pub(super) fn require_early_checks(&mut self) -> ExecResult<()> {
        let is_late =
            self.draft.checks.iter().flat_map(|check| loads(&check.fails)).any(|it| self.stored.contains(&it));
        self.retry_state.has_late_checks |= is_late;
        if is_late { Err(Abort::Retry) } else { Ok(()) }
    }
}
