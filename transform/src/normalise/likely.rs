//! Guesses the value that a compiler's constant propagation finds for a variable. The site tests each guess it uses.

use super::draft::{Draft, DraftNode, RootKind};
use super::syntax::{parts, walk, walk_expressions, walk_operands};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, Function, Stmt, StmtKind, Storage, UnaryOp, VarId};
use crate::front::Unit;
use crate::model::{Op, Param, Source, Value};
use crate::types::{Scalar, Type};

/// The most variables that one guess may pass through.
const MOST_VARIABLES: usize = 16;

pub struct ConstantPropagator<'a> {
    unit: &'a Unit,
    variables_left: usize,
    /// If present, a parameter is taken to be any constant that passes this test and that some call gives it.
    wanted: Option<&'a dyn Fn(f64) -> bool>,
    /// A function that must be inlined for the guess to hold.
    pub must_inline: Option<&'a Function>,
}

/// The value of each assignment to a variable, initialisers included. `None` for an update or for unknown code.
fn assignments<'a>(code: impl IntoIterator<Item = &'a Stmt>, variable: VarId) -> Vec<Option<&'a Expr>> {
    let is_it = |place: &Expr| matches!(place.kind, ExprKind::Var(named) if named == variable);
    let mut all = Vec::new();
    for statement in code {
        walk_expressions(statement, &mut |expr| match &expr.kind {
            ExprKind::Assign(place, value) if is_it(place) => all.push(Some(&**value)),
            ExprKind::Update { place, .. } if is_it(place) => all.push(None),
            ExprKind::Unsupported { mentions, .. } if mentions.contains(&variable) => all.push(None),
            _ => {}
        });
        walk(statement, &mut |inner| match &inner.kind {
            StmtKind::Unsupported { mentions, .. } if mentions.contains(&variable) => all.push(None),
            _ => {}
        });
    }
    all
}

/// The variable that a place is, or is an element or a member of.
fn whole(place: &Expr) -> Option<VarId> {
    match &place.kind {
        ExprKind::Var(variable) => Some(*variable),
        ExprKind::Member(inner, _) | ExprKind::Decay(inner) | ExprKind::Deref(inner) => whole(inner),
        ExprKind::Offset { pointer, .. } => whole(pointer),
        _ => None,
    }
}

/// Whether nothing changes an array or a struct after its declaration, as far as a compiler can see.
pub fn keeps_initial_value(unit: &Unit, variable: VarId) -> bool {
    *unit.unchanging[variable.0].get_or_init(|| {
        let mut is_assigned = false;
        let mut visit = |statement: &Stmt| {
            let exprs = parts(statement).0.into_iter().filter(|_| !matches!(statement.kind, StmtKind::Declare(_)));
            exprs.for_each(|expr| {
                walk_operands(expr, &mut |part| {
                    if let ExprKind::Assign(place, _) | ExprKind::Update { place, .. } = &part.kind {
                        is_assigned |= whole(place) == Some(variable);
                    }
                })
            });
        };
        unit.functions.iter().for_each(|function| walk(&function.body, &mut visit));
        unit[variable].is_const || !is_assigned && unit.is_unaliased(variable)
    })
}

/// Drops the tests of overlap for variables that are only read, and that no pointer can reach. A test would take the
/// address, and the compiler would then no longer know the value that it folds a call of libm with.
pub fn keep_addresses_private(draft: &mut Draft, unit: &Unit) {
    let is_private = |text: &str| {
        draft.roots.iter().any(|root| {
            let is_part = text.strip_prefix(&root.text).is_some_and(|rest| match &root.ty {
                Type::Struct(_) => rest.starts_with('.') && !rest.contains(['[', '-']),
                Type::Array(element, _) => rest.starts_with('[') && element.scalar().is_some(),
                ty => rest.is_empty() && ty.scalar().is_some(),
            });
            is_part && matches!(root.kind, RootKind::Outer(variable) if unit.is_unaliased(variable))
        })
    };
    let is_call = |value: &Value| value.any(&|part| matches!(part.op, Op::Call(..)));
    let is_made_at_site = |param: &Param| matches!(&param.source, Source::Text(text) if text.starts_with("__builtin_"));
    let mut values = draft.nodes.iter().flat_map(DraftNode::flattened).flat_map(DraftNode::values);
    if values.any(is_call) || draft.params.list.iter().any(is_made_at_site) {
        draft.preloaded.retain(|(text, is_written)| *is_written || !is_private(text));
    }
}

