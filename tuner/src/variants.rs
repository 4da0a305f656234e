//! Draws legal variants from the space that `tune` searches, and runs none of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use nestune_transform::{Recipe, Region, RegionName, Step};
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{Rng as _, SeedableRng};
use serde::Serialize;

use crate::analysis::Analysis;
use crate::fingerprint::Fingerprint;
use crate::output::{Sources, signed_c};
use crate::report::{Refusal, as_text};
use crate::search::lattice::{Axis, Point, Structure};
use crate::search::strategy::Rng;
use crate::space::Space;
use crate::{Error, Input, deep_stack};

/// After this many draws in a row that give nothing new, the space is taken to have no more.
const PATIENCE: usize = 40;
/// How often a part is drawn again, when its steps are refused, before it is left as it is.
const REDRAWS: usize = 6;
/// Tiles up to this size have their edges crossed by small tests.
const SMALL: u32 = 16;

#[derive(Debug, Serialize)]
pub struct Variants {
    /// Fewer than were asked for if the space holds no more.
    pub variants: Vec<Variant>,
    pub declined: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct Variant {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    pub recipe: String,
}

/// Writes up to `count` distinct variants of the input into `folder`, each with every region transformed.
pub fn variants(input: &Input, count: usize, seed: u64, folder: &Path) -> Result<Variants, Error> {
    deep_stack::run(|| {
        let analysis = Analysis::of(input)?;
        let likely: Vec<_> = analysis.program.regions().iter().map(|it| analysis.program.likely_models(it)).collect();
        let mut sampler = Sampler::new(&analysis, &likely, input, seed);
        let sources = Sources::of(input, &analysis, &[])?;
        let (mut variants, mut files) = (Vec::new(), Vec::new());
        while variants.len() < count
            && let Some((recipe, text)) = sampler.next_distinct()
        {
            let mut name = input.file.file_stem().unwrap_or_default().to_owned();
            name.push(format!("-{:03}.c", variants.len() + 1));
            let output = folder.join(name);
            files.push((sources.chosen(&output, None)?, signed_c(text, analysis.program.source())));
            variants.push(Variant { output, recipe: recipe.to_string() });
        }
        sources.require_unchanged()?;
        files.iter().try_for_each(|(destination, text)| destination.write(text))?;
        let declined = [analysis.declined(), sampler.untransformed()].concat();
        if variants.is_empty() {
            return Err(Error::NothingToTune { file: input.file.clone(), reasons: declined });
        }
        Ok(Variants { variants, declined })
    })
}

struct Sampler<'a> {
    analysis: &'a Analysis,
    regions: Vec<RegionSampler<'a>>,
    seen: HashSet<Fingerprint>,
    rng: Rng,
}

struct RegionSampler<'a> {
    region: &'a Region,
    space: Space,
    /// For each part, the structures left in this round, the next one last.
    decks: Vec<Vec<usize>>,
    transformed: bool,
}

impl<'a> Sampler<'a> {
    /// `likely` has further models of each region, which stand in for those that a profile would choose.
    fn new(analysis: &'a Analysis, likely: &'a [Vec<Region>], input: &Input, seed: u64) -> Self {
        let models =
            likely.iter().zip(analysis.program.regions()).flat_map(|(likely, region)| likely.iter().chain([region]));
        let regions = models.map(|region| {
            let space = analysis.space(region, &input.sizes);
            // Even a sample of one shows the most promising structure.
            let decks = space.parts().iter().map(|structures| (0..structures.len().min(1)).collect()).collect();
            RegionSampler { region, space, decks, transformed: false }
        });
        Self { analysis, regions: regions.collect(), seen: HashSet::new(), rng: Rng::seed_from_u64(seed) }
    }

    fn next_distinct(&mut self) -> Option<(Recipe, Vec<u8>)> {
        let small = self.seen.len() % 2 == 1;
        let Analysis { program, settings, .. } = self.analysis;
        let longest = program.source().len() + self.regions.iter().map(|each| each.space.longest_code()).sum::<usize>();
        for attempt in 0..PATIENCE {
            // The small corner of a space can run out long before the rest.
            let sections = self.draw(small && attempt < PATIENCE / 4);
            let recipe = program.recipe(*settings, sections.clone());
            if !sections.is_empty()
                && let Ok(text) = program.rewrite(&recipe, *settings)
                && text.len() <= longest
                && self.seen.insert(Fingerprint::of_code(&text))
            {
                for sampler in &mut self.regions {
                    sampler.transformed |= sections.iter().any(|(name, _)| name == sampler.region.name());
                }
                return Some((recipe, text));
            }
        }
        None
    }

    fn draw(&mut self, small: bool) -> Vec<(RegionName, Vec<Step>)> {
        let mut sections = Vec::new();
        for sampler in &mut self.regions {
            let (region, mut steps) = (sampler.region, Vec::new());
            for part in 0..sampler.decks.len() {
                let mut draws = (0..REDRAWS).map_while(|_| sampler.draw(part, small, &mut self.rng));
                steps.extend(
                    draws.find(|steps| region.check(steps, self.analysis.settings).is_ok()).unwrap_or_default(),
                );
            }
            if !steps.is_empty() && !self.seen.is_empty() && self.rng.random_ratio(1, 3) {
                let post_passes = sampler.space.post_passes(region, self.analysis.machine(), steps);
                let structure = self.rng.random_range(0..post_passes.structures.len());
                let coordinates = random_coordinates(&post_passes.structures[structure], small, &mut self.rng);
                steps = post_passes.steps(&Point { structure, coordinates });
            }
            if !steps.is_empty() {
                let assumed = region.assumed().iter().cloned().map(Step::Assume);
                sections.push((region.name().clone(), assumed.chain(steps).collect()));
            }
        }
        sections
    }

    fn untransformed(&self) -> Vec<Refusal> {
        let untransformed = self.regions.iter().filter(|it| !it.transformed && it.region.assumed().is_empty());
        untransformed.map(|sampler| Refusal::no_steps(sampler.region)).collect()
    }
}

impl RegionSampler<'_> {
    /// The steps of a random point. Structures are dealt like cards, so that each comes up once in a round.
    fn draw(&mut self, part: usize, small: bool, rng: &mut Rng) -> Option<Vec<Step>> {
        let (structures, deck) = (&self.space.parts()[part], &mut self.decks[part]);
        if deck.is_empty() {
            deck.extend(0..structures.len());
            deck.shuffle(rng);
        }
        let structure = deck.pop()?;
        let coordinates = random_coordinates(&structures[structure], small, rng);
        Some(self.space.steps(part, &Point { structure, coordinates }))
    }
}

fn random_coordinates(structure: &Structure, small: bool, rng: &mut Rng) -> Vec<usize> {
    if !small
        && rng.random_ratio(1, 4)
        && let Some(seed) = structure.seeds.choose(rng)
    {
        return seed.coordinates.clone();
    }
    let coordinate = |axis: &Axis| {
        // Zero may stand for "not tiled", so it does not count as the smallest size.
        let smallest = axis.values.iter().copied().filter(|&value| value > 1).min().unwrap_or(0);
        let largest = if small { SMALL.max(smallest) } else { u32::MAX };
        let allowed: Vec<_> = (0..axis.values.len()).filter(|&at| axis.values[at] <= largest).collect();
        allowed.choose(rng).copied().unwrap_or(0)
    };
    structure.axes.iter().map(coordinate).collect()
}
