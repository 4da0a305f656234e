//! Gives each store that is still used its array, and each access its final subscripts.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Sizes;
use super::injective::rows_apart;
use super::privatise::Private;
use super::shape::{Level, Shape};
use super::strides::{self, Split};
use crate::ast::VarId;
use crate::geometry::{Affine, Polyhedron, Range};
use crate::model::{Array, ArrayId, Cases, Condition, Dim, Element, Home, Identity, Index, Memory, Rewrite, Statement};
use crate::normalise::draft::{Address, Draft, Store, StoreKind};
use crate::normalise::number::is_piecewise_affine;
use crate::normalise::params::Params;
use crate::normalise::refusal::Refusal;
use crate::normalise::surroundings::Site;
use crate::types::DataModel;

/// One way of writing an element of an array, and the iterations that may use it.
struct Reference {
    subscripts: Vec<Index>,
    iterations: Vec<(Polyhedron, Condition)>,
}

impl Reference {
    /// The affine forms that an index takes where the reference is used, each with its set.
    fn values_of(&self, index: &Index, model: &DataModel) -> Vec<(Polyhedron, Affine)> {
        let mut values = Vec::new();
        for (domain, condition) in &self.iterations {
            let mut cases = Cases::new(model);
            values.extend(cases.of_condition(condition, domain).iter().flat_map(|set| cases.of_index(index, set)));
        }
        values
    }
}

/// A dimension, with the subscript that each reference has in it.
struct Column {
    dim: Dim,
    subscripts: Vec<Index>,
}

pub fn lay_out(
    draft: &mut Draft,
    statements: &mut [Statement],
    private: &Private,
    sizes: &Sizes,
    site: &Site,
) -> Result<Vec<Array>, Refusal> {
    let model = draft.params.model;
    let written: BTreeSet<ArrayId> =
        statements.iter().flat_map(|s| s.action.writes()).map(|target| target.array).collect();
    let (mut arrays, mut renaming) = (Vec::new(), Renaming::default());
    for (id, references) in references(statements) {
        let Store { name, element, kind } = draft.stores[id.0].clone();
        let mut array =
            Array { name, element, dims: Vec::new(), written: written.contains(&id), home: Home::Temporary };
        match (&kind, private.get(&id)) {
            (StoreKind::Memory(address), _) => {
                let columns = in_memory(&mut array, id, address, &references, draft, sizes, site)?;
                for (at, reference) in references.into_iter().enumerate() {
                    let subscripts: Vec<_> = columns.iter().map(|column| column.subscripts[at].clone()).collect();
                    renaming.subscripts.insert(Element { array: id, subscripts: reference.subscripts }, subscripts);
                }
                array.dims = columns.into_iter().map(|column| column.dim).collect();
            }
            (StoreKind::Outer(variable), None) => outer_scalar(&mut array, id, *variable, draft, site),
            (_, loops) => array.dims = temporary_dims(loops.map_or(0, Vec::len), &kind),
        }
        renaming.arrays.insert(id, ArrayId(arrays.len()));
        arrays.push(array);
    }
    for statement in statements {
        statement.action = statement.action.rewrite(&mut renaming);
        statement.accesses = statement.action.accesses(&statement.domain, &model);
    }
    Ok(arrays)
}

fn references(statements: &[Statement]) -> BTreeMap<ArrayId, Vec<Reference>> {
    let mut all: BTreeMap<ArrayId, Vec<Reference>> = BTreeMap::new();
    for statement in statements {
        for (element, condition) in statement.action.uses() {
            let (references, iterations) =
                (all.entry(element.array).or_default(), (statement.domain.clone(), condition));
            match references.iter_mut().find(|known| known.subscripts == element.subscripts) {
                Some(known) if known.iterations.contains(&iterations) => {}
                Some(known) => known.iterations.push(iterations),
                None => {
                    references.push(Reference { subscripts: element.subscripts.clone(), iterations: vec![iterations] })
                }
            }
        }
    }
    all
}

fn temporary_dims(private: usize, kind: &StoreKind) -> Vec<Dim> {
    let lengths = if let StoreKind::Local(lengths) = kind { lengths.as_slice() } else { &[] };
    let ranges = std::iter::repeat_n(None, private).chain(lengths.iter().map(|&length| Some(first_few(length.into()))));
    ranges.map(|range| Dim { stride: 1.into(), is_table: false, range }).collect()
}

fn first_few(length: Affine) -> Range {
    Range { first: Affine::default().into(), last: (length - 1).into() }
}

fn outer_scalar(array: &mut Array, id: ArrayId, variable: VarId, draft: &mut Draft, site: &Site) {
    // As an array it is tested for overlap like any other.
    array.written |= draft.watched.contains(&(array.name.clone(), true));
    draft.watched.retain(|(place, _)| *place != array.name);
    array.home = Home::Memory(Memory {
        address: format!("&{}", array.name),
        family: draft.roots.len() + id.0,
        identity: if site.surroundings.escapes(variable) { Identity::Declared } else { Identity::Hidden },
        is_const: !array.written,
        has_members: false,
        paddable: None,
    });
}

