//! Expressions: their values, the places that they name, and assignment.

use super::memory_functions::is_block_function;
use super::statements::unsupported;
use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{BinaryOp, Callee, Expr, ExprKind, UnaryOp};
use crate::model::{Op, Value};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::Address;
use crate::normalise::number::Number;
use crate::types::{Scalar, Type};

impl<'a> RegionExecutor<'a> {
    /// Evaluates an expression whose value is not used.
    pub(super) fn effect(&mut self, expr: &'a Expr) -> ExecResult<()> {
        let result = match &expr.kind {
            ExprKind::Comma(left, right) => self.effect(left).and_then(|()| self.effect(right)),
            ExprKind::Convert(inner) if expr.ty == Type::Void => self.effect(inner),
            ExprKind::Assign(..) | ExprKind::Update { .. } => self.assignment(expr, false).map(drop),
            ExprKind::Call(Callee::Unknown(name), arguments) if is_block_function(name) => {
                self.fill_row(name, arguments)
            }
            ExprKind::Call(Callee::Unknown(name), arguments) if name == "__builtin_prefetch" => {
                arguments.iter().try_for_each(|argument| self.effect(argument))
            }
            ExprKind::Unsupported { .. } if self.unit.text(expr.span).starts_with("assert") => {
                Err(DeclineReason::new("the nest has an `assert` whose expansion is not understood")
                    .help("check the condition outside the nest; or build with -DNDEBUG, which drops every `assert`")
                    .into())
            }
            _ => self.whole(expr).map(drop),
        };
        result.map_err(|abort| abort.at(expr.span))
    }

    /// Evaluates an expression that nothing else is unsequenced with, so that a call in it may have effects.
    pub(super) fn whole(&mut self, expr: &'a Expr) -> ExecResult<SymbolicValue> {
        if let Some(end) = self.end_of_chunk(expr) {
            return end.map(SymbolicValue::Number);
        }
        match &expr.kind {
            ExprKind::Call(callee, arguments) => {
                self.call(callee, arguments, &expr.ty, true).map_err(|abort| abort.at(expr.span))
            }
            ExprKind::IndirectCall { .. } => self.indirect_call(expr, true).map_err(|abort| abort.at(expr.span)),
            _ => self.evaluate(expr),
        }
    }

    pub(super) fn evaluate(&mut self, expr: &'a Expr) -> ExecResult<SymbolicValue> {
        self.spend()?;
        let end = self.end_of_chunk(expr).map(|end| end.map(SymbolicValue::Number));
        end.unwrap_or_else(|| self.value_of(expr)).map_err(|abort| abort.at(expr.span))
    }

    pub(super) fn number(&mut self, expr: &'a Expr) -> ExecResult<Number> {
        match self.evaluate(expr)? {
            SymbolicValue::Number(number) => Ok(number),
            _ => refuse(format!("`{}` is used as a number", self.unit.text(expr.span))),
        }
    }

    pub(super) fn pointer(&mut self, expr: &'a Expr) -> ExecResult<Address> {
        match self.evaluate(expr)? {
            SymbolicValue::Pointer(address) => Ok(address),
            _ => refuse(format!("`{}` is used as a pointer", self.unit.text(expr.span))),
        }
    }

