//! The elements of an array that a copy of it may touch: only those that the region is sure to, since others may not exist.

use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Kernel};

/// Sets over a variable for each dimension.
pub struct Footprints {
    /// The elements whose values the copy needs at the start.
    pub loaded: Vec<Polyhedron>,
    /// Exactly the elements that are written in any case.
    pub written: Vec<Polyhedron>,
    /// Further elements, all of them loaded, among which the data decides.
    pub perhaps_written: Vec<Polyhedron>,
}

impl Footprints {
    /// `None` if the region may touch an element that it is not sure to.
    pub fn of(kernel: &Kernel, array: ArrayId, vars: &[Var]) -> Option<Self> {
        let (context, [mut read, mut written, mut perhaps_read, mut perhaps_written]) =
            (&kernel.context, <[Vec<_>; 4]>::default());
        for (_, access) in kernel.accesses_to(array) {
            for piece in &access.pieces {
                let touched = piece
                    .subscripts
                    .iter()
                    .zip(vars)
                    .fold(piece.iterations.clone(), |set, (at, &var)| set.with_zero(at.clone() - var));
                let (set, is_exact) = touched.project(&|var| var.is_param() || vars.contains(&var));
                let sets = match (access.writes, is_exact && access.is_exactly_known()) {
                    (false, true) => &mut read,
                    (true, true) => &mut written,
                    (false, false) => &mut perhaps_read,
                    (true, false) => &mut perhaps_written,
                };
                if !set.and(context).is_empty() {
                    add(sets, set, context);
                }
            }
        }
        let is_within = |set: &Polyhedron, sets: &[Polyhedron]| set.and(context).is_covered_by(sets);
        perhaps_written.retain(|set| !is_within(set, &written));
        let are_loaded =
            |loaded: &[Polyhedron]| perhaps_read.iter().chain(&perhaps_written).all(|set| is_within(set, loaded));
        if !are_loaded(&read) {
            written.iter().for_each(|set| add(&mut read, set.clone(), context));
        }
        are_loaded(&read).then_some(Self { loaded: read, written, perhaps_written })
    }
}

/// Adds a set to a union, merged with each that it makes a convex set with.
fn add(sets: &mut Vec<Polyhedron>, mut set: Polyhedron, context: &Polyhedron) {
    let merged =
        |known: &Polyhedron, set: &Polyhedron| Polyhedron::convex_union(&[known.clone(), set.clone()], context);
    while let Some((at, union)) = sets.iter().enumerate().find_map(|(at, known)| Some((at, merged(known, &set)?))) {
        sets.remove(at);
        set = union;
    }
    sets.push(set);
}
