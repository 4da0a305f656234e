//! Visits the expressions of a typed tree.

use crate::ast::{Expr, ExprKind, Stmt, StmtKind};

/// Calls `visit` on every expression in the statement, operands included.
pub fn expressions<'a>(statement: &'a Stmt, visit: &mut impl FnMut(&'a Expr)) {
    let (exprs, statements) = parts(statement);
    exprs.into_iter().for_each(|expr| walk_operands(expr, visit));
    statements.into_iter().for_each(|statement| expressions(statement, visit));
}

pub fn walk_operands<'a>(expr: &'a Expr, visit: &mut dyn FnMut(&'a Expr)) {
    visit(expr);
    operands(expr).into_iter().for_each(|operand| walk_operands(operand, visit));
}

pub fn operands(expr: &Expr) -> Vec<&Expr> {
    use ExprKind::*;
    match &expr.kind {
        Int(_) | Float(_) | Named { .. } | Var(_) | Unsupported { .. } => Vec::new(),
        Deref(only) | Member(only, _) | AddressOf(only) | Decay(only) | Convert(only) | Unary(_, only) => vec![only],
        Offset { pointer: left, index: right, .. }
        | Update { place: left, value: right, .. }
        | Binary(_, left, right)
        | Assign(left, right)
        | Complex(left, right)
        | Comma(left, right) => vec![left, right],
        Conditional(condition, then, otherwise) => vec![condition, then, otherwise],
        Literal(declared) => declared.init.iter().collect(),
        Call(_, arguments) => arguments.iter().collect(),
        IndirectCall { pointer, arguments, .. } => std::iter::once(&**pointer).chain(arguments).collect(),
    }
}

/// The expressions and statements directly inside a statement.
pub fn parts(statement: &Stmt) -> (Vec<&Expr>, Vec<&Stmt>) {
    match &statement.kind {
        StmtKind::Block(inner) | StmtKind::Unsupported { inner, .. } => (vec![], inner.iter().collect()),
        StmtKind::Declare(all) => (all.iter().flat_map(|one| one.lengths.iter().chain(&one.init)).collect(), vec![]),
        StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => (vec![expr], vec![]),
        StmtKind::If(condition, then, otherwise) => {
            (vec![condition], [&**then].into_iter().chain(otherwise.as_deref()).collect())
        }
        StmtKind::For { init, condition, step, body } => {
            (condition.iter().chain(step).collect(), init.as_deref().into_iter().chain([&**body]).collect())
        }
        StmtKind::DoWhile(body, condition) => (vec![condition], vec![body]),
        StmtKind::Label(_, body) => (vec![], vec![body]),
        StmtKind::Switch { value, cases, body, .. } => {
            (std::iter::once(value).chain(cases.iter().map(|(constant, _)| constant)).collect(), vec![body])
        }
        StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) | StmtKind::Goto(_) | StmtKind::Pragma(_) => {
            (vec![], vec![])
        }
    }
}
