//! Arithmetic values as the executor knows them.

use super::limits;
use crate::geometry::Var;
use crate::model::{Atom, Condition, Index, LARGEST_COEFFICIENT, LARGEST_PARAM, Op, Value};
use crate::types::{DataModel, Scalar};
use std::sync::Arc;

const HIGHEST_DEGREE: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    /// The value as C computes it, which is right whatever wraps.
    pub value: Value,
    pub exact: Option<Exact>,
    /// The equivalent condition, if the value is 1 or 0.
    pub test: Option<Test>,
}

/// An integer as a polynomial, which it equals if the preconditions hold.
#[derive(Clone, Debug, PartialEq)]
pub struct Exact {
    pub index: Index,
    /// Whether the integer and the polynomial are equal only modulo the size of the integer's type.
    pub wraps: bool,
    pub needs: Vec<Need>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    pub condition: Condition,
    pub needs: Vec<Need>,
}

/// The condition `least <= index <= greatest`, wherever all of `when` hold. It costs nothing until something relies on
/// it.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub when: Vec<Condition>,
    pub index: Index,
    pub least: i64,
    pub greatest: Option<i64>,
}

impl Need {
    pub fn at_least(index: Index, least: i64) -> Self {
        Self { when: Vec::new(), index, least, greatest: None }
    }

    pub fn equal(index: Index, value: i64) -> Self {
        Self { when: Vec::new(), index, least: value, greatest: Some(value) }
    }

    /// The precondition that `index` fits `ty`, if one is needed. Affine values cannot leave 64 bits, since parameters
    /// and coefficients are kept small.
    pub fn fitting(index: Index, ty: Scalar, model: &DataModel) -> Option<Self> {
        const HUGE: i128 = 1 << 62;
        let (least, greatest) = model.range(ty);
        let is_roomy = greatest > HUGE && index.degree() <= 1;
        let greatest = (!is_roomy).then_some(greatest.min(HUGE) as i64);
        (!is_roomy || least == 0).then(|| Self { when: Vec::new(), index, least: least.max(-HUGE) as i64, greatest })
    }

    /// Whether the range is of 8 or 16 bits. Programs wrap those on purpose, so it is unwise to assume that they do
    /// not.
    pub fn is_narrow(&self) -> bool {
        self.greatest.is_some_and(|greatest| self.least < greatest && greatest <= u16::MAX.into())
    }

    pub fn only_if(mut self, condition: &Condition) -> Self {
        self.when.push(condition.clone());
        self
    }

    pub fn replace(&self, var: Var, value: &Index) -> Self {
        let when = self.when.iter().map(|condition| replace_in(condition, var, value)).collect();
        Self { when, index: self.index.replace(var, value), ..*self }
    }
}

pub fn replace_in(condition: &Condition, var: Var, value: &Index) -> Condition {
    condition.map(&mut |operand| operand.replace(var, value))
}

pub fn replace_in_needs(needs: &[Need], var: Var, value: &Index) -> Vec<Need> {
    needs.iter().map(|need| need.replace(var, value)).collect()
}

pub fn joined(first: &[Need], second: &[Need]) -> Vec<Need> {
    first.iter().chain(second.iter().filter(|need| !first.contains(need))).cloned().collect()
}

pub fn has_data(index: &Index) -> bool {
    index.data().next().is_some()
}

/// Whether an index is affine but for choices and quotients.
pub fn is_piecewise_affine(index: &Index) -> bool {
    index.degree() <= 1
        && index.atoms().all(|atom| match atom {
            Atom::Var(_) => true,
            Atom::Select(select) => {
                select.0.operands().into_iter().chain([&select.1, &select.2]).all(is_piecewise_affine)
            }
            Atom::Quotient(numerator, ..) => is_piecewise_affine(numerator),
            Atom::Data(_) => false,
        })
}

/// Whether an index is small enough to compute with.
pub fn is_tame(index: &Index) -> bool {
    let is_tame_term = |(monomial, coefficient): (&Vec<Atom>, i64)| {
        coefficient.abs() <= if monomial.is_empty() { LARGEST_PARAM } else { LARGEST_COEFFICIENT }
            && monomial.len() <= HIGHEST_DEGREE
            && monomial.iter().filter(|atom| matches!(atom, Atom::Data(_))).count() <= 1
    };
    index.size() <= limits::INDEX_SIZE && index.terms().all(is_tame_term)
}

