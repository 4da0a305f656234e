//! Finds the dimensions hidden in flat subscripts: `a[i * lda + j]` is `a[i][j]` with the strides `lda` and 1.
//!
//! Any split gives the same addresses. A good one has affine subscripts, and rows that do not run into each other.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::model::{Atom, Index, Monomial};
use crate::normalise::limits;

/// Which multipliers of counters are taken for strides.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StrideHeuristic {
    /// Variable multipliers and large constants.
    All,
    Variable,
    /// Multipliers without their constant terms: in `a[i * n + i + j]` the stride may be `n`, and not `n + 1`.
    Products,
    AsWritten,
}

impl StrideHeuristic {
    pub const PREFERRED: [Self; 4] = [Self::All, Self::Variable, Self::Products, Self::AsWritten];
}

/// The polynomial of parameters that multiplies each counter, or other value that changes.
fn coefficients(subscript: &Index) -> BTreeMap<Monomial, Index> {
    let mut all: BTreeMap<Monomial, Index> = BTreeMap::new();
    for (monomial, coefficient) in subscript.terms() {
        let (fixed, varying): (Monomial, Monomial) = monomial.iter().cloned().partition(Atom::is_invariant);
        if !varying.is_empty() {
            let sum = all.entry(varying).or_default();
            *sum = sum.clone() + Index::term(fixed, coefficient);
        }
    }
    all
}

fn leading_term(index: &Index) -> Option<(&Monomial, i64)> {
    index.terms().max_by_key(|(monomial, coefficient)| (monomial.len(), *coefficient > 0, Reverse(*monomial)))
}

/// The strides, largest first and ending in 1.
pub fn find(subscripts: &[&Index], kind: StrideHeuristic) -> Vec<Index> {
    // For each polynomial without its common factor: the factor that all its uses share, and the outermost term it
    // multiplies.
    let mut seen: BTreeMap<Index, (i64, Monomial)> = BTreeMap::new();
    for (varying, coefficient) in subscripts.iter().flat_map(|subscript| coefficients(subscript)) {
        let (constant, products) = coefficient.partition(Vec::is_empty);
        let coefficient = match kind {
            StrideHeuristic::All | StrideHeuristic::Variable => products + constant,
            StrideHeuristic::Products => products,
            StrideHeuristic::AsWritten => break,
        };
        // Nothing tells whether `w - k` or `k - w` is the positive one, but most subscripts rise with their counters.
        let is_reversed = seen.contains_key(&-coefficient.clone());
        let sign = if is_reversed { -1 } else { leading_term(&coefficient).map_or(1, |(_, leading)| leading.signum()) };
        let factor = match coefficient.as_constant() {
            // The multiple of a quotient in `i % 64` is no stride.
            Some(_) if varying.iter().any(|atom| matches!(atom, Atom::Quotient(..))) => continue,
            Some(constant) if kind == StrideHeuristic::All && constant.abs() > limits::SMALL_CONSTANT => 1,
            Some(_) => continue,
            None => coefficient.terms().fold(0, |factor, (_, c)| num_integer::gcd(factor, c)),
        };
        let Some(primitive) = coefficient.exact_quotient(sign * factor) else { continue };
        let (shared, outermost) = seen.entry(primitive).or_insert((factor, varying.clone()));
        (*shared, *outermost) = (num_integer::gcd(*shared, factor), varying.min(outermost.clone()));
    }
    let mut candidates: Vec<_> =
        seen.into_iter().map(|(stride, (factor, outermost))| (stride * factor, outermost)).collect();
    candidates.sort_by_key(|(stride, outermost)| {
        (stride.degree(), stride.terms().count(), stride.as_constant(), Reverse(outermost.clone()))
    });
    let mut strides = vec![Index::from(1)];
    for (stride, _) in candidates {
        // The diagonal `a[i * n + i]` has no stride `n + 1` of its own, nor `a[i * 65]` beside `a[i * 64 + j]`.
        let is_small = |part: &Index| part.as_constant().is_some_and(|value| value.abs() <= limits::SMALL_CONSTANT);
        if !split(&stride, &strides).iter().all(is_small) {
            strides.insert(0, stride);
        }
    }
    strides
}

/// Splits a flat subscript into one for each stride. The last stride is 1.
pub fn split(subscript: &Index, strides: &[Index]) -> Vec<Index> {
    let mut rest = subscript.clone();
    let each = |stride: &Index| {
        let quotient = divide(&rest, stride);
        rest = rest.clone() - quotient.clone() * stride.clone();
        quotient
    };
    strides.iter().map(each).collect()
}

pub fn exact_ratio(larger: &Index, smaller: &Index) -> Option<Index> {
    Some(divide(larger, smaller)).filter(|ratio| ratio.clone() * smaller.clone() == *larger)
}

/// Long division of polynomials, without its remainder.
fn divide(dividend: &Index, divisor: &Index) -> Index {
    const MOST_TERMS: usize = 64;
    let Some((factors, scale)) = leading_term(divisor) else { return Index::default() };
    if *divisor == 1.into() {
        return dividend.clone();
    }
    let over_leading = |(monomial, coefficient): (&Monomial, i64)| {
        let mut others = monomial.clone();
        for factor in factors {
            others.remove(others.iter().position(|atom| atom == factor)?);
        }
        let times = match coefficient % scale {
            0 => coefficient / scale,
            _ if !others.iter().all(Atom::is_invariant) => return None,
            // `128 * i + j - 127` is more likely one row up and one column on.
            _ if factors.is_empty() && others.is_empty() => (coefficient + (scale - 1) / 2).div_euclid(scale),
            _ => coefficient.div_euclid(scale),
        };
        (times != 0).then(|| Index::term(others, times))
    };
    let (mut quotient, mut rest) = (Index::default(), dividend.clone());
    for _ in 0..MOST_TERMS {
        let Some(term) = rest.terms().filter_map(over_leading).max_by_key(Index::degree) else { break };
        rest = rest - term.clone() * divisor.clone();
        quotient = quotient + term;
    }
    quotient
}
