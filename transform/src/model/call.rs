//! What is known of one call of a region, and which of the guard's tests it fails.

use std::collections::{BTreeMap, BTreeSet};

use super::{Atom, Condition, Index, Kernel, Limit, Object, Param, Rounding, Source};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::types::Scalar;

/// The values of C expressions where a region starts, by their texts. An address is a number too.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CallValues(BTreeMap<String, i64>);

/// A test of the guard that a call fails.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FailedTest {
    /// The parameters are in a set that they must not be in.
    Excluded(Polyhedron),
    Overflow(BTreeSet<Var>),
    Overlap([Object; 2]),
}

/// The C text of the number of bytes by which a pointer is after another.
pub fn distance_text(pointer: &str, base: &str) -> String {
    format!("((long)((unsigned long){pointer} - (unsigned long){base}))")
}

/// The name of the parameter that says whether a pointer points to a function.
pub fn target_name(pointer: &str, function: &str) -> String {
    format!("({pointer} == {function})")
}

impl Param {
    /// The pointer and the function, if its name is a [`target_name`].
    pub(crate) fn call_target(&self) -> Option<(&str, &str)> {
        let is_test = self.ty == Scalar::Bool;
        self.name.strip_prefix('(')?.strip_suffix(')')?.split_once(" == ").filter(|_| is_test)
    }
}

impl CallValues {
    pub fn set(&mut self, text: &str, value: i64) {
        self.0.insert(text.into(), value);
    }

    pub fn get(&self, text: &str) -> Option<i64> {
        let distance = || {
            let mut pairs = self.0.iter().flat_map(|pointer| self.0.iter().map(move |base| (pointer, base)));
            pairs
                .find(|(pointer, base)| distance_text(pointer.0, base.0) == text)
                .map(|(pointer, base)| pointer.1.wrapping_sub(*base.1))
        };
        self.0.get(text).copied().or_else(|| text.starts_with("((long)(").then(distance).flatten())
    }
}

impl Kernel {
    pub(crate) fn param_in(&self, var: Var, call: &CallValues) -> Option<i64> {
        let Var::Param(number) = var else { return None };
        let param = &self.params[number as usize];
        match &param.source {
            Source::Text(text) => call.get(text).or(param.hint),
            Source::Product(product) => self.index_in(product, call),
            Source::Operation(op, left, right) => {
                op.on_integers(self.index_in(left, call)?, self.index_in(right, call)?)
            }
            Source::Least(_) | Source::Greatest(_) => None,
        }
    }

    fn index_in(&self, index: &Index, call: &CallValues) -> Option<i64> {
        let of_atom = |atom: &Atom| match atom {
            Atom::Var(var) => self.param_in(*var, call),
            Atom::Select(select) => {
                self.index_in(if self.holds_in(&select.0, call)? { &select.1 } else { &select.2 }, call)
            }
            Atom::Quotient(numerator, divisor, Rounding::Down) => {
                Some(self.index_in(numerator, call)?.div_euclid(*divisor))
            }
            Atom::Quotient(numerator, divisor, Rounding::TowardZero) => Some(self.index_in(numerator, call)? / divisor),
            Atom::Data(_) => None,
        };
        index.terms().try_fold(0_i64, |sum, (monomial, coefficient)| {
            sum.checked_add(monomial.iter().try_fold(coefficient, |product, atom| product.checked_mul(of_atom(atom)?))?)
        })
    }

    fn holds_in(&self, condition: &Condition, call: &CallValues) -> Option<bool> {
        condition.map(&mut |operand| self.index_in(operand, call).map_or(operand.clone(), Index::from)).as_constant()
    }

    /// The first test that a call surely fails. The tests of rows, of subscripts in memory and of data are not known here.
    pub fn failed_test(&self, call: &CallValues) -> Option<FailedTest> {
        let required = self.guard.runs.constraints().iter().chain(self.context.constraints());
        let mut excluded = required.map(|it| Polyhedron::from_iter([it.negated()])).chain(self.guard.excluded.clone());
        let holds = |constraint: &Affine| self.index_in(&constraint.into(), call).is_some_and(|value| value >= 0);
        let overflow = || self.guard.limits.iter().find(|limit| self.exceeds(limit, call) == Some(true));
        let in_set = excluded.find(|set| set.constraints().iter().all(holds)).map(FailedTest::Excluded);
        let sizes = in_set.or_else(|| overflow().map(|limit| FailedTest::Overflow(limit.vars().collect())));
        sizes.or_else(|| self.overlaps(call).first().copied().map(FailedTest::Overlap))
    }

