//! Applies steps and says whether they are legal, and keeps count of its work.

use std::sync::atomic::{AtomicUsize, Ordering};

use nestune_transform::codegen::buffers;
use nestune_transform::model::Dependence;
use nestune_transform::schedule::{Hazard, Schedule, Site, sites};
use nestune_transform::{Purpose, Region, Settings, Step};

use super::sizes::Sizes;
use super::sketch::{OpenStep, Sketch};

/// A loop is split only if that leaves less than this fraction of its iterations to run alone.
const MOST_ALONE: f64 = 0.3;
/// Dependences to test for all the parts of a region. Past that, the arrangements found so far must do.
const MOST_TESTS: usize = 150_000;

pub(super) struct Prover<'a> {
    region: &'a Region,
    settings: Settings,
    sizes: &'a Sizes,
    tests: AtomicUsize,
}

/// A legal schedule, and the steps that lead to it.
#[derive(Clone)]
pub(super) struct Stage {
    pub steps: Vec<Step>,
    pub schedule: Schedule,
    /// Those that the last steps may have changed.
    hazards: Vec<Hazard>,
}

impl Stage {
    pub(super) fn source(region: &Region) -> Self {
        Self { steps: Vec::new(), schedule: Schedule::of(region.kernel()), hazards: Vec::new() }
    }
}

impl<'a> Prover<'a> {
    /// For one part.
    pub(super) fn new(region: &'a Region, settings: Settings, sizes: &'a Sizes) -> Self {
        Self { region, settings, sizes, tests: AtomicUsize::new(0) }
    }

    /// To be asked only while no thread is proving, so that the answer is the same in every run.
    pub(super) fn is_exhausted(&self) -> bool {
        self.tests.load(Ordering::Relaxed) >= MOST_TESTS / super::part_count(self.region).max(1)
    }

    /// The sketch with a split of each loop that needs one, and the stage after it. `None` if that is not enough.
    pub(super) fn made_legal(&self, from: &Stage, mut sketch: Sketch) -> Option<(Sketch, Stage)> {
        let statement = sketch.statement?;
        if let Some(stage) = self.advance(from, statement, &sketch.steps()) {
            return Some((sketch, stage));
        }
        let lockstep = sketch.marks.iter().filter_map(|mark| match mark {
            OpenStep::Jam(name) | OpenStep::Vectorize(name, _) => Some(OpenStep::Fixed(Step::Split(name.clone()))),
            _ => None,
        });
        let splits: Vec<_> = lockstep.filter(|split| !sketch.marks.contains(split)).collect();
        let split = |splits: &[OpenStep]| {
            let marks = [&sketch.marks[..], splits].concat();
            let stage = self.advance(from, statement, &Sketch { marks, ..sketch.clone() }.steps())?;
            Some(stage).filter(|stage| self.share_alone(stage, statement) < MOST_ALONE)
        };
        let mut stage = Some(&splits).filter(|splits| !splits.is_empty()).and_then(|all| split(all))?;
        let mut needed = &splits[..];
        if let Some((one, lighter)) =
            splits.chunks(1).filter(|_| splits.len() > 1).find_map(|it| Some((it, split(it)?)))
        {
            (needed, stage) = (one, lighter);
        }
        sketch.marks.extend(needed.iter().cloned());
        Some((sketch, stage))
    }

    /// The fraction of a statement's iterations that its split loops leave to run alone.
    fn share_alone(&self, Stage { schedule, hazards, .. }: &Stage, statement: usize) -> f64 {
        // Guessed sizes need not meet what the guard tests.
        let simplified = |it: &Hazard| Hazard { pairs: it.pairs.gist(&self.region.kernel().context), ..it.clone() };
        let hazards: Vec<_> = hazards.iter().map(simplified).collect();
        schedule.site(statement).map_or(1.0, |site| self.sizes.hazardous_share(&site, &hazards))
    }

    /// `None` unless the steps, on the loops around `statement`, apply and are legal.
    pub(super) fn advance(&self, from: &Stage, statement: usize, steps: &[Step]) -> Option<Stage> {
        let kernel = self.region.kernel();
        let mut stage = from.clone();
        let focus = Some(Step::At(statement))
            .filter(|at| from.steps.iter().rfind(|step| matches!(step, Step::At(_))) != Some(at));
        for step in focus.iter().chain(steps) {
            stage.schedule.apply(step, kernel, self.settings).ok()?;
            stage.steps.push(step.clone());
        }
        // Two statements that are both as they were, and as far apart, are still in order.
        let (before, after) = (sites(&from.schedule.body), sites(&stage.schedule.body));
        let by_statement =
            |sites: &'_ [Site<'_>], statement: usize| sites.iter().position(|site| site.leaf.statement == statement);
        let is_at_risk = |dependence: &&Dependence| {
            let [old, new] = [&before, &after].map(|sites| {
                let [source, sink] =
                    [dependence.source.0, dependence.sink.0].map(|at| by_statement(sites, at).map(|at| &sites[at]));
                source.zip(sink).map(|(source, sink)| {
                    (&source.loops[..source.shared_depth(sink)], source.leaf, sink.leaf, source.path < sink.path)
                })
            });
            old != new
        };
        let at_risk: Vec<_> = self.region.dependence_sets().iter().filter(is_at_risk).collect();
        self.tests.fetch_add(1 + at_risk.len(), Ordering::Relaxed);
        Some(Stage { hazards: stage.schedule.keeps(kernel, at_risk)?, ..stage })
    }

    pub(super) fn allows(&self, steps: &[Step]) -> bool {
        self.advance(&Stage::source(self.region), 0, steps).is_some()
    }

    pub(super) fn has_storage(&self, stage: &Stage) -> bool {
        buffers(self.region.kernel(), &stage.schedule, self.settings, Purpose::Trial).is_ok()
    }
}
