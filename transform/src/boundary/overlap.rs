//! Tests that nothing which the region writes shares memory with anything else that it uses.

use std::collections::BTreeSet;

use super::params::{Tests, failing};
use super::{GuardError, in_memory};
use crate::model::{AliasClass, ArrayId, Dim, Index, Kernel, Object};
use crate::print::Expression;

/// Refuses an array of unknown extent whose overlap nothing would notice. The dependences cover such an array against
/// other arrays, but not against what is read only once.
pub fn check(kernel: &Kernel) -> Result<(), GuardError> {
    let is_untestable = |&[array, other]: &[Object; 2]| match (array, other) {
        _ if array.is_bounded(kernel) || array.identity(kernel) == AliasClass::Restricted => false,
        (Object::Array(first), Object::Array(second)) => {
            (array.has_table(kernel) || other.has_table(kernel)) && !kernel.may_alias_unchecked(first, second)
        }
        _ => true,
    };
    if let Some(array) = kernel.arrays.iter().find(|array| array.written && array.has_table() && !array.is_bounded()) {
        return Err(GuardError::UntestableRows(array.name.clone()));
    }
    match kernel.may_alias_pairs().into_iter().flat_map(|[a, b]| [[a, b], [b, a]]).find(is_untestable) {
        Some([array, other]) => {
            Err(GuardError::UntestableOverlap { array: array.name(kernel).into(), other: other.name(kernel).into() })
        }
        None => Ok(()),
    }
}

/// The preloaded scalars whose addresses the guard needs.
pub fn tested_preloads(kernel: &Kernel) -> BTreeSet<usize> {
    let number = |object| if let Object::Preloaded(number) = object { Some(number) } else { None };
    kernel.testable_pairs().flatten().filter_map(number).collect()
}

impl Tests<'_> {
    /// Adds all the overlap tests. A test that reads memory comes after those which show that the loops do not change
    /// its bounds.
    pub(super) fn require_no_overlap(&mut self, work: Option<Expression>) {
        let kernel = self.boundary.kernel;
        let is_flat = |object: &Object| !object.has_table(kernel);
        let is_scanned = |object: &Object| matches!(object, Object::Array(array) if kernel.is_scanned_for(*array));
        let (flat_pairs, with_rows): (Vec<_>, Vec<_>) =
            kernel.testable_pairs().partition(|pair| pair.iter().all(is_flat));
        let (scanned, plain): (Vec<_>, Vec<_>) = flat_pairs.into_iter().partition(|pair| pair.iter().any(is_scanned));
        self.require_apart(&plain);
        self.make_checks(); // Before anything else is read, since a failure may keep the original from reading it.
        self.find_extremes();
        self.require_apart(&scanned);

        // A table that is only read can still meet a written array; one that is written can also meet itself.
        let needs_row_test = |&array: &ArrayId| {
            kernel[array].has_table()
                && kernel[array].is_bounded()
                && (kernel[array].written || with_rows.iter().flatten().any(|&object| object == Object::Array(array)))
        };
        let tables: Vec<_> = in_memory(kernel).map(|(array, _)| array).filter(needs_row_test).collect();
        let others: BTreeSet<_> = with_rows.iter().flatten().copied().filter(is_flat).collect();
        if !tables.is_empty() {
            let lines = [self.define_spans(others.iter().copied()), self.row_tests(&tables, &others, work)].concat();
            self.section("No row that is written overlaps another row, or anything else.", lines);
        }
    }

    /// Adds a test that the objects of each pair do not overlap. No object may have a table.
    pub(super) fn require_apart(&mut self, pairs: &[[Object; 2]]) {
        let mut lines = self.define_spans(pairs.iter().flatten().copied());
        let test = |&pair: &[Object; 2]| {
            let (nt, spans) = (self.nt, pair.map(|object| self.span(object)).join(", "));
            let rows = |[pitch, width]: [Index; 2]| format!("{}, {}", self.polynomial(&pitch), self.polynomial(&width));
            failing(match pair.map(|object| object.rows(self.boundary.kernel)) {
                [Some(a), Some(b)] => {
                    format!("{nt}overlap({spans}) && !{nt}side_by_side({spans}, {}, {})", rows(a), rows(b))
                }
                _ => format!("{nt}overlap({spans})"),
            })
        };
        lines.extend(pairs.iter().map(test));
        // A span that has overflowed shows nothing.
        lines.extend((!lines.is_empty()).then(|| failing(format!("!{}fits", self.nt))));
        self.section("Nothing that is written overlaps anything else.", lines);
    }

    fn define_spans(&mut self, objects: impl Iterator<Item = Object>) -> Vec<String> {
        let (nt, kernel, mut lines) = (self.nt, self.boundary.kernel, Vec::new());
        for object in objects {
            if let Object::Array(array) = object
                && self.spanned.insert(array)
            {
                let (address, bytes) =
                    (format!("{nt}call->{nt}a{}", array.0), kernel.model.bytes(kernel[array].element));
                lines.extend(self.span_definition(&self.span(object), &address, &kernel[array].dims, bytes));
            }
        }
        lines
    }

    pub(super) fn span(&self, object: Object) -> String {
        match object {
            Object::Array(array) => format!("{}span{}", self.nt, array.0),
            Object::Preloaded(number) => format!("{0}call->{0}w{number}", self.nt),
        }
    }

    pub(super) fn span_definition(&self, name: &str, address: &str, dims: &[Dim], bytes: u32) -> Vec<String> {
        let nt = self.nt;
        let widen = |dim: &Dim| {
            let range = dim.range.as_ref()?;
            let (first, last, stride) =
                (self.bound(&range.first), self.bound(&range.last), self.polynomial(&dim.stride));
            Some(format!("{nt}widen(&{name}, {first}, {last}, {stride}, {bytes}, &{nt}fits);"))
        };
        let start = format!("{nt}span {name} = {nt}span_at((unsigned long){address}, {bytes});");
        std::iter::once(start).chain(dims.iter().filter_map(widen)).collect()
    }
}