fn in_memory(
    array: &mut Array,
    id: ArrayId,
    address: &Address,
    references: &[Reference],
    draft: &mut Draft,
    sizes: &Sizes,
    site: &Site,
) -> Result<Vec<Column>, Refusal> {
    let mut shape = Shape { draft, site, address };
    let (levels, memory) = (shape.levels(), shape.memory(id.0, array.written));
    let mut splitter = Splitter { references, sizes, params: &mut draft.params };
    for split in Split::PREFERRED {
        let columns = splitter.columns(&levels, split);
        let dims: Vec<Dim> = columns.iter().map(|column| column.dim.clone()).collect();
        let granted = if array.written { rows_apart(&dims, sizes, splitter.params) } else { Some(Default::default()) };
        if let Some(granted) = granted {
            draft.assumptions.extend(granted);
            array.home =
                Home::Memory(Memory { paddable: memory.paddable.filter(|_| dims.len() == levels.len()), ..memory });
            return Ok(columns);
        }
    }
    Err(Refusal::new(format!("a subscript of `{}` may run past the end of its row", array.name)))
}

struct Splitter<'a> {
    references: &'a [Reference],
    sizes: &'a Sizes,
    params: &'a mut Params,
}

impl Splitter<'_> {
    fn columns(&mut self, levels: &[Level], split: Split) -> Vec<Column> {
        let (mut columns, mut written_at, mut is_in_first_row) = (Vec::new(), 0, false);
        for level in levels {
            let each =
                self.references.iter().map(|reference| level.fixed.as_ref().or(reference.subscripts.get(written_at)));
            let subscripts: Vec<&Index> = each.flatten().collect();
            written_at += usize::from(level.fixed.is_none());
            // `&a[0][0]` is the usual start of a walk over all the rows.
            let length = level.length.as_ref().filter(|_| !(level.is_row && is_in_first_row));
            is_in_first_row = subscripts.iter().all(|subscript| subscript.is_zero());
            let mut parts = self.parts(level, &subscripts, split);
            if let Some(length) = length.and_then(Index::as_affine)
                && parts.iter().any(|part| part.dim.range.is_none() || !part.subscripts.iter().all(is_piecewise_affine))
            {
                parts = self.parts(level, &subscripts, Split::AsWritten);
                parts.iter_mut().for_each(|whole| whole.dim.range = Some(first_few(length.clone())));
            }
            columns.extend(parts);
        }
        columns
    }

    fn parts(&mut self, level: &Level, subscripts: &[&Index], split: Split) -> Vec<Column> {
        let strides = strides::find(subscripts, split);
        let rows = subscripts
            .iter()
            .zip(self.references)
            .map(|(subscript, reference)| self.split(subscript, &strides, reference));
        let rows: Vec<Vec<Index>> = rows.collect();
        let mut columns = Vec::new();
        for (at, stride) in strides.iter().enumerate() {
            let subscripts: Vec<Index> = rows.iter().map(|row| self.params.linear(&row[at])).collect();
            let is_table = level.is_table && at + 1 == strides.len();
            if is_table || !subscripts.iter().all(Index::is_zero) {
                let dim =
                    Dim { stride: stride.clone() * level.stride.clone(), is_table, range: self.range(&subscripts) };
                columns.push(Column { dim, subscripts });
            }
        }
        columns
    }

    /// Division reads `a[i * n + n - 1 - j]` as `a[i + 1][-1 - j]`. This carries such subscripts back into their row.
    fn split(&self, subscript: &Index, strides: &[Index], reference: &Reference) -> Vec<Index> {
        let mut parts = strides::split(subscript, strides);
        let is_negative = |part: &Index| {
            let values = reference.values_of(part, &self.params.model);
            values.into_iter().all(|(set, value)| set.and(&self.sizes.ordinary).with(value).is_empty())
        };
        for at in (1..parts.len()).rev() {
            let Some(length) = strides::exact_ratio(&strides[at - 1], &strides[at]) else { continue };
            if is_negative(&parts[at]) {
                parts[at] = parts[at].clone() + length;
                parts[at - 1] = parts[at - 1].clone() - 1;
            }
        }
        parts
    }

    fn range(&self, subscripts: &[Index]) -> Option<Range> {
        let each = subscripts.iter().zip(self.references);
        let mut values: Vec<_> =
            each.flat_map(|(subscript, reference)| reference.values_of(subscript, &self.params.model)).collect();
        values.dedup();
        Range::of(values.iter().map(|(set, value)| (value, set)), &self.sizes.runs)
    }
}

/// The new subscripts of each element in memory, and the new number of each array.
#[derive(Default)]
struct Renaming {
    subscripts: BTreeMap<Element, Vec<Index>>,
    arrays: BTreeMap<ArrayId, ArrayId>,
}

impl Rewrite for Renaming {
    fn before(&mut self, element: &Element) -> Option<Element> {
        let subscripts = self.subscripts.get(element).unwrap_or(&element.subscripts).clone();
        Some(Element { array: *self.arrays.get(&element.array)?, subscripts })
    }
}
