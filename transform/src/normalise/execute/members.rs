//! Members that have no natural place of their own: those of unions and packed structs, and bit-fields.

use super::{ExecResult, RegionExecutor, SymbolicValue, refuse};
use crate::model::Value;
use crate::normalise::draft::{Address, AddressStep};
use crate::normalise::number::Number;
use crate::types::{FieldStorage, Scalar, Type};

impl<'a> RegionExecutor<'a> {
    /// The address of a member. Numbers that share their bits in a union have one address.
    pub(super) fn member(&mut self, whole: Address, ty: &Type, name: &str) -> ExecResult<Address> {
        let irregular = if let Type::Struct(id) = ty { self.unit[*id].irregular(name) } else { None };
        let Some(member) = irregular else { return Ok(whole.then(AddressStep::Member(name.into()))) };
        self.require_second_edition()?;
        for &(union, alternative) in &member.unions {
            if *self.alternatives.entry((whole.shape(), union)).or_insert(alternative) != alternative {
                return refuse(format!(
                    "the nest uses `{name}` and another member of its union, and they are not numbers of one size"
                ));
            }
        }
        let FieldStorage::SameBitsAs(first) = &member.storage else {
            return Ok(whole.then(AddressStep::Member(name.into())));
        };
        let own = whole.clone().then(AddressStep::Member(name.into()));
        if let (false, Some(ty), Some(text)) =
            (self.is_inner(&own), member.field.ty.scalar(), own.spell(&self.draft.roots, &|_| Some("0".into())))
        {
            self.draft.check_build(self.site.type_check(&text, ty));
        }
        Ok(whole.then(AddressStep::Member(first.clone())))
    }

    /// The storage of each irregular member on the way to an address.
    fn storage_along(&self, address: &Address) -> Vec<&'a FieldStorage> {
        let storage = |(ty, step): (Type, &AddressStep)| match (ty, step) {
            (Type::Struct(id), AddressStep::Member(name)) => self.unit[id].irregular(name).map(|it| &it.storage),
            _ => None,
        };
        let has_member = address.steps.iter().any(|step| matches!(step, AddressStep::Member(_)));
        if has_member {
            self.types_along(address).into_iter().zip(&address.steps).filter_map(storage).collect()
        } else {
            Vec::new()
        }
    }

    /// Loads a bit-field, or a number of a union as another of its size. `None` for any other load.
    pub(super) fn load_irregular(&mut self, address: &Address, ty: &Type) -> ExecResult<Option<Number>> {
        let (Some(wanted), Some(&storage)) = (ty.scalar(), self.storage_along(address).last()) else { return Ok(None) };
        if *storage == FieldStorage::BitField {
            return self.bit_field(address, wanted).map(Some);
        }
        let stored = self.type_at(address);
        match if stored == *ty { SymbolicValue::Void } else { self.load(address, &stored)? } {
            SymbolicValue::Number(number) => Ok(Some(self.bitcast(number, wanted))),
            _ => Ok(None),
        }
    }

    /// A number in the type of its place, which differs only in a union.
    pub(super) fn as_stored(&mut self, address: &Address, number: Number) -> Number {
        let stored = self.storage_along(address).last().and_then(|_| self.type_at(address).scalar());
        stored.map_or(number.clone(), |stored| self.bitcast(number, stored))
    }

    /// The same bits as a number of another type, which must have the same size.
    pub(super) fn bitcast(&mut self, number: Number, to: Scalar) -> Number {
        match number.ty().is_float() == to.is_float() {
            true => self.convert(number, to),
            false => Number::data(Value::bitcast(number.value, to)),
        }
    }

    /// Reads a bit-field before the region. Its value stays data, so that no other early read relies on it.
    fn bit_field(&mut self, address: &Address, ty: Scalar) -> ExecResult<Number> {
        let whole = Address { root: address.root, steps: address.steps[..address.steps.len() - 1].to_vec() };
        let spell = |place: &Address| place.spell(&self.draft.roots, &|index| self.draft.params.spell(index));
        let is_fixed = !self.is_inner(address) && !address.steps.contains(&AddressStep::Follow);
        let texts = spell(address).map(|text| format!("(+{text})")).zip(spell(&whole));
        let Some((text, holder)) = texts.filter(|(text, _)| is_fixed && !self.retry_state.unhoisted.contains(text))
        else {
            return refuse(format!("the bit-field `{}` cannot be read once, before the nest", self.name_of(address)));
        };
        self.watch(holder, false);
        self.note_access(address);
        self.note_early_read(address, &text);
        self.draft.check_build(self.site.type_check(&text, ty));
        Ok(Number::data(self.input(&self.name_of(address), &text, ty, None).value))
    }

    /// Fails unless the tuned code can reach the number at an address through a plain pointer.
    pub(super) fn require_addressable(&self, address: &Address) -> ExecResult<()> {
        let storage = self.storage_along(address);
        let is_wide = || self.type_at(address).scalar().is_none_or(|ty| self.unit.model.bytes(ty) > 1);
        let may_be_misaligned = || is_wide() || address.steps.contains(&AddressStep::Follow);
        if storage.contains(&&FieldStorage::BitField) {
            refuse(format!("the nest assigns the bit-field `{}`", self.name_of(address)))
        } else if storage.contains(&&FieldStorage::Packed) && !self.is_inner(address) && may_be_misaligned() {
            refuse(format!("`{}` is in a packed struct, where it may be misaligned", self.name_of(address)))
        } else {
            Ok(())
        }
    }
}
