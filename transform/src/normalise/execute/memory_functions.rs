//! `memset` and `memcpy` of one row, as loops over its elements.

use super::{Abort, ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::ast::{BinaryOp, Expr, ExprKind};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Counter, Index};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, DraftNode};
use crate::normalise::number::Number;
use crate::types::{DataModel, Scalar, Type};

/// The longest `memcpy` between arrays of different types.
const MOST_CONVERTED_BYTES: u32 = 32;

enum RowFill {
    Value(SymbolicValue),
    CopyOf(Address),
}

pub fn is_block_function(name: &str) -> bool {
    matches!(name.trim_start_matches("__builtin_"), "memset" | "memcpy")
}

fn refusal(name: &str, cause: &str) -> Abort {
    DeclineReason::new(format!("the nest calls `{name}` {cause}")).help("write it as loops").into()
}

impl<'a> RegionExecutor<'a> {
    pub(super) fn fill_row(&mut self, name: &str, arguments: &'a [Expr]) -> ExecResult<()> {
        let [target, source, bytes] = arguments else { return Err(refusal(name, "without its three arguments")) };
        if name.ends_with("memcpy") && self.copy_scalar(target, source, bytes)? {
            return Ok(());
        }
        let not_numbers = || refusal(name, "on something other than an array of numbers");
        let (target, ty) = self.row(target)?.ok_or_else(not_numbers)?;
        let fill = if name.ends_with("memcpy") {
            match self.row(source)?.ok_or_else(not_numbers)? {
                (source, from) if from == ty => RowFill::CopyOf(source),
                _ => return Err(refusal(name, "on more than a few numbers, between arrays of different types")),
            }
        } else {
            let byte = self.number(source)?;
            if byte.as_constant() != Some(0) && self.unit.model.bytes(ty) > 1 {
                return Err(refusal(name, "to fill wide numbers with a byte that may not be zero"));
            }
            let value = SymbolicValue::Number(self.convert(byte, ty));
            RowFill::Value(self.snapshot(value))
        };
        let unknown = || refusal(name, "with a length that is not a sum of sizes and counters, in whole elements");
        let length = self.elements_in(bytes, ty)?.ok_or_else(unknown)?;
        self.fill(name, target, ty, length, fill)
    }

    /// The zeros that `calloc` gives.
    pub(super) fn clear(&mut self, block: Address, element: &Type, bytes: &Index) -> ExecResult<()> {
        let ty = element.scalar().ok_or_else(|| refusal("calloc", "for something other than numbers"))?;
        let length = bytes.exact_quotient(self.unit.model.bytes(ty).into());
        let length = length.and_then(|length| self.draft.params.linear(&length).as_affine());
        let zero = self.convert(Number::constant(0, Scalar::Int, &self.unit.model), ty);
        let length = length.ok_or_else(|| refusal("calloc", "with a length that is not in whole elements"))?;
        self.fill("calloc", block, ty, length, RowFill::Value(SymbolicValue::Number(zero)))
    }

    fn fill(&mut self, name: &str, target: Address, ty: Scalar, length: Affine, fill: RowFill) -> ExecResult<()> {
        if self.in_irregular_loop {
            return Err(refusal(name, "in a loop whose length depends on the data"));
        }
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

    /// Makes assignments of a `memcpy` of a few numbers, to or from others of their size or a row of narrower integers.
    fn copy_scalar(&mut self, target: &'a Expr, source: &'a Expr, bytes: &'a Expr) -> ExecResult<bool> {
        let typed = |pointer: &'a Expr| {
            let typed = if let ExprKind::Convert(typed) = &pointer.kind { &**typed } else { pointer };
            let Type::Pointer(element) = &typed.ty else { return None };
            Some((typed, element.scalar().filter(|ty| !matches!(ty, Scalar::Bool | Scalar::LongDouble))?))
        };
        let is_variable =
            |pointer: &Expr| matches!(&pointer.kind, ExprKind::AddressOf(it) if matches!(it.kind, ExprKind::Var(_)));
        let Some(((target, to), (source, from))) = typed(target).zip(typed(source)) else { return Ok(false) };
        let has_variable = is_variable(target) || is_variable(source);
        if !has_variable && to == from || !self.site.rules.admit_second() {
            return Ok(false);
        }
        let model = self.unit.model;
        let is_target_whole = is_variable(target) || !has_variable && model.bytes(to) >= model.bytes(from);
        let whole = if is_target_whole { to } else { from };
        let size = model.bytes(whole);
        let fits = |ty: Scalar| model.bytes(ty) == size || !ty.is_float() && model.bytes(ty) < size;
        let most = if has_variable { size } else { MOST_CONVERTED_BYTES };
        let length = self.number(bytes)?.as_constant().and_then(|length| u32::try_from(length).ok());
        let Some(length) = length.filter(|&length| length <= most && length % size == 0 && fits(to) && fits(from))
        else {
            return if has_variable { refuse("the nest calls `memcpy` on a part of a number") } else { Ok(false) };
        };
        let (source, target) = (self.pointer(source)?, self.pointer(target)?);
        let (source, target) = (self.snapshot_address(&source), self.snapshot_address(&target));
        for byte in (0..length).step_by(size as usize) {
            let count = |ty| Number::constant((byte / model.bytes(ty)).into(), Scalar::Int, &model);
            let (source, target) = (self.moved(&source, &count(from), false)?, self.moved(&target, &count(to), false)?);
            let value = self.load_parts(&source, from, whole)?;
            self.store_parts(&target, to, value)?;
        }
        Ok(true)
    }

