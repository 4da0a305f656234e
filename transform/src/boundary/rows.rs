//! Tests that no written row of a table of pointers shares memory with another row, or with anything else.
//!
//! One pass over the rows settles it if the written ones rise in memory and lie apart from the rest, or lie only
//! between their own tables. Otherwise the rows are listed in scratch memory and sorted.

use std::collections::BTreeSet;

use super::params::Tests;
use crate::ast::BinaryOp;
use crate::geometry::Var;
use crate::model::{ArrayId, Dim, Object};
use crate::print::{Expression, Formulas, list};

/// One of an array's tables, or its rows.
struct Level {
    is_written: bool,
    /// The array, if that is written and this is not its first table.
    within: Option<ArrayId>,
}

impl Tests<'_> {
    /// The lines that test the rows of `tables`. Given `work`, a number of iterations, the test fails rather than cost
    /// much beside them.
    pub(super) fn row_tests(
        &self,
        tables: &[ArrayId],
        others: &BTreeSet<Object>,
        work: Option<Expression>,
    ) -> Vec<String> {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let other = |&other: &Object| format!("{{{}, {}, 0}}, ", self.span(other), u8::from(other.is_written(kernel)));
        let rows = tables.iter().map(|&array| self.row_count(array));
        let rows = rows.reduce(|all, more| self.checked("add", all, more)).unwrap_or(Expression::number(0));
        let work = work.map_or("__LONG_MAX__".into(), |work| work.to_string());
        let (mut listings, mut levels) = (Vec::new(), Vec::new());
        for &array in tables {
            let listing = self.list_rows(array, &format!("{nt}call->{nt}a{}", array.0), 0, others.len(), &mut levels);
            listings.extend(listing.into_iter().map(|line| format!("    {line}")));
        }
        let (count, others) = (levels.len(), others.iter().map(other).collect::<String>());
        let level = |Level { is_written, within }: &Level| {
            format!("{{{{~0UL, 0}}, {}, {}}}", u8::from(*is_written), within.map_or(0, |array| array.0 + 1))
        };
        let levels = list(levels.iter().map(level));
        let start = [
            format!("const {nt}row {nt}others[] = {{{others}{{{{0, 0}}, 0, 0}}}};"),
            format!("{nt}row {nt}levels[] = {{{levels}}};"),
            format!("{nt}rows {nt}list;"),
            format!("{nt}start_rows(&{nt}list, {rows}, {work}, &{nt}fits);"),
            "do {".into(),
        ];
        let again =
            format!("{nt}must_list_rows(&{nt}list, {nt}levels, {count}, __builtin_frame_address(0), &{nt}fits)");
        start.into_iter().chain(listings).chain([format!("}} while ({again});")]).collect()
    }

    /// The number of rows at an array's last level.
    fn row_count(&self, array: ArrayId) -> Expression {
        let dims = &self.boundary.kernel[array].dims;
        let last = dims.iter().rposition(|dim| dim.is_table).expect("only arrays with tables have rows to list");
        self.volume(dims[..=last].iter().flat_map(|dim| &dim.range))
    }

    /// The heads of loops over the ranges of `dims`, which are numbered from `depth`, and the offset that they reach.
    pub(super) fn loops_over(&self, dims: &[Dim], depth: usize) -> (Vec<String>, String) {
        let (nt, mut heads, mut offsets) = (self.nt, Vec::new(), Vec::new());
        for (at, dim) in (depth..).zip(dims) {
            let Some(range) = &dim.range else { continue };
            let (i, first, last) = (format!("{nt}i{at}"), self.bound(&range.first), self.bound(&range.last));
            heads.push(format!("for (long {i} = {first}; {nt}fits && {i} <= {last}; {i}++)"));
            let is_unit = dim.stride.as_constant() == Some(1);
            offsets.push(if is_unit { i } else { format!("{i} * ({})", self.polynomial(&dim.stride)) });
        }
        (heads, offsets.join(" + "))
    }

    /// A block that lists the memory at `address`, to which the dimensions from `depth` on apply, and all that it leads to.
    /// `levels` learns of each level.
    fn list_rows(
        &self,
        id: ArrayId,
        address: &str,
        depth: usize,
        others: usize,
        levels: &mut Vec<Level>,
    ) -> Vec<String> {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let array = &kernel[id];
        let table = (depth..array.dims.len()).find(|&at| array.dims[at].is_table);
        let (dims, bytes, written) = match table {
            Some(table) => (&array.dims[depth..=table], kernel.model.pointer, false),
            None => (&array.dims[depth..], kernel.model.bytes(array.element), array.written),
        };
        let (span, level) = (format!("{nt}part{depth}"), levels.len());
        levels.push(Level { is_written: written, within: (array.written && depth > 0).then_some(id) });
        let mut lines = self.span_definition(&span, address, dims, bytes);
        lines.push(format!("{nt}add_row(&{nt}list, {span}, &{nt}levels[{level}], {nt}others, {others}, &{nt}fits);"));
        if let Some(table) = table {
            let (loops, offset) = self.loops_over(dims, depth);
            lines.extend(loops);
            lines.extend(self.is_used_row(id, table).map(|is_used| format!("if ({is_used})")));
            lines.extend(self.list_rows(id, &format!("((void **){address})[{offset}]"), table + 1, others, levels));
        }
        let body = lines.into_iter().map(|line| format!("    {line}"));
        ["{".into()].into_iter().chain(body).chain(["}".into()]).collect()
    }

    fn is_used_row(&self, array: ArrayId, dim: usize) -> Option<Expression> {
        let name = |var| match var {
            Var::OtherLoop(dim) => format!("{}i{dim}", self.nt),
            _ => self.name(var),
        };
        let sets = self.boundary.kernel.guard.used_rows.get(&(array, dim))?.iter();
        let each = sets.map(|set| Formulas::new(self.support, &name).polyhedron(set));
        Some(Expression::joined(BinaryOp::Or, each.collect()))
    }
}
