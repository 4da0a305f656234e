//! Statements, branches and declarations.

use nestune_transform::ast::{Declared, Expr, Stmt, StmtKind, Storage};
use nestune_transform::front::words;
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::normalise::syntax::is_loop;
use nestune_transform::types::{Scalar, Type};

use super::loops::Loop;
use super::state::Value;
use super::{Executor, Run};
use crate::contract::signature::innermost;
use crate::contract::test::Test;

pub(super) fn not_understood(what: &str) -> DeclineReason {
    let refusal = DeclineReason::new(format!("it has {what}, which is not analysed"));
    match what {
        "a `switch`" => refusal.help("use `if` and `else`"),
        "a statement expression" => refusal.help("if that is an `assert`, bind and build with `-DNDEBUG`"),
        _ => refusal.help("move that to a function that Rust does not call"),
    }
}

impl<'a> Executor<'a> {
    pub(super) fn statement(&mut self, statement: &'a Stmt) -> Run<()> {
        if self.state.is_dead {
            return Ok(());
        }
        self.step().and_then(|()| self.statement_kind(statement)).map_err(|refusal| refusal.at(statement.span))
    }

    fn statement_kind(&mut self, statement: &'a Stmt) -> Run<()> {
        match &statement.kind {
            StmtKind::Block(inner) => {
                self.scoped(|this| inner.iter().try_for_each(|statement| this.statement(statement)))?;
            }
            StmtKind::Declare(all) => all.iter().try_for_each(|declared| self.declare(declared))?,
            StmtKind::Expr(expr) => drop(self.value(expr)?),
            StmtKind::If(condition, then, otherwise) => {
                let test = self.test(condition)?;
                self.branch(test, |this, holds| match (holds, otherwise) {
                    (true, _) => this.statement(then),
                    (false, Some(otherwise)) => this.statement(otherwise),
                    (false, None) => Ok(()),
                })?;
            }
            StmtKind::For { init, condition, step, body } => self.scoped(|this| {
                init.iter().try_for_each(|init| this.statement(init))?;
                this.repeat(&Loop { condition: condition.as_ref(), step: step.as_ref(), body, tests_last: false })
            })?,
            StmtKind::DoWhile(body, _) if !is_loop(statement) => self.body(body)?,
            StmtKind::DoWhile(body, condition) => {
                self.repeat(&Loop { condition: Some(condition), step: None, body, tests_last: true })?;
            }
            StmtKind::Break => {
                let state = self.leave();
                self.exits.breaks.push(state);
            }
            StmtKind::Continue => {
                let state = self.leave();
                self.exits.continues.push(state);
            }
            StmtKind::Return(value) => {
                self.state.result = value.as_ref().map_or(Ok(Value::Unset), |value| self.value(value))?;
                let state = self.leave();
                self.exits.returns.push(state);
            }
            StmtKind::Label(_, inner) => self.statement(inner)?,
            StmtKind::Pragma(text) => self.pragma(text)?,
            StmtKind::Switch { .. } => return Err(not_understood("a `switch`")),
            StmtKind::Goto(_) => return Err(not_understood("a `goto`").help("use `break`, `continue` or `return`")),
            StmtKind::Unsupported { mentions, .. } if mentions.is_empty() && self.declares_only_type(statement) => {}
            StmtKind::Unsupported { what, .. } => return Err(not_understood(what)),
        }
        Ok(())
    }

    fn declares_only_type(&self, statement: &Stmt) -> bool {
        let text = self.unit.text(statement.span);
        let is_lone_enum = text.starts_with("enum") && text.ends_with("};") && text.matches('}').count() == 1;
        is_lone_enum || text.starts_with("typedef ") && !text.contains(['[', '('])
    }

    fn pragma(&self, text: &str) -> Run<()> {
        let has = |word| words(text).any(|it| it == word);
        if has("aligned") {
            return Err(DeclineReason::new("this pragma promises an alignment that a slice need not have")
                .help("remove `aligned`"));
        }
        if has("omp") && (has("parallel") || !has("simd")) && self.unit.is_macro("_OPENMP") {
            return Err(DeclineReason::new("it starts threads, whose races are not analysed")
                .help("bind and build without `-fopenmp`"));
        }
        Ok(())
    }

    /// Runs the arm for each outcome of a test.
    pub(super) fn branch(&mut self, test: Test, mut arm: impl FnMut(&mut Self, bool) -> Run<()>) -> Run<()> {
        for value in test.values() {
            self.tested.extend(Some(value.symbols()).filter(|symbols| symbols.len() == 1).into_iter().flatten());
        }
        let (entry, depth) = (self.state.clone(), self.state.path.len());
        let mut ends = Vec::new();
        for (holds, test) in [(true, test.clone()), (false, test.negated())] {
            self.state = entry.clone();
            self.assume(test);
            if !self.state.is_dead {
                arm(self, holds)?;
            }
            ends.extend((!self.state.is_dead).then(|| self.state.clone()));
        }
        if let [only] = &ends[..] {
            self.state = only.clone();
            return Ok(());
        }
        let paths: Vec<_> = ends.iter().map(|end| end.path[depth..].to_vec()).collect();
        self.join(ends, depth, self.symbols.mark());
        // Part of an arm jumped away.
        if paths.iter().any(|path| path.len() > 1) {
            self.assume(Test::Any(paths.into_iter().map(Test::All).collect()));
        }
        Ok(())
    }

    /// Ends the lives of the variables that `work` declares.
    pub(super) fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Run<T>) -> Run<T> {
        let (first, known) = (self.objects.len(), self.state.variables.keys().copied().collect::<Vec<_>>());
        let result = work(self)?;
        self.end_lives(first);
        self.state.variables.retain(|id, _| known.contains(id));
        Ok(result)
    }

    fn has_bool(&self, ty: &Type) -> bool {
        match innermost(ty) {
            Type::Struct(id) => self.unit[*id].fields.iter().any(|field| self.has_bool(&field.ty)),
            ty => *ty == Type::Scalar(Scalar::Bool),
        }
    }

    pub(super) fn declare(&mut self, Declared { variable, init, lengths }: &'a Declared) -> Run<()> {
        let lengths = self.dimensions(lengths)?;
        self.lengths.insert(*variable, lengths);
        if self.unit[*variable].storage != Storage::StaticLocal {
            self.create(*variable, Value::Unset)?;
            // What is in memory is not followed. Any bits make a number, but not a `_Bool`.
            if init.is_empty() && self.homes.contains_key(variable) && self.has_bool(&self.unit[*variable].ty) {
                let cause =
                    format!("a `_Bool` in `{}` may be read before it is given a value", self.unit[*variable].name);
                return Err(DeclineReason::new(cause).help("declare it with `= {0}`, or use `unsigned char`"));
            }
        }
        init.iter().try_for_each(|assignment: &Expr| self.value(assignment).map(drop))
    }
}
