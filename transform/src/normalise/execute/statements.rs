//! Statements. A jump is removed by moving what it would skip into the other branch of its `if`.

use super::loops::LoopParts;
use super::{Abort, ExecResult, RegionExecutor};
use crate::ast::{Declared, Stmt, StmtKind, Storage};
use crate::boundary::Jump;
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::Address;
use crate::normalise::syntax::{is_loop, skips_ahead};
use crate::types::Type;

fn followed_by<'a>(first: impl IntoIterator<Item = &'a Stmt>, rest: &[&'a Stmt]) -> Vec<&'a Stmt> {
    first.into_iter().chain(rest.iter().copied()).collect()
}

impl<'a> RegionExecutor<'a> {
    /// Runs statements to their end, or to a jump.
    pub(super) fn run(&mut self, work: &[&'a Stmt]) -> ExecResult<()> {
        for (at, &statement) in work.iter().enumerate() {
            let may_jump =
                skips_ahead(statement) || self.is_left_by_return(statement) || self.is_left_by_goto(statement);
            let rest = may_jump.then(|| &work[at + 1..]);
            self.statement(statement, rest.unwrap_or_default()).map_err(|abort| abort.at(statement.span))?;
            if rest.is_some() {
                break;
            }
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
            StmtKind::Label(_, inner) => self.run(&followed_by([&**inner], rest)),
            StmtKind::Pragma(_) => Ok(()),
            StmtKind::Declare(all) => all.iter().try_for_each(|declared| self.declaration(declared)),
            StmtKind::Expr(expr) => self.effect(expr),
            StmtKind::If(condition, then, otherwise) => {
                let condition = self.truth(condition)?;
                let (then, otherwise) = (followed_by([&**then], rest), followed_by(otherwise.as_deref(), rest));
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
            StmtKind::Break if self.frame.loops > 0 => {
                self.break_loop();
                Ok(())
            }
            StmtKind::Continue if self.frame.loops > 0 => Ok(()),
            StmtKind::Return(value) if self.frame.function.is_some() && self.frame.loops == 0 => {
                value.as_ref().map_or(Ok(()), |value| self.give_result(value))
            }
            StmtKind::Return(value) if self.frame.function.is_some() && self.frame.search.is_some() => {
                value.as_ref().map_or(Ok(()), |value| self.give_result(value))?;
                self.return_from_loop(true)
            }
            StmtKind::Return(value) if self.can_leave_region() => self.leave_by_return(value.as_ref()),
            StmtKind::Goto(label) if self.can_leave_region() && self.frame.search.is_some() => {
                self.leave_by(Jump::Goto(label.clone()));
                Ok(())
            }
            StmtKind::Break => Err(leaves("break")),
            StmtKind::Continue => Err(leaves("continue")),
            StmtKind::Return(_) => Err(leaves("return")),
            StmtKind::Goto(label) => Err(DeclineReason::new(format!("the nest has a `goto {label}`"))
                .help("use `break`, `continue` or `if` instead")
                .into()),
            StmtKind::Unsupported { what, .. } => Err(unsupported(what)),
        }
    }

    pub(super) fn loop_body(&mut self, body: &'a Stmt) -> ExecResult<()> {
        self.frame.loops += 1;
        let result = self.run(&[body]);
        self.frame.loops -= 1;
        result
    }

    /// Advice to declare an array before the nest. `None` in a helper, or where threads might then share the array.
    pub(super) fn hoisting_help(&self) -> Option<String> {
        let help = "declare it just before the nest, at its largest size, and keep any initialisation inside";
        (self.callers.is_empty() && !self.unit.may_have_pragmas_around(self.site.span)).then(|| help.into())
    }

    pub(super) fn declaration(&mut self, declared: &'a Declared) -> ExecResult<()> {
        let variable = &self.unit[declared.variable];
        if variable.storage == Storage::StaticLocal {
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
        self.mark_undefined(Address::of(root), &ty)?;
        declared.init.iter().try_for_each(|init| self.effect(init))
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
        _ if what.contains("switch") => Some("write it with `if` and `else`, or move it outside the nest"),
        _ => None,
    };
    DeclineReason { help: help.map(str::to_owned), ..DeclineReason::new(format!("the nest has {what}")) }.into()
}
