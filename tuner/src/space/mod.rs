//! The recipes worth trying on a region, as structures with lattices of numbers.
//!
//! Each top-level nest is a *part* with structures of its own. A structure has a [`sketch::Sketch`] for the part's
//! heaviest loop body, and then one for each other body, in the loops that the earlier ones left free. A region across
//! calls is one part, since its structures join its nests. So is one whose nests are too short to time apart.

mod arrangement;
mod beam;
mod body;
mod enabling_steps;
mod final_steps;
mod fusion;
pub mod models;
mod paper;
mod passes;
mod post_passes;
mod pricer;
mod prover;
mod rules;
mod searches;
mod seeding;
mod shapes;
mod sizes;
mod sketch;
mod small_calls;
mod survey;
#[cfg(test)]
mod tests;
mod threads;
mod traffic;

use nestune_harness::Caches;
use nestune_transform::schedule::{Schedule, Site, sites};
use nestune_transform::{Region, Settings, Step, cost};

use crate::lattice::{Point, Structure};
use crate::{Resources, SpaceName, deep_stack};
use arrangement::Arrangement;
use body::Subject;
use paper::PaperNest;
pub(crate) use post_passes::PostPasses;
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
    /// The search will time only a few points, so little work should go into choosing them.
    pub is_brief: bool,
}

impl Machine<'_> {
    /// The first level first.
    pub(crate) fn cache_levels(&self) -> Vec<cost::Cache> {
        let levels = [Some(&self.caches.l1), Some(&self.caches.l2), self.caches.l3.as_ref()];
        levels.into_iter().flatten().map(|cache| cost::Cache { bytes: cache.bytes, line: cache.line }).collect()
    }
}

pub(crate) struct Space {
    structures: Vec<Vec<Structure>>,
    /// In step with the structures.
    templates: Vec<Vec<Template>>,
    sizes: Sizes,
    prefers_vectors: bool,
}

/// What turns a structure's numbers into steps.
enum Template {
    Arranged(Arrangement),
    Paper(PaperNest),
    /// The loops stay as they are, and each search skips ahead.
    Search,
}

/// Shares the items among the processors, and keeps their order.
fn side_by_side<I: Sync, T: Send>(items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let shared = (items.len() > 1).then(|| deep_stack::map(items, |item| Ok(work(item))));
    shared.and_then(Result::ok).unwrap_or_else(|| items.iter().map(work).collect())
}

fn part_count(region: &Region) -> usize {
    if region.is_timed_whole() { 1 } else { region.kernel().body.len() }
}

fn part_of(region: &Region, site: &Site) -> usize {
    if region.is_timed_whole() { 0 } else { site.path[0] }
}

pub(crate) fn statements_of(region: &Region, part: usize) -> Vec<usize> {
    let source = Schedule::of(region.kernel());
    sites(&source.body).iter().filter(|site| part_of(region, site) == part).map(|site| site.leaf.statement).collect()
}

impl Space {
    /// `sizes` are the values of parameters, by their numbers, as far as they are known.
    pub(crate) fn new(region: &Region, machine: Machine, sizes: &[(usize, i64)]) -> Self {
        let sizes = Sizes::new(region.kernel(), sizes);
        let subject = Subject { region, sizes: &sizes, settings: machine.settings };
        let of_part = |part| -> (Vec<Template>, Vec<Structure>) {
            if machine.space == SpaceName::Paper {
                let nest = PaperNest::find(region, machine, &sizes, part);
                return nest
                    .map(|nest| (nest.structure(machine), nest))
                    .into_iter()
                    .map(|(own, it)| (Template::Paper(it), own))
                    .unzip();
            }
            let has_search =
                !region.spans_calls() && searches::has_search(region.kernel(), &statements_of(region, part));
            let arranged = Survey::new(subject, machine, part).structures().into_iter();
            let arranged = arranged.map(|(arrangement, structure)| (Template::Arranged(arrangement), structure));
            has_search.then(|| (Template::Search, searches::structure())).into_iter().chain(arranged).unzip()
        };
        let (templates, structures) = (0..part_count(region)).map(of_part).unzip();
        Self { structures, templates, sizes, prefers_vectors: false }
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

    /// The value that it takes each of the region's parameters to have.
    pub(crate) fn parameters(&self) -> &[f64] {
        self.sizes.values()
    }

    /// The structures of each part, the most promising first.
    pub(crate) fn parts(&self) -> &[Vec<Structure>] {
        &self.structures
    }

    /// Leaves each part that has structures with vectors only those, and lets no post-pass take the vectors away.
    pub(crate) fn prefer_vectors(&mut self) {
        self.prefers_vectors = true;
        for part in 0..self.structures.len() {
            let has_vectors = |structure: usize| {
                let seed = self.structures[part][structure].seeds.first();
                let point = seed.map(|seed| Point { structure, coordinates: seed.coordinates.clone() });
                let is_vector = |step: &Step| matches!(step, Step::Vectorize(..) | Step::VectorizeSearches);
                point.is_some_and(|point| self.steps(part, &point).iter().any(is_vector))
            };
            let kept: Vec<_> = (0..self.structures[part].len()).map(has_vectors).collect();
            if kept.contains(&true) {
                let (mut for_structures, mut for_templates) = (kept.iter(), kept.iter());
                self.structures[part].retain(|_| for_structures.next() == Some(&true));
                self.templates[part].retain(|_| for_templates.next() == Some(&true));
            }
        }
    }

    /// Whether a structure of the first part does what no tuning of each nest by itself could.
    pub(crate) fn joins_passes(&self, structure: usize) -> bool {
        matches!(&self.templates[0][structure], Template::Arranged(arrangement) if arrangement.joins_passes())
    }

    /// In bytes. A point whose code is longer is left out, since compiling it would cost many others their turn.
    pub(crate) fn longest_code(&self) -> usize {
        let bodies = |template: &Template| match template {
            Template::Arranged(arrangement) => arrangement.heavy_bodies(),
            Template::Paper(_) | Template::Search => 1,
        };
        let bodies = self.templates.iter().filter_map(|part| part.iter().map(bodies).max());
        CODE_BYTES * (1 + bodies.sum::<usize>())
    }

    /// `steps` are those of all the parts.
    pub(crate) fn post_passes(&self, region: &Region, machine: Machine, steps: Vec<Step>) -> PostPasses {
        let keeps_vectors = self.prefers_vectors && steps.iter().any(|step| matches!(step, Step::Vectorize(..)));
        PostPasses::new(region, machine, &self.sizes, steps, keeps_vectors)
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
            Template::Arranged(arrangement) => arrangement.at(&point.coordinates).steps(),
            Template::Paper(nest) => nest.steps_at(values),
            Template::Search => vec![Step::VectorizeSearches],
        }
    }
}