/// The arguments of each call of a function by its name.
pub fn calls_of<'a>(unit: &'a Unit, function: &Function) -> Vec<&'a [Expr]> {
    let mut calls = Vec::new();
    for caller in &unit.functions {
        walk_expressions(&caller.body, &mut |expr| match &expr.kind {
            ExprKind::Call(Callee::Defined(id), all) if unit[*id].span == function.span => calls.push(&all[..]),
            ExprKind::Call(Callee::Unknown(name), all) if *name == function.name => calls.push(all),
            _ => {}
        });
    }
    calls
}

fn rounded(value: f64, ty: Scalar) -> f64 {
    match ty {
        Scalar::Float => f64::from(value as f32),
        _ if ty.is_float() => value,
        _ => value.trunc(),
    }
}

fn literal(text: &str) -> Option<f64> {
    text.trim_end_matches(['f', 'F', 'l', 'L']).parse().ok()
}

fn combined(op: BinaryOp, left: f64, right: f64) -> Option<f64> {
    match op {
        BinaryOp::Add => Some(left + right),
        BinaryOp::Sub => Some(left - right),
        BinaryOp::Mul => Some(left * right),
        BinaryOp::Div => Some(left / right),
        _ => None,
    }
}

/// Guesses a value as a constant. `leaf` guesses the parameters and polynomials in it.
pub fn of_value(value: &Value, leaf: &dyn Fn(&Op) -> Option<f64>) -> Option<f64> {
    let exact = match &value.op {
        Op::Int(number) => *number as f64,
        Op::Float(text) => literal(text)?,
        Op::Convert(operand) => of_value(operand, leaf)?,
        Op::Unary(UnaryOp::Negate, operand) => -of_value(operand, leaf)?,
        Op::Binary(op, left, right) => combined(*op, of_value(left, leaf)?, of_value(right, leaf)?)?,
        other => leaf(other)?,
    };
    Some(rounded(exact, value.ty)).filter(|it| it.is_finite() && value.ty != Scalar::LongDouble)
}

impl<'a> ConstantPropagator<'a> {
    pub fn new(unit: &'a Unit) -> Self {
        Self { unit, variables_left: MOST_VARIABLES, wanted: None, must_inline: None }
    }

    pub fn for_some_call(unit: &'a Unit, wanted: &'a dyn Fn(f64) -> bool) -> Self {
        Self { wanted: Some(wanted), ..Self::new(unit) }
    }

    pub fn variable(&mut self, id: VarId) -> Option<f64> {
        self.variables_left = self.variables_left.checked_sub(1)?;
        let (unit, variable) = (self.unit, &self.unit[id]);
        let owner = unit.function_at(variable.declared.start);
        let users = unit.functions.iter().filter(|it| owner.is_none_or(|owner| owner.span == it.span));
        let assigned = assignments(users.map(|function| &function.body), id);
        match (variable.storage, assigned.as_slice()) {
            _ if variable.address_taken && !variable.is_const => None,
            (Storage::Automatic, [Some(value)]) => self.expr(value),
            (Storage::Parameter, []) => self.argument(owner?, id),
            (Storage::FileScope | Storage::StaticLocal, []) => self.expr(unit.private_initialiser(id)?),
            _ => None,
        }
    }

    /// The constant that every call passes for a parameter. Without a `main`, nestune's driver also calls the function.
    fn argument(&mut self, function: &'a Function, parameter: VarId) -> Option<f64> {
        let unit = self.unit;
        let linkage = unit.linkage(function).filter(|it| self.wanted.is_some() || it.is_static && unit.has_main())?;
        let position = function.parameters.iter().position(|&id| id == parameter)?;
        let values: Vec<_> = calls_of(unit, function).into_iter().map(|all| self.expr(all.get(position)?)).collect();
        let common = values.first().copied().flatten().filter(|&first| values.iter().all(|it| *it == Some(first)));
        let Some(wanted) = self.wanted.filter(|_| common.is_none() || !linkage.is_static) else { return common };
        let value = values.into_iter().flatten().find(|&value| wanted(value) && !linkage.forbids_inlining)?;
        self.must_inline = Some(function);
        Some(value)
    }

    pub fn expr(&mut self, expr: &Expr) -> Option<f64> {
        let exact = match &expr.kind {
            ExprKind::Int(value) | ExprKind::Named { value, .. } => *value as f64,
            ExprKind::Float(text) => literal(text)?,
            ExprKind::Var(id) => self.variable(*id)?,
            ExprKind::Convert(operand) => self.expr(operand)?,
            ExprKind::Unary(UnaryOp::Negate, operand) => -self.expr(operand)?,
            ExprKind::Binary(op, left, right) => combined(*op, self.expr(left)?, self.expr(right)?)?,
            _ => return None,
        };
        Some(rounded(exact, expr.ty.scalar()?))
    }
}
