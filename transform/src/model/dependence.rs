//! The pairs of iterations whose order matters: they touch the same element, and one of them writes it.

use std::collections::{BTreeSet, HashMap};

use super::{Access, AccessGroups, AccessPiece, ArrayId, Element, Kernel};
use crate::geometry::{Affine, Polyhedron, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DependenceKind {
    Flow,
    Anti,
    Output,
}

#[derive(Clone, Debug)]
pub struct Dependence {
    pub kind: DependenceKind,
    /// The statement that runs first, and what it touches.
    pub source: (usize, Element),
    pub sink: (usize, Element),
    /// The dependent pairs of iterations, over the source's counters and, as [`Var::other`], the sink's.
    pub pairs: Polyhedron,
    /// The outermost loop in which the two iterations differ.
    pub carrier: Option<Var>,
    /// Each array and kind that gives these same pairs, its own included.
    pub causes: BTreeSet<(ArrayId, DependenceKind)>,
    /// Whether either may run first, since both only take the least, or the greatest, of integers into one element.
    pub commutes: bool,
}

impl Dependence {
    pub fn array(&self) -> ArrayId {
        self.source.1.array
    }
}

pub fn dependences(kernel: &Kernel) -> Vec<Dependence> {
    let accesses: Vec<(usize, &Access)> = (kernel.statements.iter().enumerate())
        .flat_map(|(at, statement)| statement.accesses.iter().map(move |access| (at, access)))
        .collect();
    let mut found: Vec<Dependence> = Vec::new();
    let mut places = HashMap::new();
    let groups = AccessGroups::of(accesses.iter().map(|&(_, access)| access));
    let in_memory: Vec<_> = (0..kernel.arrays.len()).map(ArrayId).filter(|&it| kernel[it].memory().is_some()).collect();
    let extremes: Vec<_> = kernel.statements.iter().map(|statement| statement.action.as_integer_extreme()).collect();
    let fold_into = |statement: usize, access: &Access| {
        extremes[statement].filter(|(target, _)| **target == access.element).map(|(target, fold)| (target.array, fold))
    };
    for &(source, first) in &accesses {
        let aliases = in_memory.iter().filter(|&&other| kernel.may_alias_unchecked(first.element.array, other));
        let mut others = groups.meeting(first).concat();
        others.extend(aliases.flat_map(|&other| groups.of_array(other)).flatten());
        others.sort_unstable();
        for (sink, second) in others.into_iter().map(|number| accesses[number]) {
            let kind = match (first.writes, second.writes) {
                (true, false) => DependenceKind::Flow,
                (false, true) => DependenceKind::Anti,
                (true, true) => DependenceKind::Output,
                (false, false) => continue,
            };
            let commutes =
                source != sink && fold_into(source, first).is_some_and(|it| fold_into(sink, second) == Some(it));
            for (pairs, carrier) in conflicts(kernel, (source, first), (sink, second)) {
                // Within one statement an anti-dependence is weaker than the others, so it may not hide them.
                let weak = source == sink && kind == DependenceKind::Anti;
                let place = *places.entry((source, sink, weak, pairs.clone())).or_insert(found.len());
                if place == found.len() {
                    let (source, sink) = ((source, first.element.clone()), (sink, second.element.clone()));
                    found.push(Dependence { kind, source, sink, pairs, carrier, causes: BTreeSet::new(), commutes });
                }
                found[place].commutes &= commutes;
                found[place].causes.insert((first.element.array, kind));
            }
        }
    }
    found
}

/// The pairs of iterations in which one statement's access comes first, and another's may touch the same element.
pub fn conflicts(
    kernel: &Kernel,
    (source, first): (usize, &Access),
    (sink, second): (usize, &Access),
) -> Vec<(Polyhedron, Option<Var>)> {
    let same_array = first.element.array == second.element.array;
    if !same_array && !kernel.may_alias_unchecked(first.element.array, second.element.array) {
        return Vec::new();
    }
    let pieces = first.pieces.iter().flat_map(|a| second.pieces.iter().map(move |b| same_element(a, b, same_array)));
    pieces.flat_map(|same_element| in_source_order(kernel, source, sink, same_element.and(&kernel.context))).collect()
}

fn same_element(first: &AccessPiece, second: &AccessPiece, same_array: bool) -> Polyhedron {
    let both = first.iterations.and(&second.iterations.map(Affine::other));
    let subscripts = first.subscripts.iter().zip(&second.subscripts).filter(|_| same_array);
    subscripts.fold(both, |set, (a, b)| set.with_zero(a.clone() - b.other()))
}

/// The pairs in which the source runs first, split by the loop that puts it first.
fn in_source_order(
    kernel: &Kernel,
    source: usize,
    sink: usize,
    mut pairs: Polyhedron,
) -> Vec<(Polyhedron, Option<Var>)> {
    let mut ordered = Vec::new();
    let loops = kernel.statements[source].loops.iter().zip(&kernel.statements[sink].loops);
    for (&counter, _) in loops.take_while(|(a, b)| a == b) {
        if pairs.is_empty() {
            return ordered;
        }
        let distance = Affine::from(counter.other()) - counter;
        ordered.extend(Some((pairs.with(distance.clone() - 1), Some(counter))).filter(|(later, _)| !later.is_empty()));
        pairs = pairs.with_zero(distance);
    }
    if source < sink && !pairs.is_empty() {
        ordered.push((pairs, None));
    }
    ordered
}
