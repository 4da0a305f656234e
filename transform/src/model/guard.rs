//! What must be tested at run time for the model to mean what the source does.

use std::collections::{BTreeMap, BTreeSet};

use super::{AliasClass, ArrayId, Dim, Index, Kernel, Statement};
use crate::geometry::{Polyhedron, Range, Var};

#[derive(Clone, Debug, Default)]
pub struct Guard {
    /// Constant C conditions on types and macros.
    pub build: Vec<String>,
    /// The checks to make, in order, while the arguments are evaluated.
    pub entry_checks: Vec<EntryCheck>,
    /// The parameter values for which the main loops run at all.
    pub runs: Polyhedron,
    /// Parameter values for which a counter or index would wrap.
    pub excluded: Vec<Polyhedron>,
    pub limits: Vec<Limit>,
    /// C expressions for scalars and pointers that are read once, and whether the region assigns them.
    pub preloaded: Vec<(String, bool)>,
    /// Parameters from calls of libm that the site makes ahead of others. Only a normal number shows that such a call
    /// has set no `errno` out of turn.
    pub early_libm_results: Vec<usize>,
    /// The entries of a table that the loops use, where they skip some, as a stencil skips corners. The key is the array
    /// and the table's dimension, and [`Var::OtherLoop`] stands for the subscript in each dimension.
    pub used_rows: BTreeMap<(ArrayId, usize), Vec<Polyhedron>>,
    /// A table whose rows the guard could compare only in a build with other constants.
    pub unreadable_table: Option<ArrayId>,
    /// The source's checks for failure, in order. Each is an `if` with no body, whose condition must never hold. They are
    /// in the same loops.
    pub checks: Vec<Statement>,
    /// Local variables that the region reads, that no pointer reaches, and that may have no value where it starts.
    pub unset_variables: BTreeSet<String>,
}

/// One step towards evaluating the arguments without reading anything that the original would not.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryCheck {
    /// The original evaluates these C expressions if the parameters are in one of the sets.
    Reads { texts: Vec<String>, sets: Vec<Polyhedron>, otherwise: ReadFallback },
    /// The parameters are in none of the sets, and the sums keep their limits.
    NoWrap { excluded: Vec<Polyhedron>, limits: Vec<Limit>, is_signed: bool },
    /// No store to the first object can have changed the second, on whose value a later read relies.
    Apart(Object, Object),
}

/// What happens when an expression may not be evaluated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReadFallback {
    /// The argument is zero, since nothing needs its value.
    Zero,
    RunOriginal,
}

/// The requirement that a sum stays between two numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// The terms of the sum. Each is a stride, which is not negative, times a value in a range.
    pub terms: Vec<(Index, Range)>,
    pub least: i64,
    pub greatest: i64,
}

impl Limit {
    pub(crate) fn vars(&self) -> impl Iterator<Item = Var> {
        let indices = |(stride, range): &(Index, Range)| [stride.clone(), (&range.first).into(), (&range.last).into()];
        self.terms.iter().flat_map(indices).flat_map(|index| index.vars())
    }
}

/// Memory that the region uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Object {
    Array(ArrayId),
    /// A scalar or pointer that is read once, by its place in [`Guard::preloaded`].
    Preloaded(usize),
}

impl Object {
    pub(crate) fn is_written(self, kernel: &Kernel) -> bool {
        match self {
            Self::Array(array) => kernel[array].written,
            Self::Preloaded(number) => kernel.guard.preloaded[number].1,
        }
    }

    pub fn identity(self, kernel: &Kernel) -> AliasClass {
        match self {
            Self::Array(array) if kernel[array].has_table() => AliasClass::Pointed,
            Self::Array(array) => kernel[array].memory().map_or(AliasClass::Hidden, |memory| memory.identity),
            Self::Preloaded(number) => {
                let is_name = kernel.guard.preloaded[number].0.chars().all(|c| c.is_alphanumeric() || c == '_');
                if is_name { AliasClass::Declared } else { AliasClass::Pointed }
            }
        }
    }

    fn family(self, kernel: &Kernel) -> Option<usize> {
        let Self::Array(array) = self else { return None };
        kernel[array].memory().filter(|_| !kernel[array].has_table()).map(|memory| memory.family)
    }

    /// Whether the language allows two objects to share memory.
    pub(crate) fn may_overlap(self, other: Self, kernel: &Kernel) -> bool {
        let (kinds, family) = ([self, other].map(|object| object.identity(kernel)), self.family(kernel));
        !kinds.contains(&AliasClass::Hidden)
            && kinds.contains(&AliasClass::Pointed)
            && (family.is_none() || family != other.family(kernel))
    }

    pub(crate) fn is_bounded(self, kernel: &Kernel) -> bool {
        !matches!(self, Self::Array(array) if !kernel[array].is_bounded())
    }

    /// For a block of rows that may have gaps between them: the bytes from one row to the next, and those of a row.
    pub(crate) fn rows(self, kernel: &Kernel) -> Option<[Index; 2]> {
        let Self::Array(array) = self else { return None };
        let (rows, columns) = kernel[array].dims.split_first().filter(|_| !kernel[array].has_table())?;
        let mut width = Index::from(1);
        for Dim { stride, range, .. } in columns {
            let range = range.as_ref()?;
            width = width
                + (Index::from(&range.last) - Index::from(&range.first)) * stride.as_constant().filter(|&it| it > 0)?;
        }
        let bytes = i64::from(kernel.model.bytes(kernel[array].element));
        (rows.stride != width).then(|| [rows.stride.clone() * bytes, width * bytes])
    }

    pub(crate) fn has_table(self, kernel: &Kernel) -> bool {
        matches!(self, Self::Array(array) if kernel[array].has_table())
    }

    pub fn name(self, kernel: &Kernel) -> &str {
        match self {
            Self::Array(array) => &kernel[array].name,
            Self::Preloaded(number) => &kernel.guard.preloaded[number].0,
        }
    }
}

impl Kernel {
    /// The pairs, with a writer among them, that the language allows to overlap.
    pub(crate) fn may_alias_pairs(&self) -> Vec<[Object; 2]> {
        let arrays = (0..self.arrays.len()).map(ArrayId).filter(|&it| self[it].memory().is_some()).map(Object::Array);
        let objects: Vec<_> = arrays.chain((0..self.guard.preloaded.len()).map(Object::Preloaded)).collect();
        let pairs = objects.iter().enumerate().flat_map(|(at, &a)| objects[at + 1..].iter().map(move |&b| [a, b]));
        pairs.filter(|&[a, b]| (a.is_written(self) || b.is_written(self)) && a.may_overlap(b, self)).collect()
    }

    /// Those that the guard compares.
    pub(crate) fn testable_pairs(&self) -> impl Iterator<Item = [Object; 2]> {
        self.may_alias_pairs().into_iter().filter(|pair| pair.iter().all(|object| object.is_bounded(self)))
    }
}