/// The value of type `ty` that is congruent to `value`.
pub fn wrapped(value: i128, ty: Scalar, model: &DataModel) -> i128 {
    let (least, greatest) = model.range(ty);
    if ty == Scalar::Bool {
        (value != 0).into()
    } else {
        value.wrapping_sub(least).rem_euclid(greatest - least + 1) + least
    }
}

impl Exact {
    pub fn plain(index: Index) -> Self {
        Self { index, wraps: false, needs: Vec::new() }
    }

    /// This closed form without `wraps`, under the further precondition that it fits `ty`.
    pub fn settled(&self, ty: Scalar, model: &DataModel) -> Option<Self> {
        if !self.wraps {
            return Some(self.clone());
        }
        let need = Need::fitting(self.index.clone(), ty, model);
        let needs = joined(&self.needs, need.as_slice());
        (!has_data(&self.index)).then(|| Self { index: self.index.clone(), wraps: false, needs })
    }
}

impl Number {
    pub fn data(value: Value) -> Self {
        Self { value, exact: None, test: None }
    }

    pub fn new(value: Value, exact: Option<Exact>) -> Self {
        const MOST_NEEDS: usize = 24;
        Self {
            value,
            exact: exact.filter(|exact| is_tame(&exact.index) && exact.needs.len() <= MOST_NEEDS),
            test: None,
        }
    }

    pub fn constant(value: i128, ty: Scalar, model: &DataModel) -> Self {
        let value = wrapped(value, ty, model);
        // Adding `(size_t)-1` subtracts one.
        let below_zero = value - model.range(ty).1 - 1;
        let wraps = model.is_unsigned(ty) && model.bytes(ty) >= model.int && below_zero >= -i128::from(u16::MAX);
        let index = i64::try_from(if wraps { below_zero } else { value }).ok().filter(|&value| value > i64::MIN);
        Self::new(Value::new(ty, Op::Int(value)), index.map(|index| Exact { wraps, ..Exact::plain(index.into()) }))
    }

    /// The value of type `ty` that is congruent to a polynomial.
    pub fn of_index(index: Index, ty: Scalar, wraps: bool, model: &DataModel) -> Self {
        match index.as_constant() {
            Some(value) => Self::constant(value.into(), ty, model),
            None => Self::new(Value::new(ty, Op::Index(index.clone())), Some(Exact { wraps, ..Exact::plain(index) })),
        }
    }

    pub fn ty(&self) -> Scalar {
        self.value.ty
    }

    pub fn as_constant(&self) -> Option<i128> {
        if let Op::Int(value) = self.value.op { Some(value) } else { None }
    }

    /// The number's closed form, if that is in counters and parameters alone.
    pub fn formula(&self) -> Option<&Exact> {
        self.exact.as_ref().filter(|exact| !has_data(&exact.index))
    }

    /// An integer as a polynomial: at worst, itself as a single unknown.
    pub fn polynomial(&self, model: &DataModel) -> Exact {
        let wraps = model.range(self.ty()).1 > i64::MAX.into();
        self.exact.clone().unwrap_or_else(|| Exact { wraps, ..Exact::plain(self.as_unknown()) })
    }

    pub fn as_unknown(&self) -> Index {
        Atom::Data(Arc::new(self.value.clone())).into()
    }

    /// Whether the number can replace later reads of its variable, whatever has been stored meanwhile.
    pub fn is_lasting(&self) -> bool {
        !self.ty().is_float() && !self.value.reads_memory() && self.value.size() <= limits::VALUE_SIZE
    }

    pub fn replace(&self, var: Var, value: &Index) -> Self {
        let exact = self.exact.as_ref().map(|exact| Exact {
            index: exact.index.replace(var, value),
            wraps: exact.wraps,
            needs: replace_in_needs(&exact.needs, var, value),
        });
        Self::new(self.value.substitute(&|known| (known == var).then(|| value.clone())), exact)
    }
}
