//! The recipes worth trying on a region, as structures with lattices of numbers.
//!
//! Each top-level nest is a *part* with structures of its own. A structure has a [`plan::Plan`] for the part's
//! heaviest loop body, and then one for each other body, in the loops that the earlier plans left free. A region across calls is
//! one part, since its structures join its nests.

mod arrangement;
mod cost;
mod finishes;
mod fusion;
pub mod models;
mod numbers;
mod openings;
mod paper;
mod passes;
mod plan;
mod profile;
mod prover;
mod searches;
mod shapes;
mod sizes;
mod small_calls;
mod survey;
#[cfg(test)]
mod tests;
mod threads;
mod traffic;

use nestune_harness::Caches;
use nestune_transform::schedule::{Schedule, Site, sites};
use nestune_transform::{Region, Settings, Step};

use crate::lattice::{Point, Structure};
use crate::{Resources, SpaceName};
use arrangement::Arrangement;
pub(crate) use finishes::Finishes;
use paper::PaperNest;
pub(crate) use shapes::Shapes;
use sizes::Sizes;
pub(crate) use sizes::sizes_by_name;
use survey::Survey;

/// For each body that is tuned, and once more for the rest: about a second of gcc's time.
const CODE_BYTES: usize = 80_000;

/// Stands for any size that is not thin.
const LARGE_SIZE: i64 = 1000;
/// In percent.
const UNTRIED_DENSITY: u32 = 50;

/// What the generated code will run on.
#[derive(Clone, Copy)]
pub(crate) struct Machine<'a> {
    pub settings: Settings,
    pub caches: &'a Caches,
    pub resources: Resources,
    pub space: SpaceName,
}

pub(crate) struct Space {
    structures: Vec<Vec<Structure>>,
    /// In step with the structures.
    templates: Vec<Vec<Template>>,
    sizes: Sizes,
}

/// What turns a structure's numbers into steps.
enum Template {
    Arranged(Arrangement),
    Paper(PaperNest),
    /// The loops stay as they are, and each search skips ahead.
    Search,
}

fn part_count(region: &Region) -> usize {
    if region.spans_calls() { 1 } else { region.kernel().body.len() }
}

fn part_of(region: &Region, site: &Site) -> usize {
    if region.spans_calls() { 0 } else { site.path[0] }
}

impl Space {
    /// `sizes` are the values of parameters, by their numbers, as far as they are known.
    pub(crate) fn new(region: &Region, machine: Machine, sizes: &[(usize, i64)]) -> Self {
        let sizes = Sizes::new(region.kernel(), sizes);
        let of_part = |part| match machine.space {
            SpaceName::Auto => {
                let arranged = Survey::new(region, machine, &sizes).part(part).into_iter().map(Template::Arranged);
                (!region.spans_calls() && searches::has_search(region.kernel(), part))
                    .then_some(Template::Search)
                    .into_iter()
                    .chain(arranged)
                    .collect()
            }
            SpaceName::Paper => {
                PaperNest::find(region, machine, &sizes, part).into_iter().map(Template::Paper).collect()
            }
        };
        let templates: Vec<Vec<_>> = (0..part_count(region)).map(of_part).collect();
        let structure = |template: &Template| match template {
            Template::Arranged(arrangement) => arrangement.structure(machine),
            Template::Paper(nest) => nest.structure(machine),
            Template::Search => searches::structure(),
        };
        Self {
            structures: templates.iter().map(|part| part.iter().map(structure).collect()).collect(),
            templates,
            sizes,
        }
    }

    /// The one with most iterations, among those that have structures.
    pub(crate) fn busiest_part(&self, region: &Region) -> Option<usize> {
        let source = Schedule::of(region.kernel());
        let parts = sites(&source.body)
            .into_iter()
            .map(|site| (part_of(region, &site), self.sizes.iterations(site.leaf.statement)));
        let parts = parts.filter(|(part, _)| !self.structures[*part].is_empty());
        parts.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(part, _)| part)
    }

    /// The structures of each part, the most promising first.
    pub(crate) fn parts(&self) -> &[Vec<Structure>] {
        &self.structures
    }

    /// Whether a structure of the first part does what no tuning of each nest by itself could.
    pub(crate) fn joins_passes(&self, structure: usize) -> bool {
        matches!(&self.templates[0][structure], Template::Arranged(arrangement) if arrangement.joins_passes())
    }

    /// In bytes. A point whose code is longer is left out, since compiling it would cost many others their turn.
    pub(crate) fn longest_code(&self) -> usize {
        let bodies = |template: &Template| match template {
            Template::Arranged(arrangement) => arrangement.tuned_bodies(),
            Template::Paper(_) | Template::Search => 1,
        };
        let bodies = self.templates.iter().filter_map(|part| part.iter().map(bodies).max());
        CODE_BYTES * (1 + bodies.sum::<usize>())
    }

    /// `steps` are those of all the parts.
    pub(crate) fn finishes(&self, region: &Region, machine: Machine, steps: Vec<Step>) -> Finishes {
        Finishes::new(region, machine, &self.sizes, steps)
    }

    /// With a way round their set-up for small calls.
    pub(crate) fn for_any_size(&self, region: &Region, machine: Machine, mut steps: Vec<Step>) -> Vec<Step> {
        steps.extend(small_calls::least(region, machine, &self.sizes, &steps).filter(|_| !steps.is_empty()));
        steps
    }

    /// The same for steps that will never be tried on thin or sparse calls, so that they are kept from those.
    pub(crate) fn for_untried_calls(&self, region: &Region, machine: Machine, steps: Vec<Step>) -> Vec<Step> {
        let mut steps = self.for_any_size(region, machine, steps);
        if small_calls::has_scratch(region, machine, &steps) == Some(true) {
            let large: Vec<_> = region.named_sizes().into_iter().map(|(number, _)| (number, LARGE_SIZE)).collect();
            steps.extend(Shapes::new(region, &large).cautious());
        }
        steps.extend(region.kernel().skip_condition().map(|_| Step::Dense(UNTRIED_DENSITY)));
        steps
    }

    /// For each part, the first seed of its structure of this rank, or of its last.
    pub(crate) fn seeded_steps(&self, rank: usize) -> Vec<Step> {
        let steps = |(part, structures): (usize, &Vec<Structure>)| {
            let structure = rank.min(structures.len().checked_sub(1)?);
            let coordinates = structures[structure].seeds.first()?.coordinates.clone();
            Some(self.steps(part, &Point { structure, coordinates }))
        };
        self.structures.iter().enumerate().filter_map(steps).flatten().collect()
    }

    /// The steps of different parts can follow each other in one recipe.
    pub(crate) fn steps(&self, part: usize, point: &Point) -> Vec<Step> {
        let structure = &self.structures[part][point.structure];
        let values = structure.values_at(&point.coordinates).map(|(_, value)| value);
        match &self.templates[part][point.structure] {
            Template::Arranged(arrangement) => arrangement.steps_at(values),
            Template::Paper(nest) => nest.steps_at(values),
            Template::Search => vec![Step::VectorizeSearches],
        }
    }
}
