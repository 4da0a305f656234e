//! Splits a loop over all of an array into rows and columns, if another nest goes through that array by rows.
//!
//! ```text
//! for y for x { b[y * w + x] = .. }; for s (0, h * w) { c[s] = b[s] }
//!     => ..; for s_row (0, h) for s (0, w) { c[s_row * w + s] = b[s_row * w + s] }
//! ```
//!
//! Both then have affine subscripts in the same dimensions, which they need in order to be fused.

use std::collections::BTreeMap;

use super::strides::{self, StrideHeuristic, exact_ratio};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{ArrayId, Counter, Element, Index, Op, Substitution};
use crate::normalise::draft::{BufferKind, Draft, DraftNode};
use crate::normalise::limits;

/// A loop from zero, as so many rows of so many columns.
struct Split {
    counter: Var,
    rows: Index,
    columns: Index,
}

pub fn split_into_rows(draft: &mut Draft) {
    // A split shows the rows of further arrays. Each takes a factor from a loop's length, so they come to an end.
    while let Some(split) = next_split(draft) {
        split.apply(draft);
    }
}

/// The elements in memory, or in allocated blocks, that the nodes use.
fn elements<'a>(nodes: &'a [DraftNode], draft: &Draft) -> Vec<&'a Element> {
    let mut all = Vec::new();
    for node in nodes.iter().flat_map(DraftNode::flattened) {
        if let DraftNode::Assign { target, .. } = node {
            all.push(target);
        }
        for value in node.values() {
            value.walk(&mut |part| all.extend(if let Op::Load(element) = &part.op { Some(element) } else { None }));
        }
    }
    all.retain(|element| {
        matches!(draft.buffers[element.array.0].kind, BufferKind::Memory(_) | BufferKind::Allocated(_))
            && !element.subscripts.is_empty()
    });
    all
}

fn next_split(draft: &Draft) -> Option<Split> {
    let mut subscripts: BTreeMap<ArrayId, Vec<&Index>> = BTreeMap::new();
    for element in elements(&draft.nodes, draft) {
        subscripts.entry(element.array).or_default().push(&element.subscripts[0]);
    }
    let strides: BTreeMap<_, _> =
        subscripts.iter().map(|(&array, all)| (array, strides::find(all, StrideHeuristic::All))).collect();
    let is_long = |length: &Index| length.as_constant().is_none_or(|length| length > limits::SMALL_CONSTANT);
    draft.nodes.iter().flat_map(DraftNode::flattened).find_map(|node| {
        let DraftNode::Loop { counter, bounds, body } = node else { return None };
        let length = draft.params.expanded(&length_from_zero(*counter, bounds)?);
        let is_in_bounds =
            |inner: &DraftNode| matches!(inner, DraftNode::Loop { bounds, .. } if bounds.mentions(*counter));
        if body.iter().any(|it| it.any(&is_in_bounds)) || draft.checks.iter().any(|it| it.loops.contains(counter)) {
            return None;
        }
        elements(body, draft).into_iter().find_map(|element| {
            let step = element.subscripts[0].slope(*counter).filter(|step| !is_long(step) && !step.is_zero())?;
            let widths = strides[&element.array].iter().filter_map(|stride| exact_ratio(stride, &step));
            let rows =
                |columns: Index| Some(Split { counter: *counter, rows: exact_ratio(&length, &columns)?, columns });
            widths.filter(is_long).filter_map(rows).find(|split| is_long(&split.rows))
        })
    })
}

/// The number of iterations of a loop that starts at zero, if only parameters decide that.
fn length_from_zero(counter: Var, bounds: &Polyhedron) -> Option<Index> {
    let (start, end) = (bounds.lower_bounds(counter).next()?, bounds.upper_bounds(counter).next()?);
    let is_plain = bounds.constraints().len() == 2 && *start == counter.into() && end.coefficient(counter) == -1;
    Some(Index::from(&end.without(counter)) + 1).filter(|length| is_plain && length.is_invariant())
}

impl Split {
    fn apply(self, draft: &mut Draft) {
        let [rows, columns] = [&self.rows, &self.columns].map(|length| {
            draft.params.linear(length).as_affine().expect("a factor of a polynomial of parameters is one too")
        });
        draft.assumptions.require(&columns);
        let (Var::Loop(number), row) = (self.counter, Var::Loop(draft.counters.len() as u32)) else {
            unreachable!("a loop's variable is a counter")
        };
        let own = &mut draft.counters[number as usize];
        own.shown = self.counter.into();
        let name = format!("{}_row", own.name);
        draft.counters.push(Counter { name, shown: row.into() });
        let below = |var: Var, length: &Affine| Polyhedron::from_iter([var.into(), length.clone() - var - 1]);
        let flat = Index::from(row) * self.columns + self.counter;
        let mut is_done = false;
        DraftNode::each_mut(&mut draft.nodes, &mut |node| {
            if let DraftNode::Loop { counter, body, .. } = node
                && *counter == self.counter
                && !std::mem::replace(&mut is_done, true)
            {
                let mut body = std::mem::take(body);
                DraftNode::each_mut(&mut body, &mut |inner| {
                    inner.rewrite(&mut Substitution(&|var| (var == self.counter).then(|| flat.clone())));
                });
                let inner = DraftNode::Loop { counter: self.counter, bounds: below(self.counter, &columns), body };
                *node = DraftNode::Loop { counter: row, bounds: below(row, &rows), body: vec![inner] };
            }
        });
    }
}
