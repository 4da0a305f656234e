//! Ensures that the guard, which compares the rows of pointer tables, only reads entries that are known to exist.

use super::context::Sizes;
use crate::geometry::{Polyhedron, Var};
use crate::model::{Array, ArrayId, Cases, Condition, Statement};
use crate::normalise::assume::{remainder, survives};
use crate::normalise::params::Params;
use crate::normalise::refusal::Refusal;

struct Table<'a> {
    id: ArrayId,
    array: &'a Array,
    statements: &'a [Statement],
    params: &'a Params,
}

/// The parameters for which the range of some table's subscripts holds an entry that the loops may not read.
pub fn unsafe_sizes(
    arrays: &[Array],
    statements: &[Statement],
    sizes: &Sizes,
    params: &Params,
) -> Result<Vec<Polyhedron>, Refusal> {
    let mut excluded = Vec::new();
    for (id, array) in arrays.iter().enumerate().filter(|(_, array)| array.is_bounded()) {
        let table = Table { id: ArrayId(id), array, statements, params };
        for dim in (0..array.dims.len()).filter(|&dim| array.dims[dim].is_table) {
            // An entry between two that are read exists too, but what it points to may not.
            for side in [1, -1] {
                let unread = table.unread(dim, side, &sizes.runs).filter(|unread| survives(&sizes.ordinary, unread));
                excluded.extend(unread.ok_or_else(|| {
                    Refusal::new(format!(
                        "the rows of `{}` must be compared first, and the loops may not use them all",
                        array.name
                    ))
                    .help("use one flat array, or read each row pointer outside the condition")
                })?);
            }
        }
    }
    Ok(excluded)
}

/// Stands for the subscript in one dimension.
fn subscript(dim: usize) -> Var {
    Var::OtherLoop(dim as u32)
}

/// Tables that are walked as a box are taken to be one: a stencil skips the corners, but they exist.
fn is_box(statement: &Statement) -> bool {
    statement.domain.constraints().iter().all(|bound| bound.vars().filter(|var| !var.is_param()).count() <= 1)
}

impl Table<'_> {
    /// The parameters for which the ranges up to `last` hold an entry with none read from it on, towards one side.
    fn unread(&self, last: usize, side: i64, runs: &Polyhedron) -> Option<Vec<Polyhedron>> {
        let mut within = Vec::new();
        for (at, dim) in self.array.dims[..=last].iter().enumerate() {
            let range = dim.range.as_ref()?;
            within.push(Condition::at_least(subscript(at).into(), (&range.first).into()));
            within.push(Condition::at_least((&range.last).into(), subscript(at).into()));
        }
        let read: Vec<_> = self.statements.iter().flat_map(|statement| self.read_by(statement, last, side)).collect();
        let mut unread = Vec::new();
        for listed in Cases::new(&self.params.model).of_condition(&Condition::All(within), runs) {
            unread.extend(remainder(&listed, &read)?.iter().map(|set| set.shadow(&Var::is_param)));
        }
        Some(unread)
    }

    fn read_by(&self, statement: &Statement, last: usize, side: i64) -> Vec<Polyhedron> {
        let mut sets = Vec::new();
        for (element, mut conditions) in
            statement.action.sure_uses().into_iter().filter(|(element, _)| element.array == self.id)
        {
            let is_plain = conditions.is_empty() && is_box(statement);
            for (at, used) in element.subscripts[..=last].iter().enumerate().skip(if is_plain { last } else { 0 }) {
                let beyond = used.clone() - subscript(at);
                conditions.push(if at == last {
                    Condition::NonNegative(beyond * side)
                } else {
                    Condition::equal(beyond, 0.into())
                });
            }
            let mut cases = Cases::new(&self.params.model);
            let pieces = cases.of_condition(&Condition::All(conditions), &statement.domain);
            let shadows =
                pieces.iter().map(|piece| piece.project(&|var| matches!(var, Var::Param(_) | Var::OtherLoop(_))));
            sets.extend(shadows.filter(|(_, is_exact)| *is_exact && cases.exact).map(|(shadow, _)| shadow));
        }
        sets
    }
}
