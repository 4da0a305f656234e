//! Bounds, indices, conditions and scalar values as C.

use super::{Expression, Support};
use crate::ast::{BinaryOp, UnaryOp};
use crate::front::{KNOWN, is_correctly_rounded};
use crate::geometry::{Bound, Polyhedron, Var};
use crate::model::{Atom, Condition, Element, Index, Op, Rounding, Value};
use crate::types::Scalar;

/// Writes the place of an array element.
pub trait Places {
    fn place(&self, element: &Element, formulas: &Formulas) -> Expression;
}

/// Writes the model's formulas as C. `name` must give an expression of type `long` for every variable in an index.
#[derive(Clone, Copy)]
pub struct Formulas<'a> {
    support: &'a Support,
    name: &'a dyn Fn(Var) -> String,
    places: Option<&'a dyn Places>,
}

impl<'a> Formulas<'a> {
    /// A writer for values that read no memory.
    pub fn new(support: &'a Support, name: &'a dyn Fn(Var) -> String) -> Self {
        Self { support, name, places: None }
    }

    pub fn reading(self, places: &'a dyn Places) -> Self {
        Self { places: Some(places), ..self }
    }

    pub fn bound(&self, bound: &Bound) -> Expression {
        let fold = |function: String, parts: &[Bound]| {
            let each = parts.iter().map(|part| self.bound(part));
            each.reduce(|left, right| Expression::call(&function, [left, right])).unwrap_or(Expression::number(0))
        };
        match bound {
            Bound::Floor(numerator, divisor) => self.index(&Index::from(numerator).quotient(*divisor, Rounding::Down)),
            Bound::Min(parts) => fold(self.support.min(), parts),
            Bound::Max(parts) => fold(self.support.max(), parts),
        }
    }

    pub fn polyhedron(&self, set: &Polyhedron) -> Expression {
        let each = set.constraints().iter().map(|constraint| self.non_negative(&constraint.into()));
        Expression::joined(BinaryOp::And, each.collect())
    }

    pub fn condition(&self, condition: &Condition) -> Expression {
        let each = |parts: &[Condition]| parts.iter().map(|part| self.condition(part)).collect();
        match condition {
            Condition::NonNegative(value) => self.non_negative(value),
            Condition::All(parts) => Expression::joined(BinaryOp::And, each(parts)),
            Condition::Any(parts) => Expression::joined(BinaryOp::Or, each(parts)),
        }
    }

    fn non_negative(&self, value: &Index) -> Expression {
        let (greater, less) = value.sides();
        self.index(&greater).binary(BinaryOp::Ge, &self.index(&less))
    }

    pub fn index(&self, index: &Index) -> Expression {
        let product = |monomial: &[Atom], coefficient: i64| {
            let factor = (coefficient != 1 || monomial.is_empty()).then(|| Expression::number(coefficient));
            let factors = factor.into_iter().chain(monomial.iter().map(|atom| self.atom(atom)));
            factors
                .reduce(|left, right| left.binary(BinaryOp::Mul, &right))
                .expect("a term has a coefficient or an atom")
        };
        let sum = index.written_terms().into_iter().fold(None, |sum: Option<Expression>, (monomial, c)| match sum {
            None => Some(product(monomial, c)),
            Some(sum) => {
                Some(sum.binary(if c < 0 { BinaryOp::Sub } else { BinaryOp::Add }, &product(monomial, c.abs())))
            }
        });
        sum.unwrap_or(Expression::number(0))
    }

    fn atom(&self, atom: &Atom) -> Expression {
        match atom {
            Atom::Var(var) => Expression::primary((self.name)(*var)),
            Atom::Select(select) => {
                let choice = self.condition(&select.0).choose(&self.index(&select.1), &self.index(&select.2));
                let is_int = select.1.as_constant().is_some() && select.2.as_constant().is_some();
                if is_int { choice.cast("long") } else { choice }
            }
            Atom::Quotient(numerator, divisor, rounding) => {
                let (numerator, number) = (self.index(numerator), Expression::number(*divisor));
                match rounding {
                    Rounding::TowardZero => numerator.binary(BinaryOp::Div, &number),
                    Rounding::Down => Expression::call(&self.support.floor(), [numerator, number]),
                }
            }
            Atom::Data(value) => self.value(value).cast("long"),
        }
    }

