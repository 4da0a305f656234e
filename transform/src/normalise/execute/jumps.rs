//! Forward `goto` and `switch`. A jump runs the statements from its label up to where all the paths meet again.
//!
//! ```text
//! if (c) goto b; A; goto end; b: B; end: C;  =>  if (c) B; else A; C;
//! ```

use super::statements::followed_by;
use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{BinaryOp, Expr, Stmt, StmtKind};
use crate::boundary::Jump;
use crate::normalise::decline::DeclineReason;
use crate::normalise::number::Number;
use crate::normalise::syntax::{has_return, holds_label, is_of_switch, labels, outward_jumps, parts, skips_ahead};

const MOST_CASES: usize = 64;

/// The statements that run after a jump to `label`, after the declarations that the jump passes. `None` unless the
/// label is in `work`, outside any loop.
fn from_label<'a>(label: &str, work: &[&'a Stmt], passed: &mut Vec<&'a Stmt>) -> Option<Vec<&'a Stmt>> {
    let at = work.iter().position(|statement| holds_label(statement, label))?;
    passed.extend(work[..at].iter().filter(|statement| matches!(statement.kind, StmtKind::Declare(_))));
    let (statement, rest) = (work[at], &work[at + 1..]);
    let inner = match &statement.kind {
        _ if labels(statement).any(|own| own == label) => return Some(work[at..].to_vec()),
        StmtKind::Block(inner) => inner.iter().collect(),
        StmtKind::If(..) | StmtKind::Label(..) => {
            Vec::from_iter(parts(statement).1.into_iter().find(|it| holds_label(it, label)))
        }
        _ => return None,
    };
    from_label(label, &followed_by(inner, rest), passed)
}

impl<'a> RegionExecutor<'a> {
    /// The place of the first labelled statement that all paths from the start of `work` reach, if they jump nowhere else.
    pub(super) fn join_point(&self, work: &[&Stmt]) -> Option<usize> {
        let (mut at, mut join) = (0, 1);
        while at < join {
            // Each path would declare a variable of its own, and the statements after the join could see only one.
            if skips_ahead(work[at]) || has_return(work[at]) || matches!(work[at].kind, StmtKind::Declare(_)) {
                return None;
            }
            for target in outward_jumps(work[at]) {
                let ahead = work[at + 1..].iter().position(|later| labels(later).any(|own| own == target))?;
                join = join.max(at + 1 + ahead);
            }
            at += 1;
        }
        Some(join)
    }

    pub(super) fn run_to_join(&mut self, work: &[&'a Stmt], join: &Stmt) -> ExecResult<()> {
        let outer = std::mem::replace(&mut self.frame.joins, labels(join).map(String::from).collect());
        let ran = self.run(work);
        self.frame.joins = outer;
        ran
    }

    pub(super) fn go_to(&mut self, label: &str, rest: &[&'a Stmt]) -> ExecResult<()> {
        self.require_second_edition()?;
        let mut passed = Vec::new();
        if let Some(work) = from_label(label, rest, &mut passed) {
            for statement in passed {
                let StmtKind::Declare(all) = &statement.kind else { continue };
                all.iter().try_for_each(|declared| self.declaration_without_value(declared))?;
            }
            return self.run(&work);
        } else if self.frame.joins.iter().any(|join| join == label) {
            return Ok(());
        }
        let is_outside = self.site.statements.iter().all(|statement| !holds_label(statement, label));
        if is_outside && self.can_leave_region() && self.frame.loops > 0 && !is_of_switch(label) {
            return self.leave_by(Jump::Goto(label.into()));
        }
        Err(DeclineReason::new(match is_of_switch(label) {
            true => "a `case` is inside a loop that is inside its `switch`".into(),
            false if is_outside && self.callers.is_empty() => format!("`goto {label}` leaves the nest early"),
            false => format!("`goto {label}` jumps backwards, or into or out of a loop"),
        })
        .into())
    }

    /// `work` is the body of the `switch`, and what follows it on the paths that do not jump.
    pub(super) fn switch(
        &mut self,
        value: &'a Expr,
        cases: &'a [(Expr, String)],
        default: &str,
        work: &[&'a Stmt],
    ) -> ExecResult<()> {
        self.require_second_edition()?;
        if cases.len() > MOST_CASES {
            return Err(DeclineReason::over_limit("cases in a `switch`", MOST_CASES).into());
        }
        let value = self.whole(value)?;
        let SymbolicValue::Number(value) = self.snapshot(value) else { return refuse("a `switch` is not on a number") };
        // Cases that label one statement share its code.
        let body = parts(work[0]).1;
        let statement = |label: &str| body.iter().position(|it| labels(it).any(|own| own == label));
        let groups = cases.chunk_by(|(_, a), (_, b)| statement(a).is_some() && statement(a) == statement(b));
        self.select_case(&value, &groups.collect::<Vec<_>>(), default, work)
    }

    fn select_case(
        &mut self,
        value: &Number,
        groups: &[&'a [(Expr, String)]],
        default: &str,
        work: &[&'a Stmt],
    ) -> ExecResult<()> {
        let [group, later @ ..] = groups else { return self.go_to(default, work) };
        let mut tests = Vec::new();
        for (constant, _) in *group {
            let constant = self.number(constant)?;
            tests.push(self.binary(BinaryOp::Eq, value.clone(), constant)?);
        }
        let is_chosen = tests.into_iter().reduce(|any, test| self.connect(BinaryOp::Or, any, test));
        let is_chosen = is_chosen.expect("a group has a case");
        self.branch(
            &is_chosen,
            |this| this.go_to(&group[0].1, work),
            |this| this.select_case(value, later, default, work),
        )
    }
}
