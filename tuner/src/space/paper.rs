//! The space of Bodin et al. (1998): one tile size for all loops, the innermost unrolled, and padded rows.

use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::sites;
use nestune_transform::{Region, Step};

use super::Machine;
use super::body::{Body, Subject};
use super::prover::{Prover, Stage};
use super::sizes::Sizes;
use crate::lattice::{Axis, Seed, Structure};
use crate::models::{coleman_mckinley, lam_rothberg_wolf};

const LARGEST_UNROLL: u32 = 20;
const LARGEST_TILE: u32 = 100;
const LARGEST_PAD: u32 = 10;
/// The tile models say nothing of unrolling. The paper finds that this often does well.
const USUAL_UNROLL: usize = 4;

/// The busiest loop body of a part.
pub(super) struct PaperNest {
    body: Body,
    opening: Vec<Step>,
    /// As many of the innermost loops as can be tiled, if that is at least two.
    tiled: Vec<LoopName>,
    padded: Vec<String>,
}

impl PaperNest {
    pub(super) fn find(region: &Region, machine: Machine, sizes: &Sizes, part: usize) -> Option<Self> {
        let (source, prover) = (Stage::source(region), Prover::new(region, machine.settings, sizes));
        let all = sites(&source.schedule.body);
        let iterations = |statement| sizes.iterations(statement);
        let in_part = all.iter().filter(|site| super::part_of(region, site) == part);
        let site = in_part.min_by(|a, b| iterations(b.leaf.statement).total_cmp(&iterations(a.leaf.statement)))?;
        let together: Vec<_> = all.iter().filter(|other| other.shared_depth(site) == site.loops.len()).collect();
        let body = Subject { region, sizes, settings: machine.settings }.body(&source.schedule, &together, 0)?;

        let opening: Vec<_> = machine.resources.most_scratch.map(Step::Scratch).into_iter().collect();
        let allows = |step: Step| {
            let stage = prover.advance(&source, body.statement, &[&opening[..], &[step]].concat());
            stage.is_some_and(|stage| prover.has_storage(&stage))
        };
        let names: Vec<_> = body.loops.iter().map(|each| each.name.clone()).collect();
        let mut bands = (0..names.len() - 1).map(|outermost| &names[outermost..]);
        let tiled = bands.find(|band| allows(tile(band, LARGEST_TILE))).unwrap_or_default().to_vec();
        let mut padded: Vec<_> = body.references.iter().filter_map(|reference| reference.word.clone()).collect();
        padded.sort();
        padded.dedup();
        padded.retain(|array| allows(Step::Pad(array.clone(), LARGEST_PAD)));
        Some(Self { body, opening, tiled, padded })
    }

    pub(super) fn structure(&self, machine: Machine) -> Structure {
        let axis =
            |name: &str, values: std::ops::RangeInclusive<u32>| Axis { name: name.into(), values: values.collect() };
        let axes = [
            Some(axis("unroll", 1..=LARGEST_UNROLL)),
            (!self.tiled.is_empty()).then(|| axis("tile", 1..=LARGEST_TILE)),
            (!self.padded.is_empty()).then(|| axis("pad", 0..=LARGEST_PAD)),
        ];
        let mut seeds: Vec<Seed> = Vec::new();
        for (model, side, pad) in self.proposals(machine) {
            let wanted = axes.iter().zip([USUAL_UNROLL, side, pad]);
            let coordinates: Vec<_> = wanted.filter_map(|(axis, value)| Some(axis.as_ref()?.nearest(value))).collect();
            seeds.push(Seed { model: model.into(), coordinates });
        }
        let tiled: String = self.tiled.iter().map(|name| format!(" {name}")).collect();
        let phrases = [("tile", tiled), ("pad", self.padded.iter().map(|array| format!(" {array}")).collect())];
        let phrases =
            phrases.iter().filter(|(_, names)| !names.is_empty()).map(|(verb, names)| format!(", {verb}{names}"));
        Structure {
            description: format!("unroll{}", phrases.collect::<String>()),
            axes: axes.into_iter().flatten().collect(),
            seeds,
        }
    }

    /// Each model's side of a tile, and its pad.
    fn proposals(&self, machine: Machine) -> [(&'static str, usize, usize); 3] {
        let rows =
            self.body.references.iter().filter_map(|each| Some((each.row_length? as usize, each.bytes as usize)));
        let ((row, bytes), cache) = (rows.max().unwrap_or((LARGEST_TILE as usize, 8)), &machine.caches.l1);
        let side = |pad: usize| lam_rothberg_wolf(cache, bytes, row + pad);
        let pads = 0..=if self.padded.is_empty() { 0 } else { LARGEST_PAD as usize };
        let pad = pads.rev().max_by_key(|&pad| side(pad)).unwrap_or(0);
        let rectangle = coleman_mckinley(cache, bytes, row);
        [
            ("Lam-Rothberg-Wolf", side(0), 0),
            ("Coleman-McKinley", (rectangle.rows * rectangle.columns).isqrt(), 0),
            ("Lam-Rothberg-Wolf on padded rows", side(pad), pad),
        ]
    }

    /// `values` has one for each axis.
    pub(super) fn steps_at(&self, mut values: impl Iterator<Item = u32>) -> Vec<Step> {
        let mut steps = [&self.opening[..], &[Step::At(self.body.statement)]].concat();
        let unroll =
            values.next().zip(self.body.loops.last()).map(|(factor, each)| Step::Unroll(each.name.clone(), factor));
        if !self.tiled.is_empty() {
            steps.extend(values.next().map(|size| tile(&self.tiled, size)));
        }
        steps.extend(unroll);
        if let Some(elements @ 1..) = values.next() {
            steps.extend(self.padded.iter().map(|array| Step::Pad(array.clone(), elements)));
        }
        steps
    }
}

fn tile(loops: &[LoopName], size: u32) -> Step {
    Step::Tile(loops.iter().map(|name| (name.clone(), size)).collect())
}
