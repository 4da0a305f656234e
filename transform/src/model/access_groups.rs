//! Sorts accesses into groups, so that most pairs that never touch the same element need not be compared.
//!
//! `a[4i + 1]` and `a[4i + 2]` have the same *shape*, `4i`, and different *residues* modulo 4, so they never meet.

use std::collections::BTreeMap;

use super::{Access, ArrayId};
use crate::geometry::Affine;

/// The subscripts without their constants. An access of several pieces has none, and may meet any other.
type Shape = Option<Vec<Affine>>;
type Residues = Vec<i64>;

/// The numbers of some accesses, by array, shape and residues.
#[derive(Default)]
pub struct AccessGroups(BTreeMap<ArrayId, BTreeMap<Shape, BTreeMap<Residues, Vec<usize>>>>);

impl AccessGroups {
    pub fn of<'a>(accesses: impl IntoIterator<Item = &'a Access>) -> Self {
        let mut groups = Self::default();
        for (number, access) in accesses.into_iter().enumerate() {
            let (shape, residues) = classify(access);
            let shapes = groups.0.entry(access.element.array).or_default();
            shapes.entry(shape).or_default().entry(residues).or_default().push(number);
        }
        groups
    }

    /// The groups of accesses to the same array that may touch an element that `access` does.
    pub fn meeting(&self, access: &Access) -> Vec<&[usize]> {
        let (own, residues) = classify(access);
        let mut met = Vec::new();
        for (shape, groups) in self.0.get(&access.element.array).into_iter().flatten() {
            match *shape == own {
                true => met.extend(groups.get(&residues).map(Vec::as_slice)),
                false => met.extend(groups.values().map(Vec::as_slice)),
            }
        }
        met
    }

    pub fn of_array(&self, array: ArrayId) -> impl Iterator<Item = &[usize]> {
        self.0.get(&array).into_iter().flat_map(BTreeMap::values).flat_map(BTreeMap::values).map(Vec::as_slice)
    }
}

fn classify(access: &Access) -> (Shape, Residues) {
    let [piece] = access.pieces.as_slice() else { return (None, Residues::new()) };
    let residue = |subscript: &Affine| {
        let moving = subscript.terms().iter().filter(|(var, _)| !var.is_param());
        let modulus = moving.fold(0, |modulus, &(_, coefficient)| num_integer::gcd(modulus, coefficient));
        subscript.constant.checked_rem_euclid(modulus).unwrap_or(subscript.constant)
    };
    let shape = piece.subscripts.iter().map(|subscript| subscript.clone() - subscript.constant).collect();
    (Some(shape), piece.subscripts.iter().map(residue).collect())
}
