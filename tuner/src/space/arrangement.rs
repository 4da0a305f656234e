//! A plan for each body of a part, and the structure that a strategy sees of them.

use nestune_transform::Step;

use super::Machine;
use super::cost::cycles;
use super::numbers::{BLIS, Knob, Numbers, TILE_SIZES, axes, proposals};
use super::plan::{Packing, Plan};
use super::profile::Profile;
use crate::lattice::{Axis, Seed, Structure};

/// Beside a sum of so many terms, one more pass over the results costs nothing.
const LONG_DEPTH: f64 = 256.0;

#[derive(Clone)]
pub(super) struct Treatment {
    pub plan: Plan,
    pub profile: Profile,
    /// Whether it takes its numbers from the search.
    pub is_tuned: bool,
    /// The fraction of its iterations that splitting leaves to run alone.
    pub alone: f64,
}

#[derive(Clone)]
pub(super) struct Arrangement {
    opening: Vec<Step>,
    /// The heaviest body's first.
    treatments: Vec<Treatment>,
    /// The short loops that are written out, after the plans.
    closing: Vec<Step>,
    /// An array, and how many of its elements fill a cache line.
    padded: Option<(String, u32)>,
    /// Whether it also stands for its twin that leaves the reducing loop whole.
    starts_deep: bool,
    /// As the cost model has it.
    pub cycles: f64,
}

impl Arrangement {
    pub(super) fn new(opening: &[Step], treatments: Vec<Treatment>, cycles: f64) -> Self {
        Self { opening: opening.to_vec(), treatments, closing: Vec::new(), padded: None, starts_deep: false, cycles }
    }

    pub(super) fn closed_by(self, closing: Vec<Step>) -> Self {
        Self { closing, ..self }
    }

    pub(super) fn joins_passes(&self) -> bool {
        self.opening.iter().any(|step| matches!(step, Step::Block { .. } | Step::Fuse(_) | Step::Deinterleave(_)))
    }

    pub(super) fn padding(&self, array: String, line: u32) -> Self {
        Self { padded: Some((array, line)), ..self.clone() }
    }

    /// Whether `other` packs as this does, but leaves a long reducing loop whole where this tiles it.
    pub(super) fn is_deeper_twin_of(&self, other: &Self) -> bool {
        let Treatment { plan, profile, .. } = self.lead();
        let is_depth = |at: &usize| profile.loops[*at].reduces && profile.loops[*at].trips.mean >= LONG_DEPTH;
        let whole = Plan { tiled: plan.tiled.iter().copied().filter(|at| !is_depth(at)).collect(), ..plan.clone() };
        plan.packing != Packing::Nothing
            && whole != *plan
            && whole == other.lead().plan
            && self.opening == other.opening
    }

    /// With one tile over the whole depth it runs as `twin` does, and at larger sizes its buffers stay as they were tuned.
    pub(super) fn stand_for(&mut self, twin: &Self) {
        (self.starts_deep, self.cycles) = (true, self.cycles.min(twin.cycles));
    }

    pub(super) fn lead(&self) -> &Treatment {
        &self.treatments[0]
    }

    pub(super) fn is_tiled(&self) -> bool {
        !self.lead().plan.tiled.is_empty() || self.blocks().next().is_some()
    }

    pub(super) fn is_bare(&self) -> bool {
        !self.is_tiled() && self.lead().plan.jam.is_none()
    }

    /// Whether a body other than the heaviest moves whole blocks through several rounds of shuffles.
    pub(super) fn transposes_beside_lead(&self) -> bool {
        self.treatments[1..].iter().any(|Treatment { plan, profile: Profile { references, .. }, .. }| {
            let rounds = references.iter().filter_map(|reference| reference.shuffles_in(plan.vector?, references));
            rounds.fold(0.0, f64::max) >= 2.0
        })
    }

    pub(super) fn is_serial(&self) -> bool {
        !self.opening.iter().any(|step| matches!(step, Step::Parallel(..)))
    }

    /// Each one's name and first size. Blocks of one name have one size.
    fn blocks(&self) -> impl Iterator<Item = (Knob, (&str, u32))> {
        let mut blocks: Vec<(&str, u32)> = Vec::new();
        for step in &self.opening {
            if let Step::Block { name, size, .. } = step
                && blocks.iter().all(|(known, _)| known != name)
            {
                blocks.push((name, *size));
            }
        }
        Knob::BLOCKS.into_iter().zip(blocks)
    }

    pub(super) fn tuned_bodies(&self) -> usize {
        self.tuned().count()
    }

    fn tuned(&self) -> impl Iterator<Item = &Treatment> {
        self.treatments.iter().filter(|treatment| treatment.is_tuned)
    }

    /// Each is named by the first plan that has it.
    fn axes(&self) -> Vec<(Knob, Axis, &Treatment)> {
        let block = |name: &str| Axis { name: name.into(), values: TILE_SIZES.to_vec() };
        let mut all: Vec<_> = self.blocks().map(|(knob, (name, _))| (knob, block(name), self.lead())).collect();
        if self.opening.iter().any(|step| matches!(step, Step::Tile(_))) {
            all.push((
                Knob::Chunks,
                Axis { name: "chunks for each thread".into(), values: vec![1, 2, 4, 8, 16] },
                self.lead(),
            ));
        }
        for treatment in self.tuned() {
            for (knob, axis) in axes(&treatment.plan, &treatment.profile) {
                if all.iter().all(|(known, ..)| *known != knob) {
                    all.push((knob, axis, treatment));
                }
            }
        }
        let pad = |(array, _): &(String, u32)| Axis { name: format!("pad {array} (lines)"), values: vec![1, 2, 3, 5] };
        all.extend(self.padded.iter().map(|padded| (Knob::Pad, pad(padded), self.lead())));
        all
    }

