//! Definite assignment: whether a local variable surely has a value where a region starts.

use super::function_summary::RegionSite;
use super::syntax::{encloses, has_statement, is_of_switch, operands, parts, skips_ahead};
use crate::ast::{BinaryOp, Expr, ExprKind, Span, Stmt, StmtKind, Storage, VarId};

/// A variable, or the member of it that these names lead to.
#[derive(Clone, Copy)]
pub struct VariablePath<'a> {
    pub variable: VarId,
    pub members: &'a [&'a str],
}

impl VariablePath<'_> {
    pub fn is_set_at(self, site: &RegionSite) -> bool {
        if site.chunk.is_some_and(|chunk| chunk.leaves_unset(self.variable)) {
            return false;
        } else if site.unit[self.variable].storage != Storage::Automatic {
            return true;
        }
        let function = site.unit.function_at(site.span.start);
        function.is_some_and(|function| self.is_set_within(&function.body, site))
    }

    /// Whether the part of `statement` that runs before the region assigns the variable.
    fn is_set_within(self, statement: &Stmt, site: &RegionSite) -> bool {
        let inner = parts(statement).1;
        let ahead = match &statement.kind {
            StmtKind::Block(_) => {
                let reached = &inner[..inner.partition_point(|it| it.span.start <= site.span.start)];
                let entry = last_entry(reached, site.span);
                reached[entry..].iter().any(|it| it.span.end <= site.span.start && self.is_assigned_by(it))
            }
            StmtKind::If(condition, ..) => self.is_assigned_in(condition),
            StmtKind::For { .. } => self.is_assigned_by(statement),
            _ => false,
        };
        let holds_region = |inner: &&&Stmt| encloses(inner.span, site.span) && !encloses(site.span, inner.span);
        ahead || inner.iter().find(holds_region).is_some_and(|inner| self.is_set_within(inner, site))
    }

    /// Whether the variable has been assigned whenever control reaches the end of `statement`.
    fn is_assigned_by(self, statement: &Stmt) -> bool {
        match &statement.kind {
            StmtKind::Block(inner) => {
                let inner: Vec<_> = inner.iter().collect();
                inner[last_entry(&inner, Span::default())..].iter().any(|inner| self.is_assigned_by(inner))
            }
            StmtKind::Declare(all) => all.iter().any(|one| one.variable == self.variable && !one.init.is_empty()),
            StmtKind::Expr(expr) => self.is_assigned_in(expr),
            StmtKind::If(condition, then, otherwise) => {
                let settles = |branch: &Stmt| self.is_assigned_by(branch) || ends_in_jump(branch);
                self.is_assigned_in(condition) || settles(then) && otherwise.as_deref().is_some_and(settles)
            }
            StmtKind::For { init, condition, .. } => {
                init.as_deref().is_some_and(|init| self.is_assigned_by(init))
                    || condition.as_ref().is_some_and(|condition| self.is_assigned_in(condition))
            }
            StmtKind::DoWhile(body, _) => !skips_ahead(body) && self.is_assigned_by(body),
            StmtKind::Label(_, body) => self.is_assigned_by(body),
            _ => false,
        }
    }

    fn is_assigned_in(self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Assign(target, _) if self.depth_of(target).is_some() => true,
            ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _) | ExprKind::Conditional(first, ..) => {
                self.is_assigned_in(first)
            }
            _ => operands(expr).into_iter().any(|operand| self.is_assigned_in(operand)),
        }
    }

    /// How many of the members `target` names, if it is this variable or member, or a struct that holds it.
    fn depth_of(self, target: &Expr) -> Option<usize> {
        match &target.kind {
            ExprKind::Var(variable) => (*variable == self.variable).then_some(0),
            ExprKind::Member(whole, name) => {
                self.depth_of(whole).filter(|&depth| self.members.get(depth) == Some(&name.as_str())).map(|at| at + 1)
            }
            _ => None,
        }
    }
}

/// The place of the last statement that a jump may enter, passing all that stands before it. Labels in the region do not count.
fn last_entry(statements: &[&Stmt], region: Span) -> usize {
    let is_label = |kind: &StmtKind| matches!(kind, StmtKind::Label(label, _) if !is_of_switch(label));
    let is_entered = |it: &&Stmt| {
        matches!(it.kind, StmtKind::Label(..)) || !encloses(region, it.span) && has_statement(it, is_label)
    };
    statements.iter().rposition(is_entered).unwrap_or(0)
}

fn ends_in_jump(statement: &Stmt) -> bool {
    match &statement.kind {
        StmtKind::Block(inner) => inner.last().is_some_and(ends_in_jump),
        kind => matches!(kind, StmtKind::Return(_) | StmtKind::Break | StmtKind::Continue | StmtKind::Goto(_)),
    }
}
