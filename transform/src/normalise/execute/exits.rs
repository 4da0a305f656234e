//! Jumps out of the region, and pointers whose final place only the data decides.
//!
//! ```text
//! if (a[i] == key) return i;  =>  if (a[i] == key) { nt_result = i; nt_exit = 1; break; }
//! ```
//!
//! The variables belong to the call site, which then makes the jump.

use super::pointers::is_null;
use super::variables::CellBinding;
use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{Expr, ExprKind, StmtKind, UnaryOp};
use crate::boundary::{Jump, MovedPointer, SiteVariable};
use crate::model::{ArrayId, Element, Op, Value};
use crate::normalise::draft::{Address, Buffer, BufferKind};
use crate::normalise::syntax::{all_return, walk};
use crate::types::{Scalar, Type};

/// A returned number before its implicit conversion, which the site's own `return` makes, whatever the build.
fn as_written(value: &Expr) -> &Expr {
    match &value.kind {
        ExprKind::Convert(inner) if inner.span == value.span && inner.ty.scalar().is_some() => inner,
        _ => value,
    }
}

fn is_integer_constant(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Unary(UnaryOp::Negate, operand) => is_integer_constant(operand),
        kind => matches!(kind, ExprKind::Int(_) | ExprKind::Named { .. }),
    }
}

impl<'a> RegionExecutor<'a> {
    /// Whether a jump from here can be left to the call site.
    pub(super) fn can_leave_region(&self) -> bool {
        self.callers.is_empty() && (self.frame.search.is_some() || self.is_straight_line && self.frame.loops == 0)
            || self.can_leave_outer_loop()
    }

    fn site_buffer(&mut self, variable: SiteVariable, element: Scalar) -> ArrayId {
        let (name, kind) = (variable.name(self.unit), BufferKind::Outer(self.unit.site_variable));
        let known = self.draft.buffers.iter().position(|buffer| buffer.name == name);
        ArrayId(known.unwrap_or_else(|| {
            self.draft.set_cells.insert(name.clone(), true);
            self.draft.buffers.push(Buffer { name, element, kind });
            self.draft.buffers.len() - 1
        }))
    }

    fn set_at_site(&mut self, variable: SiteVariable, value: Value) {
        let buffer = self.site_buffer(variable, value.ty);
        self.draft.live_out.insert(buffer);
        self.emit(Element::scalar(buffer), value);
    }

    pub(super) fn leave_by(&mut self, jump: Jump) -> ExecResult<()> {
        let code = self.draft.exits.code_of(jump);
        self.set_at_site(SiteVariable::Exit, Value::new(Scalar::Int, Op::Int(code as i128)));
        if self.frame.search.is_some() {
            self.exit_search();
        } else if self.frame.loops > 0 {
            let flag = self.site_buffer(SiteVariable::Exit, Scalar::Int);
            self.leave_outer_loop(flag)?;
        }
        Ok(())
    }

    pub(super) fn leave_by_return(&mut self, value: Option<&'a Expr>) -> ExecResult<()> {
        let jump = match value.map(|value| (value, &value.ty)) {
            None => Jump::Return,
            Some((value, _)) if matches!(as_written(value).kind, ExprKind::Comma(..)) => {
                return refuse("the nest returns the value of a comma operator");
            }
            Some((value, Type::Pointer(_))) if is_null(value) => Jump::ReturnNull,
            Some((value, Type::Pointer(_))) => self.return_pointer(value)?,
            Some((value, Type::Scalar(_))) => self.return_number(as_written(value))?,
            Some(_) => return refuse("the nest returns something other than a number or a pointer"),
        };
        self.leave_by(jump)
    }

    fn return_pointer(&mut self, mut value: &'a Expr) -> ExecResult<Jump> {
        while let ExprKind::Convert(inner) = &value.kind
            && matches!(inner.ty, Type::Pointer(_))
        {
            value = inner;
        }
        let address = self.pointer(value)?;
        let is_same = |base: &String| {
            self.draft.exits.jumps.iter().all(|jump| !matches!(jump, Jump::ReturnPointer(other) if other != base))
        };
        let base =
            self.spell_pointer(&address.base()).filter(|base| is_same(base) && self.type_at(&address) != Type::Void);
        let Some((base, offset)) = base.zip(address.offset()) else {
            return refuse("the nest returns a pointer that is not always to an element of one array");
        };
        self.set_at_site(SiteVariable::Result, Value::new(Scalar::Long, Op::Index(offset.clone())));
        Ok(Jump::ReturnPointer(base))
    }

    fn return_number(&mut self, value: &'a Expr) -> ExecResult<Jump> {
        let (ty, model) = (self.result_type(), self.unit.model);
        let returned = self.site.summary.returns;
        let fits = |constant: i128| match ty.is_float() {
            true => constant.abs() < 1 << f32::MANTISSA_DIGITS,
            false => model.wrapped(constant, ty) == constant || Some(ty) == returned,
        };
        match self.whole(value)? {
            SymbolicValue::Number(number) if number.ty() == ty || number.as_constant().is_some_and(fits) => {
                let number = self.convert(number, ty);
                self.set_at_site(SiteVariable::Result, number.value);
                Ok(Jump::ReturnNumber(ty))
            }
            _ => refuse("the nest returns values of different types"),
        }
    }

    /// The type of the numbers that the region returns. A constant takes the type of the others, or the function's.
    fn result_type(&self) -> Scalar {
        let mut values = Vec::new();
        for statement in self.site.statements {
            walk(statement, &mut |inner| {
                if let StmtKind::Return(Some(value)) = &inner.kind {
                    values.push(as_written(value));
                }
            });
        }
        let widest = values.iter().filter_map(|value| Some((!is_integer_constant(value), value.ty.scalar()?))).max();
        let returned = self.site.summary.returns;
        widest.map_or(Scalar::Int, |(varies, ty)| returned.filter(|_| !varies).unwrap_or(ty))
    }

    /// Has the site move a pointer to where the loops leave it. False unless the pointer stays in one array.
    pub(super) fn record_moved_pointer(&mut self, cell: &Address, binding: CellBinding) -> bool {
        let Some(base) = binding.base().and_then(|base| self.spell_pointer(&base)) else { return false };
        if self.site.chunk.is_some() || !self.site.rules.admit_second() {
            return false;
        }
        let offset = Value::new(Scalar::Long, Op::Load(Element::scalar(self.buffer_for(cell))));
        self.set_at_site(SiteVariable::Offset(self.draft.exits.pointers.len()), offset);
        self.draft.exits.pointers.push(MovedPointer { variable: self.name_of(cell), base });
        true
    }

    pub(super) fn record_exits(&mut self) {
        if self.is_straight_line {
            self.draft.exits.falls_through = !all_return(self.site.statements);
        }
        if !self.draft.exits.jumps.is_empty() && !self.draft.exits.needs_code() {
            let buffer = self.site_buffer(SiteVariable::Exit, Scalar::Int);
            self.draft.live_out.remove(&buffer);
        }
    }
}
