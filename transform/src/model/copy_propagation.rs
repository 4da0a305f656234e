//! Has inner loops read an element itself, where the source holds it in a variable for them.
//!
//! ```text
//!    for k { a = A[i][k]; for j { C[i][j] += a * B[k][j] } }
//! => for k { a = A[i][k]; for j { C[i][j] += A[i][k] * B[k][j] } }
//! ```
//!
//! The inner statement can then move, and have the array packed, without a buffer for the variable. Scalar replacement
//! hoists the load again. The copy stays, unread, so that every statement keeps its number.

use super::{Action, ArrayId, Element, Kernel, Op, Statement, Value, Values};

impl Kernel {
    pub(super) fn propagate_copies(&mut self) {
        for at in 0..self.statements.len() {
            let Some((variable, source)) = self.copy_for_inner_loops(at) else { continue };
            let is_read = |value: &Value| matches!(&value.op, Op::Load(element) if *element == variable);
            let mut propagate = Values(|value: Value| if is_read(&value) { source.clone() } else { value });
            for statement in self.statements.iter_mut().filter(|it| reads(it, variable.array)) {
                statement.action = statement.action.rewrite(&mut propagate);
                statement.accesses = statement.action.accesses(&statement.domain, &self.model);
            }
        }
    }

    /// Whether a statement only assigns a temporary that nothing reads.
    pub fn is_dead(&self, statement: usize) -> bool {
        let is_unread = |array| self[array].memory().is_none() && !self.statements.iter().any(|it| reads(it, array));
        matches!(&self.statements[statement].action, Action::Assign(target, Value { op: Op::Load(_), .. })
            if is_unread(target.array))
    }

    /// The variable and its value, if the statement copies a floating-point element that never changes, and only plain
    /// assignments in its inner loops read the copy.
    fn copy_for_inner_loops(&self, at: usize) -> Option<(Element, Value)> {
        let copy = &self.statements[at];
        let Action::Assign(variable, value @ Value { op: Op::Load(source), .. }) = &copy.action else { return None };
        let counters = Vec::from_iter(copy.loops.iter().map(|&var| var.into()));
        let is_private = self[variable.array].memory().is_none() && variable.subscripts == counters;
        let is_constant = self[source.array].memory().is_some()
            && !self[source.array].written
            && !self.may_be_aliased(source.array)
            && source.data().next().is_none();
        let is_inner_reader = |(number, user): (usize, &Statement)| {
            number > at
                && user.loops.len() > copy.loops.len()
                && user.loops.starts_with(&copy.loops)
                && user.domain.and(&self.context).implies_all(&copy.domain)
                && matches!(&user.action, Action::Assign(target, _) if target.array != variable.array)
                && user.action.reads().all(|read| read.array != variable.array || read == variable)
                && !Action::arrays_in_ties([&user.action]).contains(&variable.array)
        };
        let uses = |statement: &Statement| statement.action.elements().any(|it| it.array == variable.array);
        let mut users = self.statements.iter().enumerate().filter(|&(number, it)| number != at && uses(it));
        (is_private && is_constant && value.ty.is_float() && users.all(is_inner_reader))
            .then(|| (variable.clone(), value.clone()))
    }
}

fn reads(statement: &Statement, array: ArrayId) -> bool {
    statement.action.reads().any(|read| read.array == array)
}
