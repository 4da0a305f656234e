//! Expressions with complex operands, and the functions of `<complex.h>` that only select or negate a part.

use super::operators::{convert, integer, unusable};
use super::{Resolver, unsupported};
use crate::ast::{BinaryOp, Expr, ExprKind, Span, UnaryOp};
use crate::front::syntax::UnsupportedReason;
use crate::types::{COMPLEX_PARTS, COMPLEX_TYPES, Field, Scalar, Struct, Type};

/// The suffixes of an imaginary literal.
pub const IMAGINARY: [char; 4] = ['i', 'I', 'j', 'J'];

impl Resolver<'_> {
    pub(super) fn declare_complex_types(&mut self) {
        for (id, part) in COMPLEX_TYPES.into_iter().enumerate() {
            let fields = COMPLEX_PARTS.map(|name| Field { name: name.into(), ty: Type::Scalar(part) }).to_vec();
            let layout = self.natural_layout(&fields);
            self.out.side_tables.layouts.extend(layout.map(|layout| (id, layout)));
            self.out.side_tables.struct_names.insert(id, format!("{} _Complex", part.spelling()));
            self.out.structs.push(Struct { fields, ..Struct::default() });
        }
    }
}

pub fn complex_type(part: Scalar) -> Type {
    Type::complex(part).unwrap_or_else(|| unsupported(&format!("complex `{}`", part.spelling())))
}

/// The type in which two operands are combined, of which one is complex.
pub fn common(left: &Expr, right: &Expr) -> Result<Type, UnsupportedReason> {
    let [left, right] = [left, right].map(|operand| operand.ty.real().ok_or_else(|| unusable(operand)));
    let part = left?.max(right?);
    Type::complex(part).ok_or_else(|| format!("arithmetic in complex `{}`", part.spelling()))
}

pub fn binary(op: BinaryOp, left: Expr, right: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    let ty = match (op, common(&left, &right)?) {
        (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div, ty) => ty,
        (BinaryOp::Eq | BinaryOp::Ne, _) => Type::Scalar(Scalar::Int),
        _ => return Err(format!("`{}` on a complex number", op.spelling())),
    };
    Ok(Expr { kind: ExprKind::Binary(op, Box::new(left), Box::new(right)), ty, span })
}

pub fn nonzero(value: Expr) -> Result<Expr, UnsupportedReason> {
    let span = value.span;
    binary(BinaryOp::Ne, value, integer(0, span), span)
}

/// The real or the imaginary part of a number.
pub fn part(value: Expr, is_imaginary: bool, span: Span) -> Result<Expr, UnsupportedReason> {
    let ty = value.ty.real().filter(|_| value.ty.is_complex()).ok_or_else(|| unusable(&value))?;
    let name = COMPLEX_PARTS[usize::from(is_imaginary)].into();
    Ok(Expr { kind: ExprKind::Member(Box::new(value), name), ty: Type::Scalar(ty), span })
}

pub fn of_parts(real: Expr, imaginary: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    let ty = imaginary.ty.scalar().and_then(Type::complex).ok_or("a complex number of a type that is not supported")?;
    Ok(Expr { kind: ExprKind::Complex(Box::new(convert(real, &imaginary.ty)?), Box::new(imaginary)), ty, span })
}

/// The stem and the argument's type of `creal`, `cimag`, `conj` or one of their `float` versions.
pub fn function(name: &str) -> Option<(&str, Type)> {
    let (stem, part) = name.strip_suffix('f').map_or((name, Scalar::Double), |stem| (stem, Scalar::Float));
    matches!(stem, "creal" | "cimag" | "conj").then(|| (stem, complex_type(part)))
}

/// The call of a [`function`] on an argument of its type.
pub fn call(stem: &str, argument: Expr, span: Span) -> Result<Expr, UnsupportedReason> {
    if stem != "conj" {
        return part(argument, stem == "cimag", span);
    }
    Ok(Expr { ty: argument.ty.clone(), kind: ExprKind::Unary(UnaryOp::Complement, Box::new(argument)), span })
}
