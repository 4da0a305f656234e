//! Pointers to the bytes of a declared array of wider integers. A byte is read as a part of its element.

use super::{ExecResult, RegionExecutor, SymbolicValue};
use crate::ast::BinaryOp;
use crate::model::Rounding;
use crate::normalise::draft::{Address, RootKind};
use crate::normalise::number::Number;
use crate::types::{Scalar, Type};

impl RegionExecutor<'_> {
    /// The size of the elements at `array`, if a pointer to `element` can be modelled as a view of their bytes.
    pub(super) fn viewed_size(&self, element: &Type, array: &Address) -> Option<i64> {
        let (model, word) = (self.unit.model, self.type_at(array).scalar()?);
        let is_byte = element.scalar().is_some_and(|ty| ty != Scalar::Bool && model.bytes(ty) == 1);
        let is_declared = matches!(self.draft.roots[array.root].kind, RootKind::Outer(_));
        (is_byte && is_declared && !word.is_float() && model.bytes(word) > 1).then(|| model.bytes(word).into())
    }

    /// `None` unless the address is in a view.
    pub(super) fn load_viewed(&mut self, address: &Address, ty: &Type) -> ExecResult<Option<Number>> {
        let Some(start) = self.byte_views.get(&address.root).cloned() else { return Ok(None) };
        let (model, word) = (self.unit.model, self.type_at(&start));
        let (Some(byte), Some(size), Some(offset), Some(first)) =
            (ty.scalar(), self.viewed_size(ty, &start), address.offset(), start.offset())
        else {
            return Ok(None);
        };
        self.draft.check_build("(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)".into());
        let words = offset.clone().quotient(size, Rounding::Down);
        let shift = Number::of_index((offset.clone() - words.clone() * size) * 8, Scalar::Int, false, &model);
        let SymbolicValue::Number(whole) = self.load(&start.with_offset(first.clone() + words), &word)? else {
            return Ok(None);
        };
        let bits = Scalar::signed_of(model.bytes(whole.ty()).max(model.int)).unsigned();
        let shifted = self.binary(BinaryOp::Shr, Number::data(whole.value.converted(bits)), shift)?;
        Ok(Some(Number::data(shifted.value.converted(byte))))
    }
}
