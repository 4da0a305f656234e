//! Ensures that the guard, which compares the rows of pointer tables, only reads entries that are known to exist.

use std::collections::BTreeMap;

use super::context::SizeConstraints;
use super::coverage::{Coverage, CoverageRule};
use crate::geometry::Polyhedron;
use crate::model::{Array, ArrayId, Statement};
use crate::normalise::assume::may_lie_outside;
use crate::normalise::decline::DeclineReason;
use crate::normalise::params::Params;

#[derive(Default)]
pub struct TableReads {
    /// The parameters for which the range of some table's subscripts holds an entry that may not exist.
    pub unsafe_sizes: Vec<Polyhedron>,
    /// See [`crate::model::Guard::unreadable_table`].
    pub unreadable: Option<ArrayId>,
    /// See [`crate::model::Guard::used_rows`].
    pub used_rows: BTreeMap<(ArrayId, usize), Vec<Polyhedron>>,
}

pub fn readable(
    arrays: &[Array],
    statements: &[Statement],
    sizes: &SizeConstraints,
    params: &Params,
) -> Result<TableReads, DeclineReason> {
    let (model, in_this_build) = (&params.model, sizes.typical.and(&params.constants()));
    let mut all = TableReads::default();
    for (id, array) in (0..).map(ArrayId).zip(arrays).filter(|(_, array)| array.is_bounded()) {
        let coverage = Coverage { id, array, statements, model };
        let tables: Vec<usize> = (0..array.dims.len()).filter(|&dim| array.dims[dim].is_table).collect();
        for &dim in &tables {
            // An entry between two that are read exists too, but what it points to may not.
            let is_last = tables.last() == Some(&dim);
            let rules: &[_] =
                if is_last { &[CoverageRule::NoLower, CoverageRule::NoHigher] } else { &[CoverageRule::Same] };
            let gaps: Option<Vec<_>> = rules.iter().map(|&it| coverage.gaps(dim, it, &sizes.runs)).collect();
            match gaps.map(|gaps| gaps.concat()).filter(|gaps| may_lie_outside(&sizes.typical, gaps)) {
                Some(gaps) => {
                    all.unreadable = all.unreadable.or((!may_lie_outside(&in_this_build, &gaps)).then_some(id));
                    all.unsafe_sizes.extend(gaps);
                }
                None => {
                    all.used_rows
                        .insert((id, dim), coverage.used(dim, &sizes.runs).ok_or_else(|| unknown_rows(array))?);
                }
            }
        }
    }
    Ok(all)
}

pub fn unknown_rows(table: &Array) -> DeclineReason {
    let mut tables = table.dims.iter().filter(|dim| dim.is_table);
    if tables.all(|dim| dim.range.as_ref().is_some_and(|range| range.first == range.last)) {
        let cause = format!("the pointer `{}` may not exist, and only the data decides whether it is used", table.name);
        return DeclineReason::new(cause).help("if it always exists, copy it to a variable just before the nest");
    }
    DeclineReason::new(format!(
        "the rows of `{}` could share memory, and which of them the loops use is not known",
        table.name
    ))
    .help("use one flat array")
}
