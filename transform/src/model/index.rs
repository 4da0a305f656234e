//! Subscripts and conditions: polynomials over the mathematical integers.

use std::cell::RefCell;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Add, Mul, Neg, Sub};
use std::sync::Arc;

use super::Value;
use crate::geometry::{Affine, Bound, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    Var(Var),
    Select(Arc<(Condition, Index, Index)>),
    /// A quotient by a positive constant.
    Quotient(Arc<Index>, i64, Rounding),
    /// An integer that is only known when the statement runs, such as one read from memory.
    Data(Arc<Value>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rounding {
    Down,
    TowardZero,
}

impl Atom {
    pub(crate) fn any_var(&self, test: &dyn Fn(Var) -> bool) -> bool {
        match self {
            Self::Var(var) => test(*var),
            Self::Select(select) => select.0.any_var(test) || select.1.any_var(test) || select.2.any_var(test),
            Self::Quotient(numerator, ..) => numerator.any_var(test),
            Self::Data(value) => value.any_var(test),
        }
    }

    pub fn is_invariant(&self) -> bool {
        !matches!(self, Self::Data(_)) && !self.any_var(&|var| !var.is_param())
    }
}

/// A sorted product; empty for the constant term.
pub type Monomial = Vec<Atom>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Index(BTreeMap<Monomial, i64>);

impl Index {
    pub(crate) fn term(mut monomial: Monomial, coefficient: i64) -> Self {
        monomial.sort();
        Self((coefficient != 0).then_some((monomial, coefficient)).into_iter().collect())
    }

    pub(crate) fn select(condition: Condition, then: Self, otherwise: Self) -> Self {
        match condition.as_constant() {
            _ if then == otherwise => then,
            Some(true) => then,
            Some(false) => otherwise,
            None => Atom::Select(Arc::new((condition, then, otherwise))).into(),
        }
    }

    pub fn min(self, other: Self) -> Self {
        Self::select(Condition::at_least(other.clone(), self.clone()), self, other)
    }

    pub fn max(self, other: Self) -> Self {
        Self::select(Condition::at_least(self.clone(), other.clone()), self, other)
    }

    pub(crate) fn quotient(self, divisor: i64, rounding: Rounding) -> Self {
        match (self.as_constant(), rounding) {
            (Some(value), Rounding::Down) => value.div_euclid(divisor).into(),
            (Some(value), Rounding::TowardZero) => (value / divisor).into(),
            _ => {
                self.exact_quotient(divisor).unwrap_or_else(|| Atom::Quotient(Arc::new(self), divisor, rounding).into())
            }
        }
    }

    pub(crate) fn exact_quotient(&self, divisor: i64) -> Option<Self> {
        let divided = self.0.iter().map(|(monomial, c)| (c % divisor == 0).then(|| (monomial.clone(), c / divisor)));
        divided.collect::<Option<_>>().map(Self)
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, i64)> {
        self.0.iter().map(|(monomial, &coefficient)| (monomial, coefficient))
    }

    /// The terms in the order in which a person would write them: those that are added first, and the constant last.
    pub(crate) fn written_terms(&self) -> Vec<(&Monomial, i64)> {
        let mut terms: Vec<_> = self.terms().collect();
        terms.sort_by_key(|(monomial, coefficient)| (*coefficient < 0, std::cmp::Reverse(monomial.len())));
        terms
    }

    /// The terms that are added, and those that are subtracted.
    pub(crate) fn sides(&self) -> (Self, Self) {
        let side = |sign: i64| {
            let terms = self.terms().filter(|(_, coefficient)| coefficient.signum() == sign);
            Self(terms.map(|(monomial, coefficient)| (monomial.clone(), coefficient.abs())).collect())
        };
        (side(1), side(-1))
    }

    pub(crate) fn constant_term(&self) -> i64 {
        self.0.get([].as_slice()).copied().unwrap_or(0)
    }

    pub(crate) fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.0.keys().flatten()
    }

    /// Whether some term of the index has a choice between two values.
    pub(crate) fn has_choice(&self) -> bool {
        self.atoms().any(|atom| matches!(atom, Atom::Select(_)))
    }

    /// Whether the index is one atom, with a coefficient of 1.
    pub(crate) fn is_single_atom(&self) -> bool {
        let mut terms = self.terms();
        matches!((terms.next(), terms.next()), (Some((monomial, 1)), None) if monomial.len() == 1)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    pub fn as_affine(&self) -> Option<Affine> {
        self.terms().try_fold(Affine::default(), |sum, (monomial, coefficient)| match monomial.as_slice() {
            [] => Some(sum + coefficient),
            [Atom::Var(var)] => Some(sum + Affine::from(*var) * coefficient),
            _ => None,
        })
    }

    pub(crate) fn degree(&self) -> usize {
        self.0.keys().map(Vec::len).max().unwrap_or(0)
    }

    /// A measure of how many atoms it takes to write the index.
    pub(crate) fn size(&self) -> usize {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(_) => 1,
            Atom::Select(select) => select.0.size() + select.1.size() + select.2.size(),
            Atom::Quotient(numerator, ..) => 1 + numerator.size(),
            Atom::Data(value) => value.size(),
        };
        1 + self.atoms().map(of_atom).sum::<usize>()
    }

    pub(crate) fn any_var(&self, test: &dyn Fn(Var) -> bool) -> bool {
        self.atoms().any(|atom| atom.any_var(test))
    }

    pub(crate) fn vars(&self) -> BTreeSet<Var> {
        let all = RefCell::new(BTreeSet::new());
        self.any_var(&|var| {
            all.borrow_mut().insert(var);
            false
        });
        all.into_inner()
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.any_var(&|known| known == var)
    }

    pub fn is_invariant(&self) -> bool {
        self.atoms().all(Atom::is_invariant)
    }

    /// The values of the index's [`Atom::Data`] atoms, which only ever stand at the top level.
    pub fn data(&self) -> impl Iterator<Item = &Value> {
        self.atoms().filter_map(|atom| if let Atom::Data(value) = atom { Some(&**value) } else { None })
    }

    /// Splits the index into the terms that pass `test` and the others.
    pub(crate) fn partition(&self, test: impl Fn(&Monomial) -> bool) -> (Self, Self) {
        let (passed, others) = self.0.clone().into_iter().partition(|(monomial, _)| test(monomial));
        (Self(passed), Self(others))
    }

    pub(crate) fn map_atoms(&self, change: &mut dyn FnMut(&Atom) -> Index) -> Self {
        let mut sum = Self::default();
        for (monomial, coefficient) in self.terms() {
            let product = monomial.iter().map(&mut *change).reduce(Mul::mul).unwrap_or_else(|| 1.into());
            for (monomial, factor) in product.0 {
                sum.add_term(monomial, coefficient.saturating_mul(factor));
            }
        }
        sum
    }

    fn add_term(&mut self, monomial: Monomial, coefficient: i64) {
        match self.0.entry(monomial) {
            Entry::Vacant(term) if coefficient != 0 => drop(term.insert(coefficient.max(-i64::MAX))),
            Entry::Vacant(_) => {}
            Entry::Occupied(mut term) => match term.get().saturating_add(coefficient).max(-i64::MAX) {
                0 => drop(term.remove()),
                sum => *term.get_mut() = sum,
            },
        }
    }

    pub(crate) fn substitute(&self, value: &dyn Fn(Var) -> Option<Index>) -> Self {
        self.map_atoms(&mut |atom| match atom {
            Atom::Var(var) => value(*var).unwrap_or_else(|| (*var).into()),
            Atom::Select(select) => {
                Self::select(select.0.substitute(value), select.1.substitute(value), select.2.substitute(value))
            }
            Atom::Quotient(numerator, divisor, rounding) => numerator.substitute(value).quotient(*divisor, *rounding),
            Atom::Data(data) => Atom::Data(Arc::new(data.substitute(value))).into(),
        })
    }

    pub fn replace(&self, var: Var, value: &Index) -> Self {
        self.substitute(&|known| (known == var).then(|| value.clone()))
    }

    /// How much the index grows when `var` grows by one, if that is the same everywhere.
    pub fn slope(&self, var: Var) -> Option<Index> {
        let mut slope = Self::default();
        let mentions = |atom: &Atom| atom.any_var(&|known| known == var);
        for (monomial, coefficient) in self.terms().filter(|(monomial, _)| monomial.iter().any(mentions)) {
            if *monomial == [Atom::Var(var)] {
                slope.add_term(Vec::new(), coefficient);
            } else {
                let term = Self::term(monomial.clone(), coefficient);
                slope = slope + term.replace(var, &(Self::from(var) + 1)) - term;
            }
        }
        slope.is_invariant().then_some(slope)
    }

    /// Estimates the index: unknown values count as zero, and a choice as its larger side.
    pub fn evaluate(&self, value: &dyn Fn(Var) -> f64) -> f64 {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(var) => value(*var),
            Atom::Select(select) => select.1.evaluate(value).max(select.2.evaluate(value)),
            Atom::Quotient(numerator, divisor, _) => numerator.evaluate(value) / *divisor as f64,
            Atom::Data(_) => 0.0,
        };
        self.terms().map(|(monomial, c)| c as f64 * monomial.iter().map(of_atom).product::<f64>()).sum()
    }
}