    pub(super) fn structure(&self, machine: Machine) -> Structure {
        let axes = self.axes();
        let own = |treatment: &Treatment| proposals(&treatment.plan, &treatment.profile, machine);
        let mut seeds = Vec::new();
        for (model, _) in self.tuned().map(own).max_by_key(Vec::len).unwrap_or_default() {
            let coordinate = |(knob, axis, owner): &(Knob, Axis, &Treatment)| {
                let own = own(owner);
                let numbers = own.iter().find(|(known, _)| *known == model).or(own.first());
                let blocks = self.blocks().map(|(knob, (_, size))| (knob, size));
                numbers.map_or(0, |(_, numbers)| axis.nearest(numbers.with(blocks)[*knob] as usize))
            };
            let coordinates: Vec<_> = axes.iter().map(coordinate).collect();
            let numbers = self.numbers(axes.iter().zip(&coordinates).map(|((_, axis, _), &at)| axis.values[at]));
            let cycles: f64 = self.tuned().map(|each| cycles(&each.plan, &each.profile, &numbers, machine)).sum();
            // The cost model is too kind to small packed blocks, and BLIS's was made for this.
            let is_made_for_it = model == BLIS && self.lead().plan.packing != Packing::Nothing;
            seeds.push((if is_made_for_it { 0.0 } else { cycles }, Seed { model: model.into(), coordinates }));
        }
        seeds.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seeds: Vec<_> = seeds.into_iter().map(|(_, seed)| seed).collect();
        let depth = axes.iter().position(|(knob, ..)| *knob == Knob::TileDepth).filter(|_| self.starts_deep);
        if let Some((at, mut seed)) = depth.zip(seeds.first().cloned()) {
            (seed.model, seed.coordinates[at]) = (format!("{}, whole depth", seed.model), axes[at].1.values.len() - 1);
            seeds.insert(0, seed);
        }
        if let Some(mut seed) = seeds.first().filter(|_| machine.resources.is_code_scarce).cloned() {
            let copies = axes.iter().zip(&mut seed.coordinates).filter(|((knob, ..), _)| Knob::COPIES.contains(knob));
            copies.for_each(|(_, coordinate)| *coordinate = 0);
            seeds.insert(0, Seed { model: "least code".into(), ..seed });
        }
        Structure { description: self.describe(), axes: axes.into_iter().map(|(_, axis, _)| axis).collect(), seeds }
    }

    fn describe(&self) -> String {
        let opening = self.opening.iter().filter_map(|step| match step {
            Step::At(_) | Step::Scratch(_) | Step::Tile(_) => None,
            Step::Block { name, coordinates, .. } if coordinates.iter().any(|it| it.reach > 0) => {
                Some(format!("overlapped {name}"))
            }
            Step::Block { name, .. } => Some(name.clone()),
            Step::Fuse(_) => Some("fuse".into()),
            _ => Some(step.to_string()),
        });
        let mut phrases: Vec<_> = opening.chain(self.lead().plan.describe(&self.lead().profile)).collect();
        phrases.dedup();
        phrases.extend(self.padded.iter().map(|(array, _)| format!("pad {array}")));
        let mut sentences = vec![if phrases.is_empty() { "unroll".into() } else { phrases.join(", ") }];
        for Treatment { plan, profile, .. } in self.tuned().skip(1) {
            let phrases = plan.describe(profile);
            sentences
                .extend((!phrases.is_empty()).then(|| format!("at S{} {}", profile.statement + 1, phrases.join(", "))));
        }
        sentences.join("; ")
    }

    fn numbers(&self, values: impl Iterator<Item = u32>) -> Numbers {
        Numbers::PLAIN.with(self.axes().into_iter().map(|(knob, ..)| knob).zip(values))
    }

    /// `values` has one for each axis.
    pub(super) fn steps_at(&self, values: impl Iterator<Item = u32>) -> Vec<Step> {
        let numbers = self.numbers(values);
        let mut steps = self.opening.clone();
        for step in &mut steps {
            match step {
                Step::Block { name, size, .. } => {
                    *size = self.blocks().find(|(_, (own, _))| own == name).map_or(*size, |(knob, _)| numbers[knob]);
                }
                Step::Tile(shares) => {
                    shares.iter_mut().for_each(|(_, size)| *size = chunk(*size, numbers[Knob::Chunks]))
                }
                _ => {}
            }
        }
        for Treatment { plan, profile, is_tuned, .. } in &self.treatments {
            let own = plan.steps(profile, if *is_tuned { &numbers } else { &Numbers::PLAIN });
            let at = Step::At(profile.statement);
            if !own.is_empty() && steps.iter().rfind(|step| matches!(step, Step::At(_))) != Some(&at) {
                steps.push(at);
            }
            steps.extend(own);
        }
        steps.extend(self.closing.iter().cloned());
        steps.extend(self.padded.iter().map(|(array, line)| Step::Pad(array.clone(), line * numbers[Knob::Pad])));
        steps
    }
}

/// A fraction of a thread's share, in whole register tiles if it is long.
fn chunk(share: u32, chunks: u32) -> u32 {
    const USUAL_WIDTHS: u32 = 24;
    let size = share.div_ceil(chunks);
    if size > 4 * USUAL_WIDTHS { size.next_multiple_of(USUAL_WIDTHS) } else { size }
}
