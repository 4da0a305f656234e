//! Arithmetic values as the executor knows them.

use std::sync::Arc;

use super::limits;
use crate::geometry::Var;
use crate::model::{Atom, Condition, Index, LARGEST_COEFFICIENT, LARGEST_PARAM, Op, Value};
use crate::types::{DataModel, Scalar};

const HIGHEST_DEGREE: usize = 6;

#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    /// The value as C computes it, which is right whatever wraps.
    pub value: Value,
    pub closed_form: Option<ClosedForm>,
    /// The equivalent condition, if the value is 1 or 0.
    pub test: Option<SymbolicTest>,
}

/// An integer as a polynomial, which it equals if the preconditions hold.
#[derive(Clone, Debug, PartialEq)]
pub struct ClosedForm {
    pub index: Index,
    /// Whether the integer and the polynomial are equal only modulo the size of the integer's type.
    pub wraps: bool,
    pub preconditions: Vec<Precondition>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SymbolicTest {
    pub condition: Condition,
    pub preconditions: Vec<Precondition>,
}

/// The condition `least <= index <= greatest`, wherever all of `when` hold. It costs nothing until something relies on
/// it.
#[derive(Clone, Debug, PartialEq)]
pub struct Precondition {
    pub when: Vec<Condition>,
    pub index: Index,
    pub least: i64,
    pub greatest: Option<i64>,
    /// How many low bytes of the value are right even if the precondition fails.
    pub right_bytes: u32,
}

impl Precondition {
    pub fn at_least(index: Index, least: i64) -> Self {
        Self { when: Vec::new(), index, least, greatest: None, right_bytes: 0 }
    }

    pub fn equal(index: Index, value: i64) -> Self {
        Self { when: Vec::new(), index, least: value, greatest: Some(value), right_bytes: 0 }
    }

    /// The precondition that `index` fits `ty`, if one is needed. Affine values cannot leave 64 bits, since parameters
    /// and coefficients are kept small.
    pub fn fitting(index: Index, ty: Scalar, model: &DataModel) -> Option<Self> {
        const HUGE: i128 = 1 << 62;
        let (least, greatest) = model.range(ty);
        let is_roomy = greatest > HUGE && index.degree() <= 1;
        let greatest = (!is_roomy).then_some(greatest.min(HUGE) as i64);
        (!is_roomy || least == 0).then(|| Self {
            when: Vec::new(),
            index,
            least: least.max(-HUGE) as i64,
            greatest,
            right_bytes: 0,
        })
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

pub fn replace_in_preconditions(preconditions: &[Precondition], var: Var, value: &Index) -> Vec<Precondition> {
    preconditions.iter().map(|precondition| precondition.replace(var, value)).collect()
}

pub fn joined(first: &[Precondition], second: &[Precondition]) -> Vec<Precondition> {
    first.iter().chain(second.iter().filter(|precondition| !first.contains(precondition))).cloned().collect()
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
pub fn is_within_limits(index: &Index) -> bool {
    let is_small_term = |(monomial, coefficient): (&Vec<Atom>, i64)| {
        coefficient.abs() <= if monomial.is_empty() { LARGEST_PARAM } else { LARGEST_COEFFICIENT }
            && monomial.len() <= HIGHEST_DEGREE
            && monomial.iter().filter(|atom| matches!(atom, Atom::Data(_))).count() <= 1
    };
    index.size() <= limits::INDEX_SIZE && index.terms().all(is_small_term)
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

impl ClosedForm {
    pub fn plain(index: Index) -> Self {
        Self { index, wraps: false, preconditions: Vec::new() }
    }

    /// This closed form for a value that keeps only so many low bytes.
    pub fn narrowed(mut self, bytes: u32) -> Self {
        let needed = self.preconditions.len();
        self.preconditions.retain(|precondition| precondition.right_bytes < bytes);
        Self { wraps: self.wraps || self.preconditions.len() < needed, ..self }
    }

    /// This closed form without `wraps`, under the further precondition that it fits `ty`.
    pub fn non_wrapping(&self, ty: Scalar, model: &DataModel) -> Option<Self> {
        if !self.wraps {
            return Some(self.clone());
        }
        let precondition = Precondition::fitting(self.index.clone(), ty, model);
        let preconditions = joined(&self.preconditions, precondition.as_slice());
        (!has_data(&self.index)).then(|| Self { index: self.index.clone(), wraps: false, preconditions })
    }
}

impl Number {
    pub fn data(value: Value) -> Self {
        Self { value, closed_form: None, test: None }
    }

    pub fn new(value: Value, closed_form: Option<ClosedForm>) -> Self {
        const MOST_PRECONDITIONS: usize = 24;
        Self {
            value,
            closed_form: closed_form.filter(|closed_form| {
                is_within_limits(&closed_form.index) && closed_form.preconditions.len() <= MOST_PRECONDITIONS
            }),
            test: None,
        }
    }

    pub fn constant(value: i128, ty: Scalar, model: &DataModel) -> Self {
        let value = wrapped(value, ty, model);
        // Adding `(size_t)-1` subtracts one.
        let below_zero = value - model.range(ty).1 - 1;
        let wraps = model.is_unsigned(ty) && model.bytes(ty) >= model.int && below_zero >= -i128::from(u16::MAX);
        let index = i64::try_from(if wraps { below_zero } else { value }).ok().filter(|&value| value > i64::MIN);
        Self::new(
            Value::new(ty, Op::Int(value)),
            index.map(|index| ClosedForm { wraps, ..ClosedForm::plain(index.into()) }),
        )
    }

    /// The value of type `ty` that is congruent to a polynomial.
    pub fn of_index(index: Index, ty: Scalar, wraps: bool, model: &DataModel) -> Self {
        match index.as_constant() {
            Some(value) => Self::constant(value.into(), ty, model),
            None => Self::new(
                Value::new(ty, Op::Index(index.clone())),
                Some(ClosedForm { wraps, ..ClosedForm::plain(index) }),
            ),
        }
    }

    pub fn ty(&self) -> Scalar {
        self.value.ty
    }

    pub fn as_constant(&self) -> Option<i128> {
        if let Op::Int(value) = self.value.op { Some(value) } else { None }
    }

    /// The number's closed form, if that is in counters and parameters alone.
    pub fn formula(&self) -> Option<&ClosedForm> {
        self.closed_form.as_ref().filter(|closed_form| !has_data(&closed_form.index))
    }

    /// An integer as a polynomial: at worst, itself as a single unknown.
    pub fn polynomial(&self, model: &DataModel) -> ClosedForm {
        let wraps = model.range(self.ty()).1 > i64::MAX.into();
        self.closed_form.clone().unwrap_or_else(|| ClosedForm { wraps, ..ClosedForm::plain(self.as_unknown()) })
    }

    pub fn as_unknown(&self) -> Index {
        Atom::Data(Arc::new(self.value.clone())).into()
    }

    /// Whether the number can replace later reads of its variable, whatever has been stored meanwhile.
    pub fn is_propagatable(&self) -> bool {
        !self.ty().is_float() && !self.value.reads_memory() && self.value.size() <= limits::VALUE_SIZE
    }

    pub fn replace(&self, var: Var, value: &Index) -> Self {
        let closed_form = self.closed_form.as_ref().map(|closed_form| ClosedForm {
            index: closed_form.index.replace(var, value),
            wraps: closed_form.wraps,
            preconditions: replace_in_preconditions(&closed_form.preconditions, var, value),
        });
        Self::new(self.value.substitute(&|known| (known == var).then(|| value.clone())), closed_form)
    }
}
