//! `memset` and `memcpy` of one row, as loops over its elements.

use super::{Abort, ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::{Expr, ExprKind};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Counter, Index};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, DraftNode};
use crate::types::{Scalar, Type};

enum RowFill {
    Value(SymbolicValue),
    CopyOf(Address),
}

pub(super) fn is_block_function(name: &str) -> bool {
    matches!(name.trim_start_matches("__builtin_"), "memset" | "memcpy")
}

fn not_a_row(name: &str) -> Abort {
    DeclineReason::new(format!("the nest calls `{name}` on something other than one row of numbers"))
        .help("write it as loops")
        .into()
}

impl<'a> RegionExecutor<'a> {
    pub(super) fn fill_row(&mut self, name: &str, arguments: &'a [Expr]) -> ExecResult<()> {
        let [target, source, bytes] = arguments else { return Err(not_a_row(name)) };
        if name.ends_with("memcpy") && self.copy_scalar(target, source, bytes)? {
            return Ok(());
        }
        let (target, ty) = self.row(target)?.ok_or_else(|| not_a_row(name))?;
        let fill = if name.ends_with("memcpy") {
            self.row(source)?.filter(|(_, from)| *from == ty).map(|(source, _)| RowFill::CopyOf(source))
        } else {
            let byte = self.number(source)?;
            let is_whole = byte.as_constant() == Some(0) || self.unit.model.bytes(ty) == 1;
            let value = SymbolicValue::Number(self.convert(byte, ty));
            is_whole.then(|| RowFill::Value(self.snapshot(value)))
        };
        let length = self.elements_in(bytes, ty)?;
        let (Some(fill), Some(length), false) = (fill, length, self.in_irregular_loop) else {
            return Err(not_a_row(name));
        };
        if self.is_trial {
            return Ok(());
        }
        let counter = Var::Loop(self.draft.counters.len() as u32);
        self.draft.counters.push(Counter { name: "element".into(), shown: counter.into() });
        let bounds: Polyhedron = [counter.into(), length - counter - 1].into_iter().collect();
        let at_counter = |row: &Address| row.with_offset(row.offset().cloned().expect("a row has an offset") + counter);
        let ((), body) = self.on_path(self.path.entering(counter, &bounds), |this| {
            this.capture(|this| {
                let value = match fill {
                    RowFill::Value(value) => value,
                    RowFill::CopyOf(source) => this.load(&at_counter(&source), &Type::Scalar(ty))?,
                };
                this.store(&at_counter(&target), &Type::Scalar(ty), value)
            })
        })?;
        self.draft.nodes.push(DraftNode::Loop { counter, bounds, body });
        Ok(())
    }

    /// Makes an assignment of `memcpy(&a, &b, sizeof a)` between integers of one size, or numbers of one type.
    fn copy_scalar(&mut self, target: &'a Expr, source: &'a Expr, bytes: &'a Expr) -> ExecResult<bool> {
        let place = |pointer: &'a Expr| {
            let typed = if let ExprKind::Convert(typed) = &pointer.kind { typed } else { pointer };
            let ExprKind::AddressOf(place) = &typed.kind else { return None };
            Some((&**place, place.ty.scalar().filter(|ty| !matches!(ty, Scalar::Bool | Scalar::LongDouble))?))
        };
        let Some(((target, to), (source, from))) = place(target).zip(place(source)) else { return Ok(false) };
        let size = self.unit.model.bytes(to);
        let is_alike = to == from || !to.is_float() && !from.is_float() && self.unit.model.bytes(from) == size;
        let is_variable = [target, source].iter().any(|place| matches!(place.kind, ExprKind::Var(_)));
        if !is_alike || !is_variable || !self.site.rules.admit_second() {
            return Ok(false);
        }
        if self.number(bytes)?.as_constant() != Some(size.into()) {
            return Err(not_a_row("memcpy"));
        }
        let (value, address) = (self.number(source)?, self.place(target)?);
        let value = SymbolicValue::Number(self.convert(value, to));
        self.store(&address, &target.ty, value).map(|()| true)
    }

    /// Where an argument points, if that is into an array of numbers whose every bit counts.
    fn row(&mut self, argument: &'a Expr) -> ExecResult<Option<(Address, Scalar)>> {
        let is_untyped = matches!(&argument.ty, Type::Pointer(target) if **target == Type::Void);
        let start = match &argument.kind {
            ExprKind::Convert(typed) if is_untyped => self.pointer(typed)?,
            _ => self.pointer(argument)?,
        };
        let ty = self.type_at(&start).scalar().filter(|ty| !matches!(ty, Scalar::Bool | Scalar::LongDouble));
        Ok(ty.filter(|_| start.offset().is_some()).map(|ty| (self.snapshot_address(&start), ty)))
    }

    /// The number of elements in `bytes`, if affine. A product of sizes means several rows, which one loop would hide
    /// from the dependence test.
    fn elements_in(&mut self, bytes: &'a Expr, ty: Scalar) -> ExecResult<Option<Affine>> {
        let bytes = self.number(bytes)?;
        let Some(bytes) = self.non_wrapping(&bytes).filter(|bytes| self.assume(&bytes.preconditions)) else {
            return Ok(None);
        };
        Ok(bytes.index.exact_quotient(self.unit.model.bytes(ty).into()).as_ref().and_then(Index::as_affine))
    }
}
