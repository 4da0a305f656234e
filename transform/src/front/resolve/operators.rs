//! C's typing rules for operators, applied to operands that are already typed.

use super::complex;
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, Span, UnaryOp};
use crate::front::syntax::UnsupportedReason;
use crate::types::{DataModel, Scalar, Type};

pub const INT: Type = Type::Scalar(Scalar::Int);

pub fn of_type(what: &str) -> UnsupportedReason {
    format!("an object whose type is not supported ({what})")
}

/// Why an operand cannot be used as it is.
pub fn unusable(operand: &Expr) -> UnsupportedReason {
    match (&operand.kind, &operand.ty) {
        (ExprKind::Unsupported { what, .. }, _) => what.clone(),
        (ExprKind::Call(Callee::Unknown(name), _), _) => format!("a call to `{name}`"),
        (_, Type::Unsupported(what)) => of_type(what),
        _ => "an operand of an unexpected type".into(),
    }
}

pub fn integer(value: i128, span: Span) -> Expr {
    Expr { kind: ExprKind::Int(value), ty: INT, span }
}

pub fn convert(value: Expr, to: &Type) -> Result<Expr, UnsupportedReason> {
    let is_integer = |scalar: &Scalar| !scalar.is_float();
    match (&value.ty, to) {
        (Type::Unsupported(_), _) => return Err(unusable(&value)),
        (_, Type::Unsupported(what)) => return Err(of_type(what)),
        (from, to) if from == to => return Ok(value),
        (from, Type::Scalar(Scalar::Bool)) if from.is_complex() => return convert(complex::nonzero(value)?, to),
        (from, to) if from.real().is_some() && to.real().is_some() => {}
        (_, Type::Void) | (Type::Pointer(_), Type::Pointer(_)) => {}
        (Type::Pointer(_), Type::Scalar(scalar)) | (Type::Scalar(scalar), Type::Pointer(_)) if is_integer(scalar) => {}
        _ => return Err(unusable(&value)),
    }
    Ok(Expr { span: value.span, ty: to.clone(), kind: ExprKind::Convert(Box::new(value)) })
}

pub fn testable(value: Expr) -> Result<Expr, UnsupportedReason> {
    match value.ty {
        Type::Scalar(_) | Type::Pointer(_) => Ok(value),
        _ if value.ty.is_complex() => complex::nonzero(value),
        _ => Err(unusable(&value)),
    }
}

fn scalar(value: &Expr) -> Result<Scalar, UnsupportedReason> {
    value.ty.scalar().ok_or_else(|| unusable(value))
}

pub fn promoted(model: &DataModel, scalar: Scalar) -> Scalar {
    match scalar {
        _ if scalar >= Scalar::Int => scalar,
        _ if model.range(scalar).1 <= model.range(Scalar::Int).1 => Scalar::Int,
        _ => Scalar::UInt,
    }
}

pub fn promote(model: &DataModel, value: Expr) -> Result<Expr, UnsupportedReason> {
    if value.ty.is_complex() {
        return Ok(value);
    }
    let ty = Type::Scalar(promoted(model, scalar(&value)?));
    convert(value, &ty)
}

/// The usual arithmetic conversions. [`Scalar`] is ordered by rank, each unsigned type after its signed one.
fn common(model: &DataModel, left: &Expr, right: &Expr) -> Result<Scalar, UnsupportedReason> {
    let (left, right) = (promoted(model, scalar(left)?), promoted(model, scalar(right)?));
    let (low, high) = (left.min(right), left.max(right));
    let loses_values = model.is_unsigned(low) && model.bytes(low) == model.bytes(high);
    Ok(match high {
        Scalar::Long if loses_values => Scalar::ULong,
        Scalar::LongLong if loses_values => Scalar::ULongLong,
        _ => high,
    })
}

/// Checks that a pointer's target has a size, as arithmetic on it needs.
fn require_sized_target(pointer: &Expr) -> Result<(), UnsupportedReason> {
    match &pointer.ty {
        Type::Pointer(target) => match &**target {
            Type::Void => Err("arithmetic on a `void` pointer".into()),
            Type::Function(_) => Err("arithmetic on a pointer to a function".into()),
            Type::Unsupported(what) => Err(of_type(what)),
            _ => Ok(()),
        },
        _ => Err(unusable(pointer)),
    }
}

fn integral(value: Expr) -> Result<Expr, UnsupportedReason> {
    if scalar(&value)?.is_float() { Err(unusable(&value)) } else { Ok(value) }
}

pub fn unary(model: &DataModel, op: UnaryOp, operand: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    let operand = if op == UnaryOp::Not { testable(operand)? } else { promote(model, operand)? };
    let ty = if op == UnaryOp::Not { INT } else { operand.ty.clone() };
    Ok(Expr { kind: ExprKind::Unary(op, Box::new(operand)), ty, span })
}

