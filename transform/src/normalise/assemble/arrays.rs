//! Gives each buffer that is still used its array, and each access its final subscripts.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Sizes;
use super::dimensions::{Column, Reference, Splitter, first_few, references};
use super::injective::rows_apart;
use super::privatise::Private;
use super::shape::Shape;
use super::strides::Split;
use crate::ast::VarId;
use crate::model::{Array, ArrayId, Dim, Element, Home, Identity, Index, Memory, Rewrite, Statement};
use crate::normalise::draft::{Address, Draft, Store, StoreKind};
use crate::normalise::refusal::Refusal;
use crate::normalise::surroundings::Site;

/// Makes the kernel's arrays and rewrites `statements` to use them. Also returns the array of each buffer.
pub fn lay_out(
    draft: &mut Draft,
    statements: &mut [Statement],
    private: &Private,
    sizes: &Sizes,
    site: &Site,
) -> Result<(Vec<Array>, BTreeMap<ArrayId, ArrayId>), Refusal> {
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
    Ok((arrays, renaming.arrays))
}

fn temporary_dims(private: usize, kind: &StoreKind) -> Vec<Dim> {
    let lengths = if let StoreKind::Local(lengths) = kind { lengths.as_slice() } else { &[] };
    let ranges = std::iter::repeat_n(None, private).chain(lengths.iter().map(|&length| Some(first_few(length.into()))));
    ranges.map(|range| Dim { stride: 1.into(), is_table: false, range }).collect()
}

fn outer_scalar(array: &mut Array, id: ArrayId, variable: VarId, draft: &mut Draft, site: &Site) {
    // The scalar is no longer watched: as an array it is tested for overlap like any other.
    array.written |= draft.watched.contains(&(array.name.clone(), true));
    draft.watched.retain(|(place, _)| *place != array.name);
    array.home = Home::Memory(Memory {
        address: format!("&{}", array.name),
        origin: String::new(),
        family: draft.roots.len() + id.0,
        identity: if site.surroundings.escapes(variable) { Identity::Declared } else { Identity::Hidden },
        is_const: !array.written,
        may_be_unset: draft.set_cells.get(&array.name) != Some(&true),
        is_register: site.unit[variable].is_register,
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