impl From<i64> for Index {
    fn from(constant: i64) -> Self {
        Self::term(Vec::new(), constant)
    }
}

impl From<Atom> for Index {
    fn from(atom: Atom) -> Self {
        Self::term(vec![atom], 1)
    }
}

impl From<Var> for Index {
    fn from(var: Var) -> Self {
        Atom::Var(var).into()
    }
}

impl From<&Affine> for Index {
    fn from(affine: &Affine) -> Self {
        affine.terms().iter().fold(affine.constant.into(), |sum: Self, &(var, c)| sum + Self::from(var) * c)
    }
}

impl From<&Bound> for Index {
    fn from(bound: &Bound) -> Self {
        match bound {
            Bound::Floor(numerator, divisor) => Self::from(numerator).quotient(*divisor, Rounding::Down),
            Bound::Min(parts) => parts.iter().map(Self::from).reduce(Self::min).unwrap_or_default(),
            Bound::Max(parts) => parts.iter().map(Self::from).reduce(Self::max).unwrap_or_default(),
        }
    }
}

impl<T: Into<Index>> Add<T> for Index {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        other.into().0.into_iter().for_each(|(monomial, coefficient)| self.add_term(monomial, coefficient));
        self
    }
}

impl<T: Into<Index>> Sub<T> for Index {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl<T: Into<Index>> Mul<T> for Index {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        if other.as_constant() == Some(1) {
            return self;
        }
        let mut product = Self::default();
        for ((left, a), (right, b)) in self.terms().flat_map(|left| other.terms().map(move |right| (left, right))) {
            let mut monomial = [left.as_slice(), right].concat();
            monomial.sort();
            product.add_term(monomial, a.saturating_mul(b));
        }
        product
    }
}

