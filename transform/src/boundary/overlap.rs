//! Tests that nothing which the region writes shares memory with anything else that it uses.

use std::collections::BTreeSet;

use super::in_memory;
use super::params::{Tests, failing};
use crate::model::{ArrayId, Dim, Identity, Kernel};

/// Memory that the region uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Array(ArrayId),
    /// By its place in the guard's list.
    Watched(usize),
}

impl Object {
    fn is_written(self, kernel: &Kernel) -> bool {
        match self {
            Self::Array(array) => kernel[array].written,
            Self::Watched(number) => kernel.guard.watched[number].1,
        }
    }

    fn identity(self, kernel: &Kernel) -> Identity {
        match self {
            Self::Array(array) if kernel[array].has_table() => Identity::Pointed,
            Self::Array(array) => kernel[array].memory().map_or(Identity::Hidden, |memory| memory.identity),
            Self::Watched(number) => {
                let is_name = kernel.guard.watched[number].0.chars().all(|c| c.is_alphanumeric() || c == '_');
                if is_name { Identity::Declared } else { Identity::Pointed }
            }
        }
    }

    fn family(self, kernel: &Kernel) -> Option<usize> {
        let Self::Array(array) = self else { return None };
        kernel[array].memory().filter(|_| !kernel[array].has_table()).map(|memory| memory.family)
    }

    fn is_bounded(self, kernel: &Kernel) -> bool {
        !matches!(self, Self::Array(array) if !kernel[array].is_bounded())
    }

    fn has_table(self, kernel: &Kernel) -> bool {
        matches!(self, Self::Array(array) if kernel[array].has_table())
    }

    fn name(self, kernel: &Kernel) -> &str {
        match self {
            Self::Array(array) => &kernel[array].name,
            Self::Watched(number) => &kernel.guard.watched[number].0,
        }
    }
}

/// The pairs, with a writer among them, that the language allows to overlap.
fn risks(kernel: &Kernel) -> Vec<[Object; 2]> {
    let arrays = in_memory(kernel).map(|(array, _)| Object::Array(array));
    let objects: Vec<_> = arrays.chain((0..kernel.guard.watched.len()).map(Object::Watched)).collect();
    let pairs = objects.iter().enumerate().flat_map(|(at, &a)| objects[at + 1..].iter().map(move |&b| [a, b]));
    let is_risk = |pair: &[Object; 2]| {
        let (kinds, families) = (pair.map(|object| object.identity(kernel)), pair.map(|object| object.family(kernel)));
        pair.iter().any(|object| object.is_written(kernel))
            && !kinds.contains(&Identity::Hidden)
            && kinds.contains(&Identity::Pointed)
            && (families[0].is_none() || families[0] != families[1])
    };
    pairs.filter(is_risk).collect()
}

fn testable_risks(kernel: &Kernel) -> impl Iterator<Item = [Object; 2]> {
    risks(kernel).into_iter().filter(|pair| pair.iter().all(|object| object.is_bounded(kernel)))
}

/// The dependences cover an array of unknown extent against other arrays, but not against what is read only once.
pub fn check(kernel: &Kernel) -> Result<(), String> {
    let is_blind = |&[array, other]: &[Object; 2]| match (array, other) {
        _ if array.is_bounded(kernel) || array.identity(kernel) == Identity::Restricted => false,
        (Object::Array(first), Object::Array(second)) => {
            (array.has_table(kernel) || other.has_table(kernel)) && !kernel.may_overlap_unseen(first, second)
        }
        _ => true,
    };
    if let Some(array) = kernel.arrays.iter().find(|array| array.written && array.has_table() && !array.is_bounded()) {
        return Err(format!(
            "rows of `{}` could share memory, and its subscripts have no known range to test",
            array.name
        ));
    }
    match risks(kernel).into_iter().flat_map(|[a, b]| [[a, b], [b, a]]).find(is_blind) {
        Some([array, other]) => Err(format!(
            "`{}` could overlap `{}`, and its subscripts have no known range to test",
            array.name(kernel),
            other.name(kernel)
        )),
        None => Ok(()),
    }
}