    /// Each part of a number of type `whole` that is kept in narrower integers: its address, and its shift.
    fn parts_of(&mut self, start: &Address, part: Scalar, whole: Scalar) -> ExecResult<Vec<(Address, Number)>> {
        let (model, start) = (self.unit.model, self.snapshot_address(start));
        self.draft.check_build("(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)".into());
        let int = |value: u32| Number::constant(value.into(), Scalar::Int, &model);
        let places = 0..model.bytes(whole) / model.bytes(part);
        places.map(|at| Ok((self.moved(&start, &int(at), false)?, int(8 * at * model.bytes(part))))).collect()
    }

    fn load_parts(&mut self, start: &Address, part: Scalar, whole: Scalar) -> ExecResult<Number> {
        let model = self.unit.model;
        if model.bytes(part) == model.bytes(whole) {
            return self.load_number(start, part);
        }
        let (bits, mut sum) = (unsigned_for(whole, &model), None);
        for (address, shift) in self.parts_of(start, part, whole)? {
            let loaded = self.load_number(&address, part)?.value.converted(part.unsigned()).converted(bits);
            let placed = self.binary(BinaryOp::Shl, Number::data(loaded), shift)?;
            sum = Some(if let Some(sum) = sum { self.binary(BinaryOp::BitOr, sum, placed)? } else { placed });
        }
        Ok(self.bitcast(sum.expect("a number has a part"), whole))
    }

    fn store_parts(&mut self, start: &Address, part: Scalar, value: Number) -> ExecResult<()> {
        let (model, whole) = (self.unit.model, value.ty());
        if model.bytes(part) == model.bytes(whole) {
            let value = self.bitcast(value, part);
            return self.store(start, &Type::Scalar(part), SymbolicValue::Number(value));
        }
        let bits = Number::data(self.bitcast(value, unsigned_for(whole, &model)).value);
        for (address, shift) in self.parts_of(start, part, whole)? {
            let piece = self.binary(BinaryOp::Shr, bits.clone(), shift)?.value.converted(part);
            self.store(&address, &Type::Scalar(part), SymbolicValue::Number(Number::data(piece)))?;
        }
        Ok(())
    }

    fn load_number(&mut self, address: &Address, ty: Scalar) -> ExecResult<Number> {
        match self.load(address, &Type::Scalar(ty))? {
            SymbolicValue::Number(number) => Ok(number),
            _ => unreachable!("a load of a scalar type gives a number"),
        }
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
        let length = self.size(bytes)?.and_then(|bytes| bytes.exact_quotient(self.unit.model.bytes(ty).into()));
        Ok(length.as_ref().and_then(Index::as_affine))
    }

    /// An argument that is a size, which is assumed not to wrap.
    pub(super) fn size(&mut self, size: &'a Expr) -> ExecResult<Option<Index>> {
        let size = self.number(size)?;
        Ok(self.non_wrapping(&size).filter(|size| self.assume(&size.preconditions)).map(|size| size.index))
    }
}

/// The unsigned type in which the bits of a number are shifted.
fn unsigned_for(ty: Scalar, model: &DataModel) -> Scalar {
    Scalar::signed_of(model.bytes(ty).max(model.int)).unsigned()
}