    fn exceeds(&self, limit: &Limit, call: &CallValues) -> Option<bool> {
        let (mut low, mut high) = (Index::default(), Index::default());
        for (stride, range) in &limit.terms {
            (low, high) =
                (low + stride.clone() * Index::from(&range.first), high + stride.clone() * Index::from(&range.last));
        }
        Some(self.index_in(&low, call)? < limit.least || self.index_in(&high, call)? > limit.greatest)
    }

    /// The pairs that the guard compares, and that surely overlap.
    pub(crate) fn overlaps(&self, call: &CallValues) -> Vec<[Object; 2]> {
        let overlap = |&[a, b]: &[Object; 2]| match self.span_in(a, call).zip(self.span_in(b, call)) {
            Some((first, second)) => {
                first[0] < second[1]
                    && second[0] < first[1]
                    && self.are_side_by_side([a, b], second[0].wrapping_sub(first[0]), call) != Some(true)
            }
            // With sizes that are not known, arrays that start together and are walked alike still overlap.
            None => {
                self.address_in(a, call).is_some_and(|start| Some(start) == self.address_in(b, call))
                    && self.start_alike(a, b)
            }
        };
        self.testable_pairs().filter(overlap).collect()
    }

    /// Whether two blocks of rows, whose first bytes are so far apart, are in different columns.
    fn are_side_by_side(&self, pair: [Object; 2], apart: i64, call: &CallValues) -> Option<bool> {
        let [first, second] =
            pair.map(|object| object.rows(self).map(|sizes| sizes.map(|size| self.index_in(&size, call))));
        let ([pitch, width], [other_pitch, other_width]) = (first?, second?);
        let column = apart.checked_rem_euclid(pitch.filter(|&it| it > 0 && pitch == other_pitch)?)?;
        Some(column >= width? && other_width? <= pitch? - column)
    }

    fn start_alike(&self, first: Object, second: Object) -> bool {
        let (Object::Array(first), Object::Array(second)) = (first, second) else { return false };
        let starts =
            |array| self[array].dims.iter().map(|dim| dim.range.as_ref().map(|it| &it.first)).collect::<Vec<_>>();
        !self[first].has_table() && starts(first) == starts(second)
    }

    /// The text by which a call knows an object's address.
    pub(crate) fn address_text(&self, object: Object) -> String {
        match object {
            Object::Array(array) => {
                let address = self[array].memory().map_or("", |memory| &memory.address);
                address.strip_prefix("(unsigned long)").filter(|rest| !rest.contains('+')).unwrap_or(address).into()
            }
            Object::Preloaded(_) => format!("&{}", object.name(self)),
        }
    }

    pub(crate) fn address_in(&self, object: Object, call: &CallValues) -> Option<i64> {
        call.get(&self.address_text(object))
    }

    /// The first byte of an object that is used, and the byte after the last. A scalar that is read once counts as one byte.
    pub(crate) fn span_in(&self, object: Object, call: &CallValues) -> Option<[i64; 2]> {
        let start = self.address_in(object, call).filter(|_| !object.has_table(self))?;
        let Object::Array(array) = object else { return Some([start, start.checked_add(1)?]) };
        let bytes = i64::from(self.model.bytes(self[array].element));
        self[array].dims.iter().try_fold([start, start.checked_add(bytes)?], |[low, high], dim| {
            let end = |end| self.index_in(&(dim.stride.clone() * Index::from(end) * bytes), call);
            let (first, last) = (end(&dim.range.as_ref()?.first)?, end(&dim.range.as_ref()?.last)?);
            Some([low.checked_add(first.min(last))?, high.checked_add(first.max(last))?])
        })
    }

    /// The parameters that are read from the source, and that these are or are derived from.
    pub(crate) fn sources_of(&self, vars: impl IntoIterator<Item = Var>) -> BTreeSet<Var> {
        let sources = |var: Var| match var {
            Var::Param(number) => match &self.params[number as usize].source {
                Source::Text(_) => [var].into(),
                Source::Product(product) => self.sources_of(product.vars()),
                Source::Operation(_, left, right) => self.sources_of(&left.vars() | &right.vars()),
                Source::Least(_) | Source::Greatest(_) => BTreeSet::new(),
            },
            _ => BTreeSet::new(),
        };
        vars.into_iter().flat_map(sources).collect()
    }
}