/// The watched scalars whose addresses the guard needs.
pub fn exposed_watches(kernel: &Kernel) -> BTreeSet<usize> {
    let number = |object| if let Object::Watched(number) = object { Some(number) } else { None };
    testable_risks(kernel).flatten().filter_map(number).collect()
}

impl Tests<'_> {
    pub(super) fn require_no_overlap(&mut self) {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let is_flat = |object: &Object| !object.has_table(kernel);
        let (flat_pairs, with_rows): (Vec<_>, Vec<_>) =
            testable_risks(kernel).partition(|pair| pair.iter().all(is_flat));
        let spanned: BTreeSet<_> = flat_pairs.iter().chain(&with_rows).flatten().copied().filter(is_flat).collect();
        let mut lines = Vec::new();
        for &object in &spanned {
            if let Object::Array(array) = object {
                let (address, bytes) =
                    (format!("{nt}call->{nt}a{}", array.0), kernel.model.bytes(kernel[array].element));
                lines.extend(self.span_definition(&self.span(object), &address, &kernel[array].dims, bytes));
            }
        }
        lines.extend(
            flat_pairs.iter().map(|&[a, b]| failing(format!("{nt}overlap({}, {})", self.span(a), self.span(b)))),
        );
        self.section("Nothing that is written overlaps anything else.", lines);

        // A table that is only read can still meet a written array; one that is written can also meet itself.
        let is_at_risk = |&array: &ArrayId| {
            kernel[array].has_table()
                && kernel[array].is_bounded()
                && (kernel[array].written || with_rows.iter().flatten().any(|&object| object == Object::Array(array)))
        };
        let tables: Vec<_> = in_memory(kernel).map(|(array, _)| array).filter(is_at_risk).collect();
        let others = with_rows.iter().flatten().copied().filter(is_flat).collect();
        if !tables.is_empty() {
            self.section(
                "No row that is written overlaps another row, or anything else.",
                self.row_tests(&tables, &others),
            );
        }
    }

    fn span(&self, object: Object) -> String {
        match object {
            Object::Array(array) => format!("{}span{}", self.nt, array.0),
            Object::Watched(number) => format!("{0}call->{0}w{number}", self.nt),
        }
    }

    fn span_definition(&self, name: &str, address: &str, dims: &[Dim], bytes: u32) -> Vec<String> {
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

    fn row_tests(&self, tables: &[ArrayId], others: &BTreeSet<Object>) -> Vec<String> {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let mut lines = vec![format!("{nt}rows {nt}list = {{0, 0, 0}};")];
        for &array in tables {
            lines.extend(self.list_rows(array, &format!("{nt}call->{nt}a{}", array.0), 0));
        }
        for &other in others {
            let written = u8::from(other.is_written(kernel));
            lines.push(format!("{nt}fits &= !{nt}meets_rows(&{nt}list, {}, {written});", self.span(other)));
        }
        if tables.iter().any(|&array| kernel[array].written) {
            lines.push(format!("{nt}fits = {nt}fits && !{nt}rows_overlap(&{nt}list);"));
        }
        lines.push(format!("__builtin_free({nt}list.{nt}all);"));
        lines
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
    fn list_rows(&self, id: ArrayId, address: &str, depth: usize) -> Vec<String> {
        let (nt, kernel) = (self.nt, self.boundary.kernel);
        let array = &kernel[id];
        let table = (depth..array.dims.len()).find(|&at| array.dims[at].is_table);
        let (dims, bytes, written) = match table {
            Some(table) => (&array.dims[depth..=table], kernel.model.pointer, false),
            None => (&array.dims[depth..], kernel.model.bytes(array.element), array.written),
        };
        let span = format!("{nt}part{depth}");
        let mut lines = self.span_definition(&span, address, dims, bytes);
        lines.push(format!("{nt}add_row(&{nt}list, {span}, {}, &{nt}fits);", u8::from(written)));
        if let Some(table) = table {
            let (loops, offset) = self.loops_over(dims, depth);
            lines.extend(loops);
            lines.extend(self.list_rows(id, &format!("((void **){address})[{offset}]"), table + 1));
        }
        let body = lines.into_iter().map(|line| format!("    {line}"));
        ["{".into()].into_iter().chain(body).chain(["}".into()]).collect()
    }
}
