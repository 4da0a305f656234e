//! Integer variables and their affine combinations.

use std::ops::{Add, Mul, Neg, Sub};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Var {
    /// A loop's counter: that of a source loop in the model, and of a scheduled loop afterwards.
    Loop(u32),
    /// A loop's counter in the second of two iterations that are compared.
    OtherLoop(u32),
    /// A value that is fixed while the region runs.
    Param(u32),
    /// An existential variable: a quotient, or a value read from memory.
    Local(u32),
    OtherLocal(u32),
    /// The unknown of one query, such as the subscript whose range is wanted.
    Query,
}

impl Var {
    pub(crate) fn is_param(self) -> bool {
        matches!(self, Self::Param(_))
    }

    pub fn other(self) -> Self {
        match self {
            Self::Loop(index) => Self::OtherLoop(index),
            Self::Local(index) => Self::OtherLocal(index),
            fixed => fixed,
        }
    }
}

/// An affine expression. As a constraint, it stands for `self >= 0`.
///
/// Arithmetic saturates. Inputs are kept far below that, and the back end refuses coefficients that are not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Affine {
    /// The terms, sorted by variable, with no zero coefficient.
    terms: Vec<(Var, i64)>,
    pub constant: i64,
}

impl Affine {
    pub fn terms(&self) -> &[(Var, i64)] {
        &self.terms
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> + '_ {
        self.terms.iter().map(|&(var, _)| var)
    }

    pub fn coefficient(&self, var: Var) -> i64 {
        self.terms.iter().find(|&&(known, _)| known == var).map_or(0, |&(_, coefficient)| coefficient)
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.coefficient(var) != 0
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn without(&self, var: Var) -> Self {
        Self { terms: self.terms.iter().copied().filter(|&(known, _)| known != var).collect(), constant: self.constant }
    }

    /// Replaces, all at once, each variable for which `value` has an answer.
    pub(crate) fn substitute(&self, value: &dyn Fn(Var) -> Option<Affine>) -> Self {
        self.terms.iter().fold(Self::from(self.constant), |sum, &(var, coefficient)| {
            sum + value(var).unwrap_or_else(|| var.into()) * coefficient
        })
    }

    pub fn replace(&self, var: Var, value: &Affine) -> Self {
        match self.coefficient(var) {
            0 => self.clone(),
            coefficient => self.without(var) + value.clone() * coefficient,
        }
    }

    pub fn other(&self) -> Self {
        self.substitute(&|var| Some(var.other().into()))
    }

    /// The constraint that holds exactly where this one does not.
    pub fn negated(&self) -> Self {
        -self.clone() - 1
    }

    /// An equivalent constraint on integers, whose coefficients share no factor.
    pub fn reduced(mut self) -> Self {
        let factor = self.terms.iter().fold(0, |factor, &(_, coefficient)| num_integer::gcd(factor, coefficient));
        if factor > 1 {
            self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient /= factor);
            self.constant = self.constant.div_euclid(factor);
        }
        self
    }

    pub fn evaluate(&self, value: &dyn Fn(Var) -> f64) -> f64 {
        self.terms.iter().fold(self.constant as f64, |sum, &(var, coefficient)| sum + coefficient as f64 * value(var))
    }
}

impl From<i64> for Affine {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<Var> for Affine {
    fn from(var: Var) -> Self {
        Self { terms: vec![(var, 1)], constant: 0 }
    }
}

fn symmetric(value: i64) -> i64 {
    value.max(-i64::MAX)
}

impl<T: Into<Affine>> Add<T> for Affine {
    type Output = Self;

    fn add(mut self, other: T) -> Self {
        let other = other.into();
        for (var, coefficient) in other.terms {
            match self.terms.binary_search_by_key(&var, |&(known, _)| known) {
                Ok(at) => self.terms[at].1 = symmetric(self.terms[at].1.saturating_add(coefficient)),
                Err(at) => self.terms.insert(at, (var, coefficient)),
            }
        }
        self.terms.retain(|&(_, coefficient)| coefficient != 0);
        self.constant = symmetric(self.constant.saturating_add(other.constant));
        self
    }
}

impl<T: Into<Affine>> Sub<T> for Affine {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        self + -other.into()
    }
}

impl Mul<i64> for Affine {
    type Output = Self;

    fn mul(mut self, factor: i64) -> Self {
        if factor == 0 {
            return Self::default();
        }
        self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient = symmetric(coefficient.saturating_mul(factor)));
        self.constant = symmetric(self.constant.saturating_mul(factor));
        self
    }
}

impl Neg for Affine {
    type Output = Self;

    fn neg(self) -> Self {
        self * -1
    }
}