impl Neg for Index {
    type Output = Self;

    fn neg(mut self) -> Self {
        self.0.values_mut().for_each(|coefficient| *coefficient = coefficient.saturating_neg());
        self
    }
}

/// A test on counters and parameters.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Condition {
    NonNegative(Index),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

impl Condition {
    pub(crate) fn at_least(left: Index, right: Index) -> Self {
        Self::NonNegative(left - right)
    }

    pub(crate) fn equal(left: Index, right: Index) -> Self {
        Self::All(vec![Self::at_least(left.clone(), right.clone()), Self::at_least(right, left)])
    }

    pub(crate) fn negated(&self) -> Self {
        match self {
            Self::NonNegative(value) => Self::NonNegative(-value.clone() - 1),
            Self::All(parts) => Self::Any(parts.iter().map(Self::negated).collect()),
            Self::Any(parts) => Self::All(parts.iter().map(Self::negated).collect()),
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        let decide = |parts: &[Self], decisive: bool| {
            let values: Vec<_> = parts.iter().map(Self::as_constant).collect();
            if values.contains(&Some(decisive)) {
                Some(decisive)
            } else {
                (!values.contains(&None)).then_some(!decisive)
            }
        };
        match self {
            Self::NonNegative(value) => value.as_constant().map(|value| value >= 0),
            Self::All(parts) => decide(parts, false),
            Self::Any(parts) => decide(parts, true),
        }
    }

    /// Every index that the condition compares with zero.
    pub fn operands(&self) -> Vec<&Index> {
        match self {
            Self::NonNegative(value) => vec![value],
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::operands).collect(),
        }
    }

    pub(crate) fn size(&self) -> usize {
        self.operands().into_iter().map(Index::size).sum()
    }

    pub(crate) fn any_var(&self, test: &dyn Fn(Var) -> bool) -> bool {
        self.operands().into_iter().any(|operand| operand.any_var(test))
    }

    pub(crate) fn map(&self, change: &mut dyn FnMut(&Index) -> Index) -> Self {
        match self {
            Self::NonNegative(value) => Self::NonNegative(change(value)),
            Self::All(parts) => Self::All(parts.iter().map(|part| part.map(change)).collect()),
            Self::Any(parts) => Self::Any(parts.iter().map(|part| part.map(change)).collect()),
        }
    }

    pub(crate) fn substitute(&self, value: &dyn Fn(Var) -> Option<Index>) -> Self {
        self.map(&mut |operand| operand.substitute(value))
    }
}
