//! The usual size of a type. Options can change it, so whatever relies on one has the compiler confirm it.

use crate::front::Unit;
use crate::types::{StatedAlignment, Type};

/// The most members that are visited, since structs within structs can name exponentially many.
const MOST_PARTS: usize = 1_000;

/// The usual size of a type in bytes, if it has one.
pub fn size_of(ty: &Type, unit: &Unit) -> Option<i64> {
    size_and_alignment(ty, unit, &mut 0).and_then(|(size, _)| size.try_into().ok())
}

/// As [`size_of`], unless an alignment that is not known may change it. A stride is then better left to the compiler.
pub fn likely_size_of(ty: &Type, unit: &Unit) -> Option<i64> {
    fn is_natural(ty: &Type, unit: &Unit) -> bool {
        match ty {
            Type::Array(element, _) => is_natural(element, unit),
            Type::Struct(id) => {
                !matches!(unit[*id].alignment, StatedAlignment::Unknown)
                    && unit[*id].fields.iter().all(|field| is_natural(&field.ty, unit))
            }
            _ => true,
        }
    }
    size_of(ty, unit).filter(|_| is_natural(ty, unit))
}

/// The usual offset of a struct's member in bytes.
pub fn offset_of(ty: &Type, member: &str, unit: &Unit) -> Option<i64> {
    let Type::Struct(id) = ty else { return None };
    let mut end = 0_u64;
    for field in &unit[*id].fields {
        let (size, alignment) = size_and_alignment(&field.ty, unit, &mut 0)?;
        end = end.checked_next_multiple_of(alignment)?;
        if field.name == member {
            return end.try_into().ok();
        }
        end = end.checked_add(size)?;
    }
    None
}

fn size_and_alignment(ty: &Type, unit: &Unit, parts: &mut usize) -> Option<(u64, u64)> {
    *parts += 1;
    let aligned = |bytes: u32| Some((bytes.into(), bytes.into()));
    match ty {
        _ if *parts > MOST_PARTS => None,
        Type::Scalar(scalar) => aligned(unit.model.bytes(*scalar)),
        Type::Pointer(_) => aligned(unit.model.pointer),
        Type::Array(element, length) => {
            let (size, alignment) = size_and_alignment(element, unit, parts)?;
            Some((size.checked_mul((*length)?)?, alignment))
        }
        Type::Struct(id) => {
            let mut widest = match unit[*id].alignment {
                StatedAlignment::Nothing | StatedAlignment::Unknown => 1,
                StatedAlignment::OfWhole(bytes) => bytes,
            };
            let mut end = 0_u64;
            for field in &unit[*id].fields {
                let (size, alignment) = size_and_alignment(&field.ty, unit, parts)?;
                end = end.checked_next_multiple_of(alignment)?.checked_add(size)?;
                widest = widest.max(alignment);
            }
            Some((end.checked_next_multiple_of(widest)?, widest))
        }
        Type::Void | Type::Function(_) | Type::Unsupported(_) => None,
    }
}
