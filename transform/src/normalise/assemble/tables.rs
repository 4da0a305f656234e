//! Ensures that the guard, which compares the rows of pointer tables, only reads entries that are known to exist.

use super::context::Sizes;
use super::coverage::{Coverage, Witness};
use crate::geometry::Polyhedron;
use crate::model::{Array, ArrayId, Statement};
use crate::normalise::assume::survives;
use crate::normalise::refusal::Refusal;
use crate::types::DataModel;

/// The parameters for which the range of some table's subscripts holds an entry that may not exist.
pub fn unsafe_sizes(
    arrays: &[Array],
    statements: &[Statement],
    sizes: &Sizes,
    model: &DataModel,
) -> Result<Vec<Polyhedron>, Refusal> {
    let mut excluded = Vec::new();
    for (id, array) in arrays.iter().enumerate().filter(|(_, array)| array.is_bounded()) {
        let coverage = Coverage { id: ArrayId(id), array, statements, model };
        let mut tables: Vec<usize> = (0..array.dims.len()).filter(|&dim| array.dims[dim].is_table).collect();
        // An entry between two that are read exists too, but what it points to may not.
        let ends = tables.pop().into_iter().flat_map(|dim| [(dim, Witness::NoLower), (dim, Witness::NoHigher)]);
        for (dim, witness) in tables.into_iter().map(|dim| (dim, Witness::Same)).chain(ends) {
            let gaps = coverage.gaps(dim, witness, &sizes.runs).filter(|gaps| survives(&sizes.ordinary, gaps));
            excluded.extend(gaps.ok_or_else(|| unknown_rows(array))?);
        }
    }
    Ok(excluded)
}

fn unknown_rows(table: &Array) -> Refusal {
    Refusal::new(format!(
        "the rows of `{}` could share memory, and which of them the loops use is not known",
        table.name
    ))
    .help("use one flat array, or also touch each row outside any condition")
}
