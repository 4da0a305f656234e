//! The recipes worth trying on a region, as structures with lattices of numbers.
//!
//! Each top-level nest is a *part* with structures of its own. A structure has a [`plan::Plan`] for the part's
//! heaviest loop body, and then one for each other body, in the loops that the earlier plans left free.

mod arrangement;
mod cost;
mod finishes;
mod fusion;
mod numbers;
mod openings;
mod plan;
mod profile;
mod prover;
mod sizes;
mod small_calls;
mod survey;
#[cfg(test)]
mod tests;
mod threads;

use nestune_harness::Caches;
use nestune_transform::{Region, Settings, Step};

use crate::Resources;
use crate::lattice::{Point, Structure};
use arrangement::Arrangement;
pub(crate) use finishes::Finishes;
use sizes::Sizes;
pub(crate) use sizes::sizes_by_name;
use survey::Survey;

/// For each body that is tuned, and once more for the rest: about a second of gcc's time.
const CODE_BYTES: usize = 80_000;

/// What the generated code will run on.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub settings: Settings,
    pub caches: &'a Caches,
    pub resources: Resources,
}

pub(crate) struct Space {
    structures: Vec<Vec<Structure>>,
    /// In step with the structures.
    arrangements: Vec<Vec<Arrangement>>,
    sizes: Sizes,
}

impl Space {
    /// `sizes` are the values of parameters, by their numbers, as far as they are known.
    pub(crate) fn new(region: &Region, machine: Machine, sizes: &[(usize, i64)]) -> Self {
        let sizes = Sizes::new(region.kernel(), sizes);
        let parts = region.kernel().body.len();
        let arrangements: Vec<_> = (0..parts).map(|part| Survey::new(region, machine, &sizes).part(part)).collect();
        let structures = arrangements.iter().map(|part| part.iter().map(|each| each.structure(machine)).collect());
        Self { structures: structures.collect(), arrangements, sizes }
    }

    /// The structures of each part, the most promising first.
    pub(crate) fn parts(&self) -> &[Vec<Structure>] {
        &self.structures
    }

    /// In bytes. A point whose code is longer is left out, since compiling it would cost many others their turn.
    pub(crate) fn longest_code(&self) -> usize {
        let bodies = self.arrangements.iter().filter_map(|part| part.iter().map(Arrangement::tuned_bodies).max());
        CODE_BYTES * (1 + bodies.sum::<usize>())
    }

    /// `steps` are those of all the parts.
    pub(crate) fn finishes(&self, region: &Region, machine: Machine, steps: Vec<Step>) -> Finishes {
        Finishes::new(region, machine, &self.sizes, steps)
    }

    /// With a way round their set-up for small calls, if they have one.
    pub(crate) fn for_any_size(&self, region: &Region, machine: Machine, mut steps: Vec<Step>) -> Vec<Step> {
        steps.extend(small_calls::least(region, machine, &self.sizes, &steps));
        steps
    }

    /// The steps of different parts can follow each other in one recipe.
    pub(crate) fn steps(&self, part: usize, point: &Point) -> Vec<Step> {
        let structure = &self.structures[part][point.structure];
        let values = structure.values_at(&point.coordinates).map(|(_, value)| value);
        self.arrangements[part][point.structure].steps_at(values)
    }
}