    fn value_of(&mut self, expr: &'a Expr) -> ExecResult<SymbolicValue> {
        let ty = expr.ty.scalar().unwrap_or(Scalar::Int);
        let number = match &expr.kind {
            ExprKind::Complex(real, imaginary) => return self.complex_of_parts(real, imaginary),
            ExprKind::Unary(op, operand) if operand.ty.is_complex() => return self.complex_unary(*op, operand),
            ExprKind::Binary(op, left, right) if left.ty.is_complex() || right.ty.is_complex() => {
                let operands = [(self.evaluate(left)?, &left.ty), (self.evaluate(right)?, &right.ty)];
                return self.complex_binary(*op, operands, expr.span);
            }
            ExprKind::Int(value) => Number::constant(*value, ty, &self.unit.model),
            ExprKind::Float(text) => Number::data(Value::new(ty, Op::Float(text.as_str().into()))),
            ExprKind::Named { text, value } => self.named(text, *value, ty),
            ExprKind::Var(_) | ExprKind::Deref(_) | ExprKind::Member(..) => {
                let place = self.place(expr)?;
                return self.load(&place, &expr.ty);
            }
            ExprKind::AddressOf(place) => return self.place(place).map(SymbolicValue::Pointer),
            ExprKind::Decay(array) => return Ok(SymbolicValue::Pointer(self.place(array)?.first_element())),
            ExprKind::Offset { pointer, index, subtract } => {
                let (pointer, index) = (self.pointer(pointer)?, self.number(index)?);
                return self.moved(&pointer, &index, *subtract).map(SymbolicValue::Pointer);
            }
            ExprKind::Convert(inner) => return self.conversion(inner, &expr.ty),
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let operand = self.truth(operand)?;
                self.negation(operand)
            }
            ExprKind::Unary(op, operand) => {
                let operand = self.number(operand)?;
                self.unary(*op, operand)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => self.logical(*op, left, right)?,
            ExprKind::Binary(op, left, right) if matches!(left.ty, Type::Pointer(_)) => {
                self.relate_pointers(*op, left, right, ty)?
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.number(left)?, self.number(right)?);
                self.binary(*op, left, right)?
            }
            ExprKind::Conditional(condition, then, otherwise) => {
                let condition = self.truth(condition)?;
                return self.choose(&condition, &expr.ty, |this| this.evaluate(then), |this| this.evaluate(otherwise));
            }
            ExprKind::Assign(..) | ExprKind::Update { .. } => return self.assignment(expr, true),
            ExprKind::Comma(left, right) => return self.effect(left).and_then(|()| self.evaluate(right)),
            ExprKind::Call(callee, arguments) => return self.call(callee, arguments, &expr.ty, false),
            ExprKind::IndirectCall { .. } => return self.indirect_call(expr, false),
            ExprKind::Literal(declared) => {
                self.declaration(declared)?;
                return self.root_of(declared.variable).map(|root| SymbolicValue::Struct(Address::of(root)));
            }
            ExprKind::Unsupported { what, .. } => return Err(unsupported(what)),
        };
        Ok(SymbolicValue::Number(number))
    }

    fn conversion(&mut self, inner: &'a Expr, to: &Type) -> ExecResult<SymbolicValue> {
        match (&inner.ty, to) {
            (_, Type::Void) => self.effect(inner).map(|()| SymbolicValue::Void),
            (Type::Pointer(_), Type::Scalar(Scalar::Bool)) => {
                let truth = self.truth(inner)?;
                Ok(SymbolicValue::Number(self.convert(truth, Scalar::Bool)))
            }
            (Type::Pointer(from), Type::Pointer(to)) => {
                let pointer = self.pointer(inner)?;
                self.cast(pointer, from, to).map(SymbolicValue::Pointer)
            }
            (from, to) if from.is_complex() || to.is_complex() => {
                let value = self.evaluate(inner)?;
                self.complex_conversion(value, to)
            }
            (Type::Scalar(_), Type::Pointer(_)) => refuse("the nest makes a pointer from a number, or a null pointer"),
            (_, Type::Scalar(to)) => {
                let number = self.number(inner)?;
                Ok(SymbolicValue::Number(self.convert(number, *to)))
            }
            _ => self.evaluate(inner).and_then(|_| refuse("the nest has a cast to a type that is not supported")),
        }
    }

    pub(super) fn place(&mut self, expr: &'a Expr) -> ExecResult<Address> {
        let address = self.any_place(expr)?;
        match expr.ty {
            Type::Struct(id) if self.unit[id].defined_at >= self.site.span.end && !self.is_inner(&address) => {
                let cause =
                    format!("the struct of `{}` is not yet defined where the nest starts", self.name_of(&address));
                Err(DeclineReason::new(cause).help("define it above this function").into())
            }
            _ => Ok(address),
        }
    }

    fn any_place(&mut self, expr: &'a Expr) -> ExecResult<Address> {
        match &expr.kind {
            ExprKind::Var(variable) => self.root_of(*variable).map(Address::of),
            ExprKind::Deref(pointer) => self.pointer(pointer),
            ExprKind::Member(whole, name) => {
                let address = self.place(whole)?;
                self.member(address, &whole.ty, name)
            }
            _ => match self.evaluate(expr)? {
                SymbolicValue::Struct(address) => Ok(address),
                _ => refuse(format!("`{}` is not an object", self.unit.text(expr.span))),
            },
        }
    }

    fn assignment(&mut self, expr: &'a Expr, is_used: bool) -> ExecResult<SymbolicValue> {
        let (ExprKind::Assign(place, value) | ExprKind::Update { place, value, .. }) = &expr.kind else {
            unreachable!("only assignments and updates are passed here");
        };
        let is_alone = !is_used && matches!((&expr.kind, &place.kind), (ExprKind::Assign(..), ExprKind::Var(_)));
        let mut new = if is_alone { self.whole(value)? } else { self.evaluate(value)? };
        let address = self.place(place)?;
        let mut result = None;
        if let ExprKind::Update { op, .. } = &expr.kind
            && (place.ty.is_complex() || value.ty.is_complex())
        {
            let operands = [(self.load(&address, &place.ty)?, &place.ty), (new, &value.ty)];
            let combined = self.complex_binary(*op, operands, expr.span)?;
            new = self.complex_conversion(combined, &place.ty)?;
        } else if let (ExprKind::Update { op, computed, yields_old, .. }, SymbolicValue::Number(operand)) =
            (&expr.kind, &new)
        {
            let mut old = self.load(&address, &place.ty)?;
            if is_used && *yields_old {
                old = self.snapshot(old);
                result = Some(old.clone());
            }
            new = self.updated(old, *op, operand.clone(), *computed)?;
        }
        if is_used && result.is_none() {
            new = self.snapshot(new);
        }
        self.store(&address, &place.ty, new.clone())?;
        Ok(result.unwrap_or(new))
    }

    fn updated(
        &mut self,
        old: SymbolicValue,
        op: BinaryOp,
        operand: Number,
        computed: Option<Scalar>,
    ) -> ExecResult<SymbolicValue> {
        match (old, computed) {
            (SymbolicValue::Number(old), Some(computed)) => {
                let ty = old.ty();
                let old = self.convert(old, computed);
                let new = self.binary(op, old, operand)?;
                Ok(SymbolicValue::Number(self.convert(new, ty)))
            }
            (SymbolicValue::Pointer(old), _) => {
                self.moved(&old, &operand, op == BinaryOp::Sub).map(SymbolicValue::Pointer)
            }
            _ => refuse("the nest updates something that is neither a number nor a pointer"),
        }
    }
}
