//! Statements. A jump is removed by moving what it would skip into the other branch of its `if`.

use super::loops::LoopParts;
use super::outer_exits::LoopKind;
use super::{Abort, ExecResult, RegionExecutor};
use crate::ast::{Declared, Expr, Stmt, StmtKind, Storage, VarId};
use crate::geometry::Var;
use crate::normalise::assume::PathCondition;
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::Address;
use crate::normalise::edition::too_new;
use crate::normalise::syntax::{is_loop, is_of_switch, outward_jumps, skips_ahead};
use crate::types::Type;

pub(super) fn followed_by<'a>(first: impl IntoIterator<Item = &'a Stmt>, rest: &[&'a Stmt]) -> Vec<&'a Stmt> {
    first.into_iter().chain(rest.iter().copied()).collect()
}

impl<'a> RegionExecutor<'a> {
    /// Runs statements to their end, or to a jump.
    pub(super) fn run(&mut self, work: &[&'a Stmt]) -> ExecResult<()> {
        let mut work = work;
        while let [statement, later @ ..] = work {
            let has_goto = !outward_jumps(statement).is_empty();
            if let Some(join) = has_goto.then(|| self.join_point(work)).flatten() {
                self.run_to_join(&work[..join], work[join])?;
                work = &work[join..];
                continue;
            }
            let may_jump = has_goto || skips_ahead(statement) || self.is_left_by_return(statement);
            let rest;
            (rest, work) = if may_jump { (later, &[][..]) } else { (&[][..], later) };
            self.statement(statement, rest).map_err(|abort| abort.at(statement.span))?;
        }
        Ok(())
    }

    /// Executes one statement. `rest` is what follows it on the paths that do not jump.
    fn statement(&mut self, statement: &'a Stmt, rest: &[&'a Stmt]) -> ExecResult<()> {
        self.spend()?;
        if self.callers.is_empty() {
            self.line = self.unit.locate(statement.span).line;
        }
        let span = statement.span;
        match &statement.kind {
            StmtKind::Block(inner) => self.run(&followed_by(inner, rest)),
            StmtKind::Label(label, _) if is_of_switch(label) && !self.site.rules.admit_second() => {
                Err(too_new().into())
            }
            StmtKind::Label(_, inner) => self.run(&followed_by([&**inner], rest)),
            StmtKind::Switch { value, cases, default, body } => {
                self.switch(value, cases, default, &followed_by([&**body], rest))
            }
            StmtKind::Pragma(_) => Ok(()),
            StmtKind::Declare(all) => all.iter().try_for_each(|declared| self.declaration(declared)),
            StmtKind::Expr(expr) => self.effect(expr),
            StmtKind::If(condition, then, otherwise) => {
                let (condition, arms) = (self.truth(condition)?, [Some(&**then), otherwise.as_deref()]);
                if let Some(holds) = self.leave_failure_to_guard(&condition, arms, statement.span)? {
                    return self.run(&followed_by(arms[usize::from(!holds)], rest));
                }
                let [then, otherwise] = arms.map(|arm| followed_by(arm, rest));
                self.branch(&condition, |this| this.run(&then), |this| this.run(&otherwise))
            }
            StmtKind::For { init, condition, step, body } => {
                self.run(init.as_deref().as_slice())?;
                let (condition, step) = (condition.as_ref(), step.as_ref());
                self.loop_then(&LoopParts { span, condition, step, body, tests_first: true }, rest)
            }
            StmtKind::DoWhile(body, condition) if is_loop(statement) => self
                .loop_then(&LoopParts { span, condition: Some(condition), step: None, body, tests_first: false }, rest),
            StmtKind::DoWhile(body, _) => self.loop_body(body).and_then(|()| self.run(rest)),
            StmtKind::Break if self.frame.loops > 0 => match self.frame.innermost {
                LoopKind::Outer(Some(flag)) => self.break_outer_loop(flag),
                LoopKind::Tried => {
                    let flag = self.break_flag(Var::Query);
                    self.break_outer_loop(flag)
                }
                _ => {
                    self.break_loop();
                    Ok(())
                }
            },
            StmtKind::Continue if self.frame.loops > 0 => Ok(()),
            StmtKind::Return(value) if self.frame.function.is_some() && self.frame.loops == 0 => {
                value.as_ref().map_or(Ok(()), |value| self.give_result(value))
            }
            StmtKind::Return(value) if self.frame.function.is_some() && self.frame.search.is_some() => {
                value.as_ref().map_or(Ok(()), |value| self.give_result(value))?;
                self.return_from_loop(true)
            }
            StmtKind::Return(value) if self.can_leave_region() => self.leave_by_return(value.as_ref()),
            StmtKind::Goto(label) => self.go_to(label, rest),
            StmtKind::Break => Err(leaves("break")),
            StmtKind::Continue => Err(leaves("continue")),
            StmtKind::Return(_) if self.retry_state.has_late_checks => {
                Err(DeclineReason::late_check("`return`").into())
            }
            StmtKind::Return(_) => Err(leaves("return")),
            StmtKind::Unsupported { what, .. } => Err(unsupported(what)),
        }
    }

    pub(super) fn loop_body(&mut self, body: &'a Stmt) -> ExecResult<()> {
        self.frame.loops += 1;
        let joins = std::mem::take(&mut self.frame.joins);
        let result = self.run(&[body]);
        self.frame.joins = joins;
        self.frame.loops -= 1;
        result
    }

    /// Advice to declare an array before the nest. `None` in a helper, or where threads might then share the array.
    pub(super) fn hoisting_help(&self) -> Option<String> {
        let help = "declare it just before the nest, at its largest size, and keep any initialisation inside";
        (self.callers.is_empty() && !self.unit.may_have_pragmas_around(self.site.span)).then(|| help.into())
    }

    pub(super) fn declaration(&mut self, declared: &'a Declared) -> ExecResult<()> {
        self.declaration_without_value(declared)?;
        declared.init.iter().try_for_each(|init| self.effect(init))
    }

    pub(super) fn declaration_without_value(&mut self, declared: &'a Declared) -> ExecResult<()> {
        let variable = &self.unit[declared.variable];
        if let Some(assignments) =
            self.unit.constant_table(declared.variable).filter(|_| self.site.rules.admit_second())
        {
            return self.constant_table(declared.variable, assignments);
        } else if variable.storage == Storage::StaticLocal && variable.is_const {
            let cause = format!(
                "the static constant `{}` is declared inside the nest, and is not a short list of literal numbers",
                variable.name
            );
            return Err(DeclineReason::new(cause).help("declare it before the nest, still as `static`").into());
        } else if variable.storage == Storage::StaticLocal {
            return Err(DeclineReason::new(format!(
                "`{}` is a static variable declared inside the nest",
                variable.name
            ))
            .help("declare it before the nest, still as `static`")
            .into());
        }
        if variable.ty.is_complex() {
            self.require_second_edition()?;
        }
        let Some(ty) = self.fixed_type(declared)? else {
            let reason = DeclineReason::new(format!("`{}` has a variable-length type, inside the nest", variable.name));
            return Err(DeclineReason { help: self.hoisting_help(), ..reason }.into());
        };
        let root = self.declare(declared.variable);
        self.draft.roots[root].ty = ty.clone();
        self.mark_undefined(Address::of(root), &ty)
    }

    /// Makes a `static const` object a temporary. An array is filled once, before the region.
    pub(super) fn constant_table(&mut self, variable: VarId, assignments: &'a [Expr]) -> ExecResult<()> {
        if let Some(&root) = self.constant_tables.get(&variable) {
            self.scope.insert(variable, root);
            return Ok(());
        }
        let root = self.declare(variable);
        if !matches!(self.unit[variable].ty, Type::Array(..)) {
            return assignments.iter().try_for_each(|assignment| self.effect(assignment));
        }
        let ((), nodes) = self.on_path(PathCondition::default(), |this| {
            this.capture(|this| assignments.iter().try_for_each(|assignment| this.effect(assignment)))
        })?;
        if !self.is_trial {
            self.constant_tables.insert(variable, root);
            self.prologue.extend(nodes);
        }
        Ok(())
    }

    /// A declared variable's type, if its length is fixed. C takes `const int n = 8; float a[n];` for a variable
    /// length, but the guard can test that one.
    fn fixed_type(&mut self, declared: &'a Declared) -> ExecResult<Option<Type>> {
        Ok(match (&self.unit[declared.variable].ty, &declared.lengths[..]) {
            (ty, []) => Some(ty.clone()),
            (Type::Array(element, None), [length]) if element.scalar().is_some() => {
                let length = self.number(length)?;
                length.formula().map_or(Ok(()), |closed_form| self.pin_if_constant(&closed_form.index))?;
                let length = length.as_constant().and_then(|length| u64::try_from(length).ok());
                length.map(|length| Type::Array(element.clone(), Some(length)))
            }
            _ => None,
        })
    }
}

pub(super) fn leaves(keyword: &str) -> Abort {
    let help = "if its test does not depend on what the nest writes, find where to stop in a loop of its own first";
    DeclineReason::new(format!("`{keyword}` leaves the nest early")).help(help).into()
}

pub(super) fn unsupported(what: &str) -> Abort {
    let help = match what {
        _ if what.contains("volatile") => {
            Some("if it is only read, and nothing changes it while the nest runs, copy it to a plain variable first")
        }

        _ => None,
    };
    DeclineReason { help: help.map(str::to_owned), ..DeclineReason::new(format!("the nest has {what}")) }.into()
}