pub fn binary(model: &DataModel, op: BinaryOp, left: Expr, right: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    let offset = |pointer: Expr, index: Expr| {
        require_sized_target(&pointer)?;
        let ty = pointer.ty.clone();
        let kind = ExprKind::Offset {
            pointer: Box::new(pointer),
            index: Box::new(integral(index)?),
            subtract: op == BinaryOp::Sub,
        };
        Ok(Expr { kind, ty, span })
    };
    let pointers = (matches!(left.ty, Type::Pointer(_)), matches!(right.ty, Type::Pointer(_)));
    let (left, right, ty) = match (op, pointers) {
        (BinaryOp::And | BinaryOp::Or, _) => (testable(left)?, testable(right)?, INT),
        _ if left.ty.is_complex() || right.ty.is_complex() => return complex::binary(op, left, right, span),
        (BinaryOp::Add | BinaryOp::Sub, (true, false)) => return offset(left, right),
        (BinaryOp::Add, (false, true)) => return offset(right, left),
        (BinaryOp::Sub, (true, true)) if left.ty == right.ty => {
            require_sized_target(&left)?;
            (left, right, Type::Scalar(pointer_sized(model, [Scalar::Int, Scalar::Long, Scalar::LongLong])))
        }
        (_, (true, _) | (_, true)) if op.is_comparison() => {
            let ty = if pointers.0 { left.ty.clone() } else { right.ty.clone() };
            (convert(left, &ty)?, convert(right, &ty)?, INT)
        }
        (BinaryOp::Shl | BinaryOp::Shr, _) => {
            let left = promote(model, left)?;
            let ty = left.ty.clone();
            (left, promote(model, right)?, ty)
        }
        _ => {
            let ty = Type::Scalar(common(model, &left, &right)?);
            (convert(left, &ty)?, convert(right, &ty)?, if op.is_comparison() { INT } else { ty })
        }
    };
    Ok(Expr { kind: ExprKind::Binary(op, Box::new(left), Box::new(right)), ty, span })
}

/// The first of three types, in order of rank, that is as wide as a pointer.
pub fn pointer_sized(model: &DataModel, types: [Scalar; 3]) -> Scalar {
    types.into_iter().find(|&ty| model.bytes(ty) == model.pointer).unwrap_or(types[2])
}

pub fn conditional(
    model: &DataModel,
    condition: Expr,
    then: Expr,
    otherwise: Expr,
    span: Span,
) -> Result<Expr, UnsupportedReason> {
    let is_null = |value: &Expr| match &value.kind {
        ExprKind::Convert(zero) => {
            value.ty == Type::Pointer(Type::Void.into()) && matches!(zero.kind, ExprKind::Int(0))
        }
        kind => matches!(kind, ExprKind::Int(0)),
    };
    let ty = match (&then.ty, &otherwise.ty) {
        (Type::Scalar(_), Type::Scalar(_)) => Type::Scalar(common(model, &then, &otherwise)?),
        (left, right) if left.is_complex() || right.is_complex() => complex::common(&then, &otherwise)?,
        (Type::Pointer(_), _) if is_null(&otherwise) => then.ty.clone(),
        (_, Type::Pointer(_)) if is_null(&then) => otherwise.ty.clone(),
        (left, right) if left == right => left.clone(),
        (_, Type::Unsupported(_)) => return Err(unusable(&otherwise)),
        _ => return Err(unusable(&then)),
    };
    let [condition, then, otherwise] =
        [testable(condition)?, convert(then, &ty)?, convert(otherwise, &ty)?].map(Box::new);
    Ok(Expr { kind: ExprKind::Conditional(condition, then, otherwise), ty, span })
}

pub fn dereference(pointer: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    match pointer.ty.clone() {
        Type::Pointer(target) if !matches!(*target, Type::Void | Type::Function(_)) => {
            Ok(Expr { ty: (*target).clone(), kind: ExprKind::Deref(Box::new(pointer)), span })
        }
        _ => Err(unusable(&pointer)),
    }
}

pub fn decay(value: Expr) -> Expr {
    match &value.ty {
        Type::Array(element, _) => {
            Expr { ty: Type::Pointer(element.clone()), span: value.span, kind: ExprKind::Decay(Box::new(value)) }
        }
        _ => value,
    }
}

pub fn place(expr: Expr) -> Result<Expr, UnsupportedReason> {
    if matches!(expr.kind, ExprKind::Var(_) | ExprKind::Deref(_) | ExprKind::Member(..)) {
        Ok(expr)
    } else {
        Err(unusable(&expr))
    }
}

pub fn assign(target: Expr, value: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    let ty = target.ty.clone();
    Ok(Expr { kind: ExprKind::Assign(Box::new(place(target)?), Box::new(convert(value, &ty)?)), ty, span })
}

pub fn update(
    model: &DataModel,
    op: BinaryOp,
    target: Expr,
    value: Expr,
    yields_old: bool,
    span: Span,
) -> Result<Expr, UnsupportedReason> {
    let (value, computed) = match (op, &target.ty) {
        _ if target.ty.is_complex() || value.ty.is_complex() => {
            let computed = complex::binary(op, target.clone(), value.clone(), span)?.ty.real();
            (value, computed)
        }
        (BinaryOp::Add | BinaryOp::Sub, Type::Pointer(_)) => {
            require_sized_target(&target)?;
            (integral(value)?, None)
        }
        (BinaryOp::Shl | BinaryOp::Shr, _) => (promote(model, value)?, Some(promoted(model, scalar(&target)?))),
        _ => {
            let computed = common(model, &target, &value)?;
            (convert(value, &Type::Scalar(computed))?, Some(computed))
        }
    };
    let ty = target.ty.clone();
    Ok(Expr {
        kind: ExprKind::Update { op, place: Box::new(place(target)?), value: Box::new(value), computed, yields_old },
        ty,
        span,
    })
}
