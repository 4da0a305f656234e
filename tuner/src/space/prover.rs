//! Applies steps and says whether they are legal, within a limit on its work.

use std::collections::HashMap;

use nestune_transform::codegen::{Place, Storage, buffers};
use nestune_transform::model::Dependence;
use nestune_transform::schedule::{Hazard, Schedule, Site, sites};
use nestune_transform::{Purpose, Region, Settings, Step};

use super::numbers::{Knob, Numbers};
use super::plan::Plan;
use super::profile::Profile;
use super::sizes::Sizes;

/// Dependences to test for all the parts of a region. Past that, the arrangements found so far must do.
const MOST_TESTS: usize = 150_000;

pub(super) struct Prover<'a> {
    region: &'a Region,
    settings: Settings,
    sizes: &'a Sizes,
    tests_left: usize,
    /// By the whole recipe: see [`Self::judge`].
    verdicts: HashMap<Vec<Step>, Option<f64>>,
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
        let tests_left = MOST_TESTS / super::part_count(region).max(1);
        Self { region, settings, sizes, tests_left, verdicts: HashMap::new() }
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.tests_left == 0
    }

    /// `None` if the plan is illegal. Otherwise the share of its iterations with hazards, which is zero only if none has.
    pub(super) fn judge(&mut self, from: &Stage, plan: &Plan, profile: &Profile) -> Option<f64> {
        let steps = plan.steps(profile, &Numbers::PLAIN.with([(Knob::Jam, 4)]));
        let key = [&from.steps[..], &[Step::At(profile.statement)], &steps].concat();
        if let Some(&known) = self.verdicts.get(&key) {
            return known;
        }
        let verdict = self.advance(from, profile.statement, &steps).and_then(|Stage { schedule, hazards, .. }| {
            let site = schedule.site(profile.statement)?;
            let is_own = |hazard: &Hazard| {
                site.path.starts_with(&hazard.path)
                    && plan.split.iter().any(|&at| profile.loops[at].name == site.loops[hazard.path.len() - 1].name)
            };
            // Guessed sizes need not meet what the guard tests.
            let simplified =
                |hazard: Hazard| Hazard { pairs: hazard.pairs.gist(&self.region.kernel().context), ..hazard };
            let own: Vec<_> = hazards.into_iter().filter(is_own).map(simplified).collect();
            Some(if own.is_empty() { 0.0 } else { self.sizes.hazardous_share(&site, &own).max(f64::MIN_POSITIVE) })
        });
        self.verdicts.insert(key, verdict);
        verdict
    }

    /// `None` unless the steps, on the loops around `statement`, apply and are legal.
    pub(super) fn advance(&mut self, from: &Stage, statement: usize, steps: &[Step]) -> Option<Stage> {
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
        self.tests_left = self.tests_left.checked_sub(1)?.saturating_sub(at_risk.len());
        Some(Stage { hazards: stage.schedule.keeps(kernel, at_risk)?, ..stage })
    }

    /// Of the temporaries that no longer fit on the stack.
    pub(super) fn expanded_bytes(&self, stage: &Stage) -> f64 {
        let kernel = self.region.kernel();
        let has_temporaries = kernel.arrays.iter().any(|array| array.memory().is_none());
        let store = has_temporaries.then(|| buffers(kernel, &stage.schedule, self.settings, Purpose::Trial));
        let Some(Ok(store)) = store else { return 0.0 };
        let sizes = self.sizes.with_derived(&store.derived);
        let bytes = |storage: &Storage| match &storage.place {
            Place::Heap(extents) => {
                extents.iter().map(|extent| sizes.of(extent)).product::<f64>()
                    * f64::from(kernel.model.bytes(storage.element))
            }
            Place::Argument | Place::Stack(_) => 0.0,
        };
        store.arrays[..kernel.arrays.len()].iter().map(bytes).sum()
    }

    pub(super) fn has_storage(&self, stage: &Stage) -> bool {
        buffers(self.region.kernel(), &stage.schedule, self.settings, Purpose::Trial).is_ok()
    }
}
