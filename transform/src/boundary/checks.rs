//! Makes the source's checks for failure ahead of the loops, in the source's order.

use super::density::{Arguments, name_in_call};
use super::params::{Tests, failing};
use crate::ast::BinaryOp;
use crate::geometry::Range;
use crate::model::Action;
use crate::print::Formulas;

impl Tests<'_> {
    /// Adds the checks, which are safe only once it is known that the loops do not write what they read.
    pub(super) fn make_checks(&mut self) {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let Some(first) = kernel.guard.checks.first() else { return };
        let (name, arguments) = (|var| name_in_call(var, kernel, nt), Arguments { kernel, nt });
        let formulas = Formulas::new(self.support, &name).reading(&arguments);
        let ranges = kernel.iteration_box(first).expect("a check with no bounds has been declined");
        let head = |(&counter, Range { first, last }): (_, &Range)| {
            format!("for (long {0} = {1}; {0} <= {2}; {0}++)", name(counter), self.bound(first), self.bound(last))
        };
        let mut lines: Vec<_> = first.loops.iter().zip(&ranges).map(head).collect();
        lines.push("{".into());
        for check in &kernel.guard.checks {
            let Action::If(fails, ..) = &check.action else { continue };
            lines.push(failing(formulas.polyhedron(&check.domain).binary(BinaryOp::And, &formulas.truth(fails))));
        }
        lines.push("}".into());
        self.section("No check of the source's fails.", lines);
    }
}
