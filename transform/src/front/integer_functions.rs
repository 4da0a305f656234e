//! Finds the functions that have no floating point, whatever the compiler inlines into them.

use std::collections::{HashMap, HashSet};

use super::PreprocessedFile;
use super::walk::{expressions, parts};
use crate::ast::{Callee, Expr, ExprKind, Function, Span, Stmt, StmtKind};
use crate::types::Type;

/// Their names. `unparsed` names the file's other functions, which may hold anything.
pub(super) fn integer_functions<'a>(
    input: &PreprocessedFile,
    functions: &'a [Function],
    unparsed: impl Iterator<Item = &'a str>,
) -> HashSet<&'a str> {
    // Code that was not understood matters only if it may multiply.
    let may_multiply = |span: Span| ["*", "*="].iter().any(|word| input.stream.has(span, word));
    let (mut callers, mut excluded) = (HashMap::<&str, Vec<&str>>::new(), Vec::from_iter(unparsed));
    for Function { name, body, .. } in functions {
        let mut has_floats = unsupported_statements(body).into_iter().any(may_multiply);
        expressions(body, &mut |expr| {
            has_floats |=
                is_floating(expr) || matches!(expr.kind, ExprKind::Unsupported { .. }) && may_multiply(expr.span);
            let callees = match &expr.kind {
                ExprKind::Call(Callee::Defined(callee), _) => vec![&functions[callee.0].name],
                ExprKind::Call(Callee::Unknown(callee), _) => vec![callee],
                ExprKind::IndirectCall { targets, .. } => targets.iter().map(|it| &functions[it.0].name).collect(),
                _ => Vec::new(),
            };
            callees.into_iter().for_each(|callee| callers.entry(callee).or_default().push(name));
        });
        excluded.extend(has_floats.then_some(name.as_str()));
    }
    let mut names: HashSet<_> = functions.iter().map(|function| function.name.as_str()).collect();
    while let Some(name) = excluded.pop() {
        names.remove(name);
        excluded.extend(callers.remove(name).into_iter().flatten());
    }
    names
}

/// Arithmetic on a type that is neither a scalar nor a pointer may be complex, or in the user's own vectors.
fn is_floating(expr: &Expr) -> bool {
    match &expr.ty {
        Type::Scalar(scalar) => scalar.is_float(),
        Type::Pointer(_) => false,
        _ => matches!(expr.kind, ExprKind::Binary(..) | ExprKind::Update { .. }),
    }
}

fn unsupported_statements(statement: &Stmt) -> Vec<Span> {
    let own = matches!(statement.kind, StmtKind::Unsupported { .. }).then_some(statement.span);
    own.into_iter().chain(parts(statement).1.into_iter().flat_map(unsupported_statements)).collect()
}
