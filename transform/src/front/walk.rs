//! Visits the expressions of a typed tree.

use crate::ast::{Expr, ExprKind, Stmt, StmtKind};

/// Calls `visit` on every expression in the statement, operands included.
pub fn expressions<'a>(statement: &'a Stmt, visit: &mut impl FnMut(&'a Expr)) {
    let (exprs, statements): (Vec<&Expr>, Vec<&Stmt>) = match &statement.kind {
        StmtKind::Block(inner) | StmtKind::Unsupported { inner, .. } => (vec![], inner.iter().collect()),
        StmtKind::Declare(declared) => {
            (declared.iter().flat_map(|one| one.lengths.iter().chain(&one.init)).collect(), vec![])
        }
        StmtKind::Expr(expr) | StmtKind::Return(Some(expr)) => (vec![expr], vec![]),
        StmtKind::If(condition, then, otherwise) => {
            (vec![condition], [&**then].into_iter().chain(otherwise.as_deref()).collect())
        }
        StmtKind::For { init, condition, step, body } => {
            (condition.iter().chain(step).collect(), init.as_deref().into_iter().chain([&**body]).collect())
        }
        StmtKind::DoWhile(body, condition) => (vec![condition], vec![body]),
        StmtKind::Label(_, body) => (vec![], vec![body]),
        StmtKind::Break | StmtKind::Continue | StmtKind::Return(None) | StmtKind::Goto(_) | StmtKind::Pragma(_) => {
            return;
        }
    };
    exprs.into_iter().for_each(|expr| operands(expr, visit));
    statements.into_iter().for_each(|statement| expressions(statement, visit));
}

fn operands<'a>(expr: &'a Expr, visit: &mut impl FnMut(&'a Expr)) {
    use ExprKind::*;
    visit(expr);
    let inner: Vec<&Expr> = match &expr.kind {
        Int(_) | Float(_) | Named { .. } | Var(_) | Unsupported { .. } => return,
        Deref(only) | Member(only, _) | AddressOf(only) | Decay(only) | Convert(only) | Unary(_, only) => vec![only],
        Offset { pointer: left, index: right, .. }
        | Update { place: left, value: right, .. }
        | Binary(_, left, right)
        | Assign(left, right)
        | Comma(left, right) => vec![left, right],
        Conditional(condition, then, otherwise) => vec![condition, then, otherwise],
        Literal(declared) => declared.init.iter().collect(),
        Call(_, arguments) => arguments.iter().collect(),
    };
    inner.into_iter().for_each(|operand| operands(operand, visit));
}
