//! Expressions, as values and as tests.

use nestune_transform::ast::{BinaryOp, Expr, ExprKind, Span, UnaryOp};
use nestune_transform::normalise::decline::DeclineReason;
use nestune_transform::normalise::syntax::{Effects, operands};
use nestune_transform::types::{Scalar, Type};

use super::memory::Place;
use super::state::{Pointer, Value};
use super::statements::not_understood;
use super::{Executor, Run};
use crate::contract::polynomial::Poly;
use crate::contract::test::Test;

impl<'a> Executor<'a> {
    pub(super) fn value(&mut self, expr: &'a Expr) -> Run<Value> {
        self.uses_char |= expr.ty == Type::Scalar(Scalar::Char);
        let value = self.step().and_then(|()| self.require_sequenced(expr)).and_then(|()| self.value_kind(expr));
        Ok(match value.map_err(|refusal| refusal.at(expr.span))? {
            Value::Integer(value) if value.is_lost() => self.unknown(&expr.ty, expr.span),
            // As after a call that never returns.
            Value::Other => self.unknown(&expr.ty, expr.span),
            value => value,
        })
    }

    pub(super) fn integer(&mut self, expr: &'a Expr) -> Run<Poly> {
        match self.value(expr)? {
            Value::Integer(value) => Ok(value),
            _ => Err(not_understood("something other than an integer here").at(expr.span)),
        }
    }

    pub(super) fn pointer(&mut self, expr: &'a Expr) -> Run<Pointer> {
        Ok(if let Value::Pointer(pointer) = self.value(expr)? { pointer } else { Pointer::default() })
    }