    /// A value as a truth value: 1 or 0.
    pub fn truth(&self, value: &Value) -> Expression {
        match &value.op {
            Op::Test(_) | Op::Unary(UnaryOp::Not, _) | Op::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
                self.value(value)
            }
            Op::Binary(op, ..) if op.is_comparison() => self.value(value),
            _ => self.value(value).binary(BinaryOp::Ne, &Expression::number(0)),
        }
    }

    pub fn value(&self, value: &Value) -> Expression {
        let ty = value.ty.spelling();
        match &value.op {
            Op::Int(number) => integer(*number, value.ty),
            Op::Float(text) => floating(text),
            Op::Input(param) => {
                let name = Expression::primary((self.name)(Var::Param(*param)));
                if value.ty.is_float() { name } else { name.cast(ty) }
            }
            Op::Index(index) => self.index(index).cast(ty),
            Op::Test(condition) if value.ty == Scalar::Int => self.condition(condition),
            Op::Test(condition) => self.condition(condition).cast(ty),
            Op::Load(element) => self.element(element),
            Op::Convert(operand) if value.ty == Scalar::Bool => self.truth(operand).cast(ty),
            Op::Convert(operand) => self.value(operand).cast(ty),
            Op::Unary(UnaryOp::Negate, operand) => self.value(operand).prefixed("-"),
            Op::Unary(UnaryOp::Complement, operand) => self.value(operand).prefixed("~"),
            Op::Unary(UnaryOp::Bitcast, operand) => {
                Expression::call(&self.support.bitcast(operand.ty, value.ty), [self.value(operand)])
            }
            Op::Unary(UnaryOp::Not, operand) => self.value(operand).binary(BinaryOp::Eq, &Expression::number(0)),
            Op::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                self.truth(left).binary(*op, &self.truth(right))
            }
            Op::Binary(op, left, right) => self.value(left).binary(*op, &self.value(right)),
            Op::Select(condition, then, otherwise) => {
                self.truth(condition).choose(&self.value(then), &self.value(otherwise))
            }
            Op::Call(KNOWN, arguments) => Expression::call(&self.support.known(), [self.value(&arguments[0])]),
            Op::Call(name, arguments) => {
                // A compiler would round a function of constants better than the library does.
                let shown = |argument: &Value| match is_correctly_rounded(name) || argument.is_constant() {
                    true => self.value(argument),
                    false => Expression::call(&self.support.hidden(argument.ty), [self.value(argument)]),
                };
                Expression::call(&format!("__builtin_{name}"), arguments.iter().map(shown))
            }
        }
    }

    fn element(&self, element: &Element) -> Expression {
        self.places.expect("a formula that reads memory is told where that is").place(element, self)
    }
}

/// A floating constant, from its text in the model.
pub(super) fn floating(text: &str) -> Expression {
    if text.starts_with('-') || text.contains(' ') { Expression::loose(text) } else { Expression::primary(text) }
}

/// A whole number in any type.
pub(super) fn integer(number: i128, ty: Scalar) -> Expression {
    let suffix = match ty {
        Scalar::Int | Scalar::Bool => "",
        Scalar::Float if number.unsigned_abs() < 1 << 24 => ".0f",
        Scalar::UInt => "u",
        Scalar::Long => "L",
        Scalar::ULong => "uL",
        Scalar::LongLong => "LL",
        Scalar::ULongLong => "uLL",
        _ => return integer(number, Scalar::Int).cast(ty.spelling()),
    };
    let literal = |magnitude: i128| Expression::primary(format!("{magnitude}{suffix}"));
    match number {
        0.. => literal(number),
        // The least value of a type has no literal.
        _ if number == i32::MIN.into() || number == i64::MIN.into() => {
            literal(-number - 1).prefixed("-").binary(BinaryOp::Sub, &Expression::number(1))
        }
        _ => literal(-number).prefixed("-"),
    }
}
