//! Chooses the statements of a function with no loop that may be a region, such as a 4 x 4 product written out.

use std::collections::HashMap;

use super::syntax::{Effects, has_return, walk_expressions};
use crate::ast::{BinaryOp, Expr, ExprKind, Function, Span, Stmt, StmtKind, Storage, VarId};
use crate::front::{Unit, words};
use crate::types::Type;

/// The fewest like statements that make a function a region unasked.
const FEWEST_STATEMENTS: usize = 12;
/// The fewest statements of one shape that count as like each other: those of a short vector.
const FEWEST_OF_A_SHAPE: usize = 4;

/// The statements to model, and those that follow them: a `return` of a struct, which the call site could not make.
pub fn split<'a>(function: &'a Function, unit: &Unit) -> Option<(&'a [Stmt], &'a [Stmt])> {
    let StmtKind::Block(body) = &function.body.kind else { return None };
    let (body, tail) = body.split_at(body.len().checked_sub(matches!(function.returns, Type::Struct(_)).into())?);
    let region = Span { start: body.first()?.span.start, end: body.last()?.span.end };
    let is_used_after = |variable: VarId| {
        let is_in = |statement: &Stmt| {
            let Effects { reads, writes, .. } = Effects::of(statement);
            (&reads | &writes).contains(&variable)
                || words(&unit.text(statement.span)).any(|it| it == unit[variable].name)
        };
        tail.iter().any(is_in) || unit.is_mentioned_in_skipped_code(variable, region)
    };
    // The braces around the region would hide a declaration from what follows.
    let must_stay_outside = |statement: &Stmt| match &statement.kind {
        StmtKind::Declare(all) => {
            all.iter().any(|it| unit[it.variable].storage == Storage::StaticLocal || is_used_after(it.variable))
        }
        _ => false,
    };
    let body = &body[body.iter().rposition(must_stay_outside).map_or(0, |last| last + 1)..];
    // What follows an early `return` would be one statement, so a test in the first half stays outside.
    let body = &body[body[..body.len() / 2].iter().rposition(has_return).map_or(0, |last| last + 1)..];
    // Leading assertions and declarations of types run before the region.
    let is_opaque = |statement: &&Stmt| match &statement.kind {
        StmtKind::Unsupported { inner, .. } => inner.is_empty(),
        StmtKind::Expr(Expr { kind: ExprKind::Unsupported { .. }, .. }) => true,
        _ => words(&unit.text(statement.span)).next() == Some("assert"),
    };
    let body = &body[body.iter().take_while(is_opaque).count()..];
    (!body.is_empty()).then_some((body, tail))
}

pub fn has_like_statements(statements: &[Stmt]) -> bool {
    let mut counts: HashMap<String, usize> = HashMap::new();
    let mut count = |expr: &Expr| {
        if let ExprKind::Assign(..) | ExprKind::Update { .. } = expr.kind {
            *counts.entry(shape(expr)).or_default() += 1;
        }
    };
    statements.iter().for_each(|statement| walk_expressions(statement, &mut count));
    counts.remove("");
    counts.values().filter(|&&count| count >= FEWEST_OF_A_SHAPE).sum::<usize>() >= FEWEST_STATEMENTS
}

/// The tree of an expression's arithmetic, which is empty for a plain copy. A sum is like a difference.
fn shape(expr: &Expr) -> String {
    match &expr.kind {
        ExprKind::Binary(op, left, right) | ExprKind::Update { op, place: left, value: right, .. } => {
            let op = if *op == BinaryOp::Sub { BinaryOp::Add } else { *op };
            format!("({}{}{})", shape(left), op.spelling(), shape(right))
        }
        ExprKind::Assign(_, value) | ExprKind::Convert(value) | ExprKind::Unary(_, value) => shape(value),
        ExprKind::Conditional(condition, then, otherwise) => shape(condition) + &shape(then) + &shape(otherwise),
        _ => String::new(),
    }
}
