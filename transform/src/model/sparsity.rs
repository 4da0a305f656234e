//! Finds a condition on data that lets the source skip whole loops, in a form that can be sampled before they run.

use super::{Action, Element, Kernel, Op, Rewrite, Statement, Value};
use crate::ast::BinaryOp;

/// The condition around the deepest loops that the source may skip.
pub struct SkipCondition<'a> {
    /// The condition, in terms of the arrays in memory. The loops run where it is true.
    pub condition: Value,
    /// A statement in every iteration of which the source evaluates the condition.
    pub statement: &'a Statement,
}

impl Kernel {
    /// The condition under which the source runs its deepest loops, if there is one that can be evaluated before them.
    pub fn skip_condition(&self) -> Option<SkipCondition<'_>> {
        let guarded = self.statements.iter().filter_map(|statement| match &statement.action {
            Action::If(condition, _, otherwise) if otherwise.is_empty() => {
                let mut tested = None;
                condition.walk(&mut |part| tested = tested.or_else(|| self.definition(part)));
                let tested = tested.filter(|tested: &&Statement| tested.loops.len() < statement.loops.len())?;
                Some((statement.loops.len(), condition, tested))
            }
            _ => None,
        });
        let (_, condition, statement) = guarded.max_by_key(|&(depth, ..)| depth)?;
        let condition = condition.rewrite(&mut Inline { kernel: self, budget: 64 });
        let is_stale = condition.any(&|part| matches!(&part.op, Op::Load(element) if self[element.array].written));
        let is_unsafe = |part: &Value| match &part.op {
            Op::Load(Element { array, .. }) if self[*array].memory().is_none() || self[*array].has_table() => true,
            // What the loops have yet to write may be anything, so it is only compared, and quietly.
            Op::Load(element) => is_stale && element.data().next().is_some(),
            Op::Binary(BinaryOp::Eq | BinaryOp::Ne, ..) | Op::Unary(..) => false,
            Op::Binary(op, left, _) => is_stale && (left.ty.is_float() || !op.is_comparison()),
            Op::Convert(operand) => is_stale && operand.ty.is_float() && part.ty != crate::types::Scalar::Double,
            Op::Select(..) | Op::Call(..) => is_stale || part.may_set_errno(),
            _ => false,
        };
        let is_placed = !condition.any_var(&|var| !var.is_param() && !statement.loops.contains(&var));
        (is_placed && !condition.any(&is_unsafe)).then_some(SkipCondition { condition, statement })
    }

    /// The statement that gives a loaded temporary its value, if only one does, and always.
    fn definition(&self, load: &Value) -> Option<&Statement> {
        let Op::Load(element) = &load.op else { return None };
        let mut writers = self.statements.iter().filter(|it| it.action.writes().any(|to| to.array == element.array));
        let only = writers.next().filter(|_| self[element.array].memory().is_none() && writers.next().is_none())?;
        matches!(&only.action, Action::Assign(target, _) if target == element).then_some(only)
    }
}

/// Replaces loads of temporaries by their definitions, at most `budget` times.
struct Inline<'a> {
    kernel: &'a Kernel,
    budget: usize,
}

impl Rewrite for Inline<'_> {
    fn value(&mut self, value: Value) -> Value {
        match self.kernel.definition(&value).map(|statement| &statement.action) {
            Some(Action::Assign(_, definition)) if self.budget > 0 => {
                self.budget -= 1;
                definition.rewrite(self)
            }
            _ => value,
        }
    }
}
