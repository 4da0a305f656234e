//! Gives each buffer that is still used its array, and each access its final subscripts.

use std::collections::{BTreeMap, BTreeSet};

use super::context::SizeConstraints;
use super::dimensions::{ArrayReference, Delineariser, SplitDimension, references, zero_based_range};
use super::injective::disjoint_rows;
use super::privatise::PrivateLoops;
use super::shape::{DeclaredShape, SubscriptLevel};
use super::strides::StrideHeuristic;
use crate::ast::VarId;
use crate::model::{AliasClass, Array, ArrayId, ArrayKind, Dim, Element, Index, Memory, Rewrite, Statement};
use crate::normalise::decline::DeclineReason;
use crate::normalise::draft::{Address, Buffer, BufferKind, Draft};
use crate::normalise::function_summary::RegionSite;

/// Makes the kernel's arrays and rewrites `statements` to use them. Also returns the array of each buffer.
pub fn lay_out(
    draft: &mut Draft,
    statements: &mut [Statement],
    private: &PrivateLoops,
    sizes: &SizeConstraints,
    site: &RegionSite,
) -> Result<(Vec<Array>, BTreeMap<ArrayId, ArrayId>), DeclineReason> {
    let model = draft.params.model;
    let written: BTreeSet<ArrayId> =
        statements.iter().flat_map(|s| s.action.writes()).map(|target| target.array).collect();
    let (mut arrays, mut renaming) = (Vec::new(), ArrayRenaming::default());
    for (id, references) in references(statements) {
        let Buffer { name, element, kind } = draft.buffers[id.0].clone();
        let mut array =
            Array { name, element, dims: Vec::new(), written: written.contains(&id), kind: ArrayKind::Temporary };
        match (&kind, private.get(&id)) {
            (BufferKind::Memory(address), _) => {
                let columns = in_memory(&mut array, id, address, &references, draft, sizes, site)?;
                for (at, reference) in references.into_iter().enumerate() {
                    let subscripts: Vec<_> = columns.iter().map(|column| column.subscripts[at].clone()).collect();
                    renaming.subscripts.insert(Element { array: id, subscripts: reference.subscripts }, subscripts);
                }
                array.dims = columns.into_iter().map(|column| column.dim).collect();
            }
            (BufferKind::Allocated(_), loops) => {
                let flat = loops.map_or(0, Vec::len);
                let columns = in_block(&array, &references, flat, draft, sizes)?;
                for (at, ArrayReference { subscripts: old, .. }) in references.into_iter().enumerate() {
                    let mut new = old.clone();
                    new.splice(flat..=flat, columns.iter().map(|column| column.subscripts[at].clone()));
                    renaming.subscripts.insert(Element { array: id, subscripts: old }, new);
                }
                array.dims = temporary_dims(flat, &kind);
                array.dims.splice(flat..flat, columns.into_iter().map(|column| Dim { stride: 1.into(), ..column.dim }));
            }
            (BufferKind::Outer(variable), None) => outer_scalar(&mut array, id, *variable, draft, site),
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

fn temporary_dims(private: usize, kind: &BufferKind) -> Vec<Dim> {
    let lengths =
        if let BufferKind::Local(lengths) | BufferKind::Allocated(lengths) = kind { lengths.as_slice() } else { &[] };
    let ranges =
        std::iter::repeat_n(None, private).chain(lengths.iter().map(|&length| Some(zero_based_range(length.into()))));
    ranges.map(|range| Dim { stride: 1.into(), is_table: false, range }).collect()
}

fn outer_scalar(array: &mut Array, id: ArrayId, variable: VarId, draft: &mut Draft, site: &RegionSite) {
    // The scalar is no longer preloaded: as an array it is tested for overlap like any other.
    array.written |= draft.preloaded.contains(&(array.name.clone(), true));
    draft.preloaded.retain(|(place, _)| *place != array.name);
    array.kind = ArrayKind::Memory(Memory {
        address: format!("&{}", array.name),
        origin: String::new(),
        family: draft.roots.len() + id.0,
        member_offset: None,
        identity: if site.summary.escapes(variable) { AliasClass::Declared } else { AliasClass::Hidden },
        is_const: !array.written,
        may_be_unset: draft.set_cells.get(&array.name) != Some(&true),
        is_register: site.unit[variable].is_register,
        is_scratch: false,
        private_block: None,
        has_loose_bounds: false,
        paddable: None,
    });
}

fn in_memory(
    array: &mut Array,
    id: ArrayId,
    address: &Address,
    references: &[ArrayReference],
    draft: &mut Draft,
    sizes: &SizeConstraints,
    site: &RegionSite,
) -> Result<Vec<SplitDimension>, DeclineReason> {
    let mut shape = DeclaredShape { draft, site, address };
    let (levels, memory) = (shape.levels(), shape.memory(id.0, array.written));
    let mut delineariser = Delineariser {
        references,
        sizes,
        params: &mut draft.params,
        bounds_loosely: !array.written,
        loose: None,
        steps: Vec::new(),
    };
    let steps = delineariser.steps_along_rows(&draft.counters);
    if array.written && !steps.is_empty() && site.rules.refine() {
        (delineariser.steps, delineariser.bounds_loosely) = (steps, true);
    }
    for split in StrideHeuristic::PREFERRED {
        let columns = delineariser.columns(&levels, split);
        let dims: Vec<Dim> = columns.iter().map(|column| column.dim.clone()).collect();
        let assumed =
            if array.written { disjoint_rows(&dims, sizes, delineariser.params) } else { Some(Default::default()) };
        if let Some(assumed) = assumed {
            draft.assumptions.extend(assumed);

            let memory = Memory { has_loose_bounds: delineariser.loose.is_some(), ..memory };
            draft.assumptions.extend(delineariser.loose.unwrap_or_default());
            array.kind = ArrayKind::Memory(Memory {
                paddable: memory.paddable.filter(|_| dims.len() == levels.len()),
                ..memory
            });
            return Ok(columns);
        }
    }
    Err(DeclineReason::new(format!("a subscript of `{}` may run past the end of its row", array.name)))
}

/// The dimensions hidden in one subscript of a block that the region allocates.
fn in_block(
    array: &Array,
    references: &[ArrayReference],
    flat: usize,
    draft: &mut Draft,
    sizes: &SizeConstraints,
) -> Result<Vec<SplitDimension>, DeclineReason> {
    let references = &Vec::from_iter(references.iter().map(|reference| reference.with_only(flat)));
    let level = [SubscriptLevel { stride: 1.into(), is_table: false, length: None, is_row: false, fixed: None }];
    let mut delineariser = Delineariser {
        references,
        sizes,
        params: &mut draft.params,
        bounds_loosely: false,
        loose: None,
        steps: Vec::new(),
    };
    for split in StrideHeuristic::PREFERRED {
        let columns = delineariser.columns(&level, split);
        let dims: Vec<Dim> = columns.iter().map(|column| column.dim.clone()).collect();
        if dims.iter().all(|dim| dim.range.is_some())
            && let Some(assumed) = disjoint_rows(&dims, sizes, delineariser.params)
        {
            draft.assumptions.extend(assumed);
            return Ok(columns);
        }
    }
    Err(DeclineReason::new(format!("which elements of `{}` the nest uses is not known", array.name)))
}

/// The new subscripts of each element in memory, and the new number of each array.
#[derive(Default)]
struct ArrayRenaming {
    subscripts: BTreeMap<Element, Vec<Index>>,
    arrays: BTreeMap<ArrayId, ArrayId>,
}

impl Rewrite for ArrayRenaming {
    fn before(&mut self, element: &Element) -> Option<Element> {
        let subscripts = self.subscripts.get(element).unwrap_or(&element.subscripts).clone();
        Some(Element { array: *self.arrays.get(&element.array)?, subscripts })
    }
}
