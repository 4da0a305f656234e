//! Parses the head of a loop that is in OpenMP's canonical form.

use crate::ast::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, VarId};
use crate::front::{Unit, words};
use crate::model::SharedLoop;
use crate::normalise::decline::DeclineReason;
use crate::normalise::function_summary::type_check;
use crate::normalise::number::wrapped;
use crate::types::Scalar;

/// A loop of the form `for (counter = start; counter relation bound; counter += step) body`.
pub struct CanonicalLoop<'a> {
    pub counter: VarId,
    pub ty: Scalar,
    pub declares_counter: bool,
    pub start: &'a Expr,
    /// The loop's comparison: `<`, `<=`, `>` or `>=`.
    pub relation: BinaryOp,
    pub bound: &'a Expr,
    pub compared: Scalar,
    pub step: &'a Expr,
    pub subtracts_step: bool,
    pub body: &'a Stmt,
}

/// The statement without the braces that hold nothing else.
pub fn unbraced(statement: &Stmt) -> &Stmt {
    match &statement.kind {
        StmtKind::Block(inner) if inner.len() == 1 => unbraced(&inner[0]),
        _ => statement,
    }
}

/// An expression without its implicit conversions.
fn as_written(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Convert(inner) if inner.span == expr.span => as_written(inner),
        _ => expr,
    }
}

fn variable(expr: &Expr) -> Option<VarId> {
    if let ExprKind::Var(variable) = as_written(expr).kind { Some(variable) } else { None }
}

fn integer_type(expr: &Expr) -> Option<Scalar> {
    expr.ty.scalar().filter(|ty| !ty.is_float() && *ty != Scalar::Bool)
}

/// What the increment adds to the counter, and whether it subtracts that instead.
fn step_of(increment: &Expr, counter: VarId) -> Option<(&Expr, bool)> {
    use BinaryOp::{Add, Sub};
    let is_counter = |expr| variable(expr) == Some(counter);
    match &increment.kind {
        ExprKind::Update { op: op @ (Add | Sub), place, value, .. } if is_counter(place) => Some((value, *op == Sub)),
        ExprKind::Assign(place, value) if is_counter(place) => match &as_written(value).kind {
            ExprKind::Binary(op @ (Add | Sub), left, right) if is_counter(left) => Some((right, *op == Sub)),
            ExprKind::Binary(Add, left, right) if is_counter(right) => Some((left, false)),
            _ => None,
        },
        _ => None,
    }
}

fn literal(expr: &Expr, unit: &Unit) -> Option<i128> {
    match &expr.kind {
        ExprKind::Int(value) => Some(*value),
        ExprKind::Convert(inner) => Some(wrapped(literal(inner, unit)?, integer_type(expr)?, &unit.model)),
        _ => None,
    }
}

impl<'a> CanonicalLoop<'a> {
    /// Parses a loop. `None` unless it has the canonical form and an integer counter.
    pub fn of(statement: &'a Stmt, unit: &Unit) -> Option<Self> {
        use BinaryOp::{Ge, Gt, Le, Lt, Ne};
        let StmtKind::For { init: Some(init), condition: Some(test), step: Some(increment), body } = &statement.kind
        else {
            return None;
        };
        let (assignment, declares_counter) = match &init.kind {
            StmtKind::Declare(all) if all.len() == 1 => (all[0].init.first()?, true),
            StmtKind::Expr(assignment) => (assignment, false),
            _ => return None,
        };
        let (ExprKind::Assign(place, start), ExprKind::Binary(op, left, right)) = (&assignment.kind, &test.kind) else {
            return None;
        };
        let (counter, ty) = (variable(place)?, integer_type(place)?);
        let (step, subtracts_step) = step_of(increment, counter).filter(|(step, _)| integer_type(step).is_some())?;
        let is_mirrored = variable(left) != Some(counter);
        let (tested, bound) = if is_mirrored { (right, left) } else { (left, right) };
        let relation = match (op, is_mirrored) {
            (Lt, false) | (Gt, true) => Lt,
            (Le, false) | (Ge, true) => Le,
            (Gt, false) | (Lt, true) => Gt,
            (Ge, false) | (Le, true) => Ge,
            (Ne, _) if literal(step, unit) == Some(1) && subtracts_step => Gt,
            (Ne, _) if literal(step, unit) == Some(1) => Lt,
            _ => return None,
        };
        let compared = integer_type(bound).filter(|_| variable(tested) == Some(counter))?;
        Some(Self { counter, ty, declares_counter, start, relation, bound, compared, step, subtracts_step, body })
    }

    /// The least value of the counter, if it rises from a literal.
    pub fn least(&self, unit: &Unit) -> Option<i64> {
        let start = literal(self.start, unit).filter(|_| matches!(self.relation, BinaryOp::Lt | BinaryOp::Le))?;
        i32::try_from(start).ok().map(i64::from)
    }

    /// The loop's head as C text.
    pub fn spelled(&self, unit: &Unit) -> Result<SharedLoop, DeclineReason> {
        let counter = unit[self.counter].name.clone();
        if unit.is_macro(&counter) {
            return Err(DeclineReason::new(format!("`{counter}` is both the loop's counter and a macro")));
        }
        let (start, bound, step) = (text(self.start, unit)?, text(self.bound, unit)?, text(self.step, unit)?);
        let mut type_checks = Vec::from_iter((!self.declares_counter).then(|| type_check(unit, &counter, self.ty)));
        for (expr, text) in [(self.bound, &bound), (self.step, &step)] {
            let ty = expr.ty.scalar().filter(|_| literal(expr, unit).is_none());
            type_checks.extend(ty.map(|ty| type_check(unit, &format!("({})0 + {text}", self.ty.spelling()), ty)));
        }
        let Self { ty, declares_counter, relation, compared, subtracts_step, .. } = *self;
        Ok(SharedLoop {
            counter,
            ty,
            declares_counter,
            start,
            relation,
            bound,
            compared,
            step,
            subtracts_step,
            type_checks,
        })
    }
}

/// An expression's text, as an operand that may stand just before the loop.
fn text(expr: &Expr, unit: &Unit) -> Result<String, DeclineReason> {
    // The step of `i++` has no text of its own.
    if matches!(as_written(expr).kind, ExprKind::Int(1)) {
        return Ok("1".into());
    }
    // Part of a macro call is spelled as it expands, and must not expand again.
    let expanded = || Some(unit.text(expr.span)).filter(|text| !words(text).any(|word| unit.is_macro(word)));
    let text = unit.excerpt(expr.span).ok().or_else(expanded).ok_or_else(|| {
        DeclineReason::new(format!("`{}` cannot be evaluated just before the loop", unit.text(expr.span))).at(expr.span)
    })?;
    let is_plain = !unit.is_macro(&text) && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    Ok(if is_plain { text } else { format!("({text})") })
}