    fn value_kind(&mut self, expr: &'a Expr) -> Run<Value> {
        let (ty, span) = (&expr.ty, expr.span);
        Ok(match &expr.kind {
            ExprKind::Member(whole, _) if whole.ty.is_complex() => return Err(not_understood("a complex number")),
            _ if ty.is_complex() => return Err(not_understood("a complex number")),
            ExprKind::IndirectCall { .. } => return Err(not_understood("a call through a pointer")),
            ExprKind::Int(value) | ExprKind::Named { value, .. } => Value::Integer((*value).into()),
            ExprKind::Float(_) | ExprKind::Complex(..) => Value::Other,
            ExprKind::Var(_) | ExprKind::Deref(_) | ExprKind::Member(..) | ExprKind::Literal(_) => {
                let place = self.place(expr)?;
                self.load(&place, expr)?
            }
            ExprKind::AddressOf(place) => Value::Pointer(self.address(place)?),
            ExprKind::Decay(array) => Value::Pointer(self.decay(array)?.0),
            ExprKind::Offset { pointer, index, subtract } => {
                let (pointer, index) = (self.pointer(pointer)?, self.integer(index)?);
                Value::Pointer(self.offset(pointer, &index, *subtract, ty, span)?)
            }
            ExprKind::Convert(operand) if *ty == Type::Scalar(Scalar::Bool) => self.truth(operand)?,
            ExprKind::Convert(operand) => {
                let value = self.value(operand)?;
                self.convert(value, &operand.ty, ty, span)
            }
            ExprKind::Unary(UnaryOp::Not, _) => self.truth(expr)?,
            ExprKind::Binary(op, ..) if op.is_comparison() || matches!(op, BinaryOp::And | BinaryOp::Or) => {
                self.truth(expr)?
            }
            ExprKind::Unary(op, operand) => {
                let (minuend, operand) = (-i128::from(*op == UnaryOp::Complement), self.value(operand)?);
                self.arithmetic(BinaryOp::Sub, Value::Integer(minuend.into()), operand, ty, span)
            }
            ExprKind::Binary(_, left, right) if matches!(left.ty, Type::Pointer(_)) => {
                let (distance, stride) = self.distance(left, right, span)?;
                let stride = Value::Integer(stride);
                self.arithmetic(BinaryOp::Div, Value::Integer(distance), stride, ty, span)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.value(left)?, self.value(right)?);
                self.arithmetic(*op, left, right, ty, span)
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                let test = self.test(condition)?;
                self.branch(test, |this, holds| {
                    this.state.result = this.value(if holds { then } else { otherwise })?;
                    Ok(())
                })?;
                std::mem::take(&mut self.state.result)
            }
            ExprKind::Assign(target, value) => {
                let (place, value) = (self.place(target)?, self.value(value)?);
                self.store(&place, target, value)?
            }
            ExprKind::Update { op, place: target, value, computed, yields_old } => {
                let (place, operand) = (self.place(target)?, self.value(value)?);
                let old = self.load(&place, target)?;
                let new = self.updated(old.clone(), *op, operand, *computed, expr)?;
                let new = self.store(&place, target, new)?;
                if *yields_old { old } else { new }
            }
            ExprKind::Comma(first, second) => self.value(first).and_then(|_| self.value(second))?,
            ExprKind::Call(callee, arguments) => self.call(callee, arguments, expr)?,
            ExprKind::Unsupported { what, .. } => return Err(not_understood(what)),
        })
    }

    fn updated(
        &mut self,
        old: Value,
        op: BinaryOp,
        operand: Value,
        computed: Option<Scalar>,
        expr: &Expr,
    ) -> Run<Value> {
        let (ty, span) = (&expr.ty, expr.span);
        Ok(match (computed.map(Type::Scalar), old, operand) {
            (Some(computed), old, operand) => {
                let old = self.convert(old, ty, &computed, span);
                let new = self.arithmetic(op, old, operand, &computed, span);
                self.convert(new, &computed, ty, span)
            }
            (None, Value::Pointer(old), Value::Integer(index)) => {
                Value::Pointer(self.offset(old, &index, op == BinaryOp::Sub, ty, span)?)
            }
            _ => self.unknown(ty, span),
        })
    }

    fn convert(&mut self, value: Value, from: &Type, to: &Type, span: Span) -> Value {
        match (value, self.interval(from), self.interval(to)) {
            (Value::Integer(value), Some(from), Some(to)) if to.0 <= from.0 && from.1 <= to.1 => Value::Integer(value),
            (Value::Integer(value), _, Some(interval)) if *to != Type::Scalar(Scalar::Bool) => {
                Value::Integer(self.symbols.wrapped(&value, interval))
            }
            (Value::Pointer(pointer), ..) if matches!(to, Type::Pointer(_)) => {
                Value::Pointer(Pointer { lengths: Vec::new(), ..pointer })
            }
            _ => self.unknown(to, span),
        }
    }

    /// C leaves open which operand comes first, so none may change a variable that another uses.
    pub(super) fn require_sequenced(&self, expr: &Expr) -> Run<()> {
        use ExprKind::{Binary, Comma, Conditional, Literal};
        let operands = operands(expr);
        let is_ordered =
            matches!(expr.kind, Comma(..) | Conditional(..) | Literal(_) | Binary(BinaryOp::And | BinaryOp::Or, ..));
        if is_ordered || operands.len() < 2 {
            return Ok(());
        }
        // What is not understood is refused under its own name.
        let effects: Vec<_> = operands.into_iter().map(Effects::of_expr).filter(|effects| !effects.jumps).collect();
        for (at, writer) in effects.iter().enumerate() {
            let mut others = effects.iter().enumerate().filter(|&(other, _)| other != at).map(|(_, other)| other);
            if let Some(&id) = others.find_map(|it| it.reads.union(&it.writes).find(|id| writer.writes.contains(id))) {
                let cause = format!("`{}` is both changed and used here, in no fixed order", self.unit[id].name);
                return Err(DeclineReason::new(cause).help("change it in a statement of its own"));
            }
        }
        Ok(())
    }

    /// As 0 or 1.
    fn truth(&mut self, expr: &'a Expr) -> Run<Value> {
        let test = self.test(expr)?;
        Ok(Value::Integer(self.symbols.choice(vec![(test.negated(), 0.into()), (test, 1.into())])))
    }

    pub(super) fn test(&mut self, expr: &'a Expr) -> Run<Test> {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => Ok(self.test(operand)?.negated()),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (first, mut second, is_and) = (self.test(left)?, Test::TRUE, *op == BinaryOp::And);
                self.branch(first.clone(), |this, holds| {
                    if holds == is_and {
                        second = this.test(right)?;
                    }
                    Ok(())
                })?;
                Ok(if is_and { first.and(second) } else { Test::Any(vec![first, second]) })
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                self.require_sequenced(expr).map_err(|refusal| refusal.at(expr.span))?;
                self.compare(*op, left, right, expr.span)
            }
            _ => Ok(match self.value(expr)? {
                Value::Integer(value) => Test::NonZero(value),
                Value::Pointer(pointer) if !pointer.objects.is_empty() => {
                    self.require_not_null(&pointer, expr.span)?;
                    Test::TRUE
                }
                _ => self.unknown_test(expr.span),
            }),
        }
    }

    fn compare(&mut self, op: BinaryOp, left: &'a Expr, right: &'a Expr, span: Span) -> Run<Test> {
        let is_order = !matches!(op, BinaryOp::Eq | BinaryOp::Ne);
        let difference = match (self.value(left)?, self.value(right)?) {
            (Value::Integer(left), Value::Integer(right)) => left - right,
            (Value::Pointer(a), Value::Pointer(b)) if is_order || a.objects.len() == 1 && a.objects == b.objects => {
                self.apart(&a, &b, span)?
            }
            (Value::Pointer(a), _) if !a.objects.is_empty() && is_null(right) => {
                self.require_not_null(&a, span)?;
                1.into()
            }
            _ => return Ok(self.unknown_test(span)),
        };
        Ok(match op {
            _ if difference.is_lost() => self.unknown_test(span),
            BinaryOp::Lt => Test::at_least(-difference, 1),
            BinaryOp::Le => Test::at_least(-difference, 0),
            BinaryOp::Gt => Test::at_least(difference, 1),
            BinaryOp::Ge => Test::at_least(difference, 0),
            BinaryOp::Eq => Test::equal(&difference, 0),
            _ => Test::NonZero(difference),
        })
    }

    /// Outside its array, a pointer could be.
    fn require_not_null(&mut self, pointer: &Pointer, span: Span) -> Run<()> {
        self.require_elements(pointer, &0.into(), Test::TRUE, span)
    }

    /// How many elements lie between two pointers, and how many make one of what they point to.
    fn distance(&mut self, left: &'a Expr, right: &'a Expr, span: Span) -> Run<(Poly, Poly)> {
        let (first, second) = (self.pointer(left)?, self.pointer(right)?);
        Ok((self.apart(&first, &second, span)?, self.stride(&first, &left.ty)?))
    }

    fn load(&mut self, place: &Place, expr: &Expr) -> Run<Value> {
        match place {
            Place::Variable(id) => match self.state.variables.get(id) {
                None | Some(Value::Unset) => {
                    let cause = format!("`{}` may be read before it is given a value", self.unit[*id].name);
                    Err(DeclineReason::new(cause).help("give it one where it is declared"))
                }
                Some(value) => Ok(self.held_by(*id, value.clone())),
            },
            Place::Memory(pointer) => {
                self.access(pointer, expr, false)?;
                let constant = if let ExprKind::Var(id) = expr.kind { self.unit.constant(id) } else { None };
                Ok(constant.map_or_else(|| self.unknown(&expr.ty, expr.span), |value| Value::Integer(value.into())))
            }
        }
    }

    fn store(&mut self, place: &Place, target: &Expr, value: Value) -> Run<Value> {
        match place {
            Place::Variable(id) => {
                let value = self.held_by(*id, value);
                self.state.variables.insert(*id, value.clone());
                Ok(value)
            }
            Place::Memory(pointer) => {
                self.access(pointer, target, true)?;
                Ok(if matches!(value, Value::Pointer(_)) { Value::Pointer(Pointer::default()) } else { value })
            }
        }
    }
}

fn is_null(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Convert(operand) => is_null(operand),
        kind => matches!(kind, ExprKind::Int(0)),
    }
}
