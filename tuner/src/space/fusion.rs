//! Ways for passes that share arrays to go through them together: fused, in blocks, in blocks that overlap, or in time tiles.

mod time_tiles;

use std::collections::BTreeSet;

use nestune_transform::geometry::Affine;
use nestune_transform::model::{ArrayId, DependenceKind};
use nestune_transform::recipe::{Coordinate, array_word};
use nestune_transform::{Settings, Step};

use super::passes::{Pass, Passes, least};

/// The first sizes of blocks, for passes of one, two and three dimensions.
const BLOCKS: [&[u32]; 3] = [&[2048], &[16], &[4]];
const OVERLAPPED_BLOCKS: [&[u32]; 3] = [&[2048], &[32, 512], &[16, 16]];

/// The passes of a body, of which some neighbours may be fused in all their loops.
pub(super) struct Fusion<'a> {
    passes: &'a Passes<'a>,
    /// The source's passes that each group has.
    members: Vec<&'a [Pass]>,
    /// The statements of each group.
    groups: Vec<Pass>,
    intermediates: BTreeSet<ArrayId>,
}

/// Neighbouring groups that can advance together.
struct Run {
    first: usize,
    /// How far each lags behind along the first direction.
    lags: Vec<i32>,
}

impl Run {
    fn groups(&self) -> impl Iterator<Item = (usize, i32)> {
        (self.first..).zip(self.lags.iter().copied())
    }
}

impl<'a> Fusion<'a> {
    /// With each pass a group by itself.
    pub(super) fn of(passes: &'a Passes<'a>) -> Self {
        Self::with_groups(passes, passes.all.chunks(1).collect())
    }

    /// With neighbours fused where each element goes straight from one to the next. A shift in an innermost loop would
    /// make loads wait for the stores that they straddle.
    pub(super) fn tight(passes: &'a Passes<'a>, settings: Settings) -> Self {
        let (all, mut members, mut start) = (&passes.all, Vec::new(), 0);
        while start < all.len() {
            let is_pointwise = |&end: &usize| {
                passes.dependences(&all[start..end - 1].concat(), &all[end - 1]).all(|it| {
                    let is_level = |distance: Affine| it.pairs.implies(&distance) && it.pairs.implies(&-distance);
                    !passes.has_loop(&all[place_of(all, it.source.0)])
                        || (0..passes.dimensions()).all(|at| is_level(passes.distance(it, at)))
                })
            };
            let ends = (start + 2..=all.len()).filter(|_| passes.has_loop(&all[start])).take_while(is_pointwise);
            let ends = ends.filter(|&end| passes.has_loop(&all[end - 1]));
            let is_legal = |&end: &usize| {
                let steps = fused_loops(passes, &all[start..end], 0);
                steps.len() == passes.dimensions() && passes.region.check(&steps, settings).is_ok()
            };
            let end = ends.take_while(is_legal).last().unwrap_or(start + 1);
            members.push(&all[std::mem::replace(&mut start, end)..end]);
        }
        Self::with_groups(passes, members)
    }

    fn with_groups(passes: &'a Passes<'a>, members: Vec<&'a [Pass]>) -> Self {
        let kernel = passes.region.kernel();
        let intermediates = (0..kernel.arrays.len()).map(ArrayId).filter(|&it| kernel.intermediate_depth(it).is_some());
        Self {
            passes,
            groups: members.iter().map(|it| it.concat()).collect(),
            members,
            intermediates: intermediates.collect(),
        }
    }

    /// The statements that the runs or the groups bring together.
    pub(super) fn fused_statements(&self) -> Vec<usize> {
        let in_runs = self.runs().into_iter().flat_map(|run| Vec::from_iter(run.groups().map(|(group, _)| group)));
        let groups: BTreeSet<_> =
            in_runs.chain((0..self.groups.len()).filter(|&at| self.members[at].len() > 1)).collect();
        groups.into_iter().flat_map(|group| self.groups[group].clone()).collect()
    }

    /// Only the groups are fused.
    pub(super) fn groups(&self) -> Vec<Step> {
        [self.inner_loops(0), self.folds_in_groups()].concat()
    }

    fn folds_in_groups(&self) -> Vec<Step> {
        self.folds(self.groups.iter().flat_map(|group| self.intermediates_in(group)))
    }

    /// The outermost loops of each run become one.
    pub(super) fn rows(&self) -> Option<Vec<Step>> {
        let (runs, mut steps) = (self.runs(), Vec::new());
        for (at, members) in self.members.iter().enumerate() {
            if runs.iter().all(|run| run.groups().all(|(group, _)| group != at)) {
                steps.extend(fused_loops(self.passes, members, 0).into_iter().take(1));
            }
        }
        for run in &runs {
            let passes = run.groups().flat_map(|(group, lag)| self.members[group].iter().map(move |pass| (pass, lag)));
            let shifted = passes
                .filter_map(|(pass, lag)| Some(Coordinate { constant: lag, ..self.passes.fused_coordinate(pass, 0)? }));
            steps.push(Step::Fuse(Some(Vec::from_iter(shifted)).filter(|loops| loops.len() > 1)?));
        }
        (!runs.is_empty() && self.passes.dimensions() > 1)
            .then(|| [steps, self.inner_loops(1), self.level_folds(&runs)].concat())
    }

    /// Each run goes a block at a time, the later passes lagging as far as they must.
    pub(super) fn blocks(&self) -> Option<Vec<Step>> {
        let (runs, size) = (self.runs(), BLOCKS[self.passes.dimensions() - 1][0]);
        let blocks = runs.iter().map(|run| self.block(0, size, run.groups().map(|(group, lag)| (group, lag, lag))));
        (!runs.is_empty()).then(|| [blocks.collect(), self.inner_loops(0), self.level_folds(&runs)].concat())
    }

    /// Each block computes all the intermediate elements that it needs, so those stay in buffers of its own.
    pub(super) fn overlapped_blocks(&self) -> Option<Vec<Step>> {
        let (mut steps, mut folded, mut overlaps) = (Vec::new(), Vec::new(), false);
        for run in self.runs() {
            let private = self.intermediates_in(&self.groups[run.first..][..run.lags.len()].concat());
            for (direction, &size) in OVERLAPPED_BLOCKS[self.passes.dimensions() - 1].iter().enumerate() {
                let Some(reaches) = self.reaches(&run, direction, &private).filter(|_| !private.is_empty()) else {
                    break;
                };
                overlaps |= reaches.iter().any(|(_, first, last)| first < last);
                steps.push(self.block(direction, size, reaches.into_iter()));
                folded.extend(private.iter().copied());
            }
        }
        overlaps.then(|| [steps, self.inner_loops(0), self.folds(folded.into_iter())].concat())
    }

    fn runs(&self) -> Vec<Run> {
        let (mut runs, mut first) = (Vec::new(), 0);
        while first < self.groups.len() {
            let mut lags = self.lags(first, 0);
            let has_loop = |at: &usize| self.passes.has_loop(&self.groups[first + at]);
            let (nests, next): (Vec<_>, _) = ((0..lags.len()).filter(has_loop).collect(), first + lags.len());
            if let [start, .., end] = nests[..] {
                runs.push(Run { first: first + start, lags: lags.drain(start..=end).collect() });
            }
            first = next;
        }
        runs
    }

    /// The least lag of each group from the first on, up to one that would have to wait for a whole pass.
    fn lags(&self, first: usize, direction: usize) -> Vec<i32> {
        let mut lags: Vec<i32> = Vec::new();
        for later in &self.groups[first..] {
            let needed = self.groups[first..].iter().zip(&lags).flat_map(|(earlier, &lag)| {
                let dependences = self.passes.dependences(earlier, later);
                dependences.map(move |it| Some(lag - least(it, &self.passes.distance(it, direction))?))
            });
            match needed.collect::<Option<Vec<_>>>() {
                Some(needed) => lags.push(needed.into_iter().fold(0, i32::max)),
                None => break,
            }
        }
        lags
    }

    /// For each group of a run, the first and last offset at which a block needs its iterations.
    fn reaches(&self, run: &Run, direction: usize, private: &BTreeSet<ArrayId>) -> Option<Vec<(usize, i32, i32)>> {
        let mut reaches: Vec<(usize, i32, i32)> = Vec::new();
        for group in (run.first..run.first + run.lags.len()).rev() {
            let mut needed = Vec::new();
            for &(later, first, last) in &reaches {
                let flows = self.passes.dependences(&self.groups[group], &self.groups[later]);
                for flow in
                    flows.filter(|it| private.iter().any(|&array| it.causes.contains(&(array, DependenceKind::Flow))))
                {
                    let distance = self.passes.distance(flow, direction);
                    needed.push((first + least(flow, &distance)?, last - least(flow, &-distance)?));
                }
            }
            let (first, last) = needed.into_iter().reduce(|(a, b), (c, d)| (a.min(c), b.max(d))).unwrap_or_default();
            reaches.insert(0, (group, first, last));
        }
        Some(reaches)
    }

    /// Each group comes with the first and last offset of its iterations.
    fn block(&self, direction: usize, size: u32, groups: impl Iterator<Item = (usize, i32, i32)>) -> Step {
        let coordinates = groups.flat_map(|(group, first, last)| {
            let own = self.groups[group].iter().map(|&statement| self.passes.coordinate(statement, direction).clone());
            own.map(move |own| Coordinate { constant: first, reach: first.abs_diff(last), ..own })
        });
        let inside = self.passes.outer.last().map(|head| head.name.clone());
        Step::Block { name: block_name(direction), size, inside, period: None, coordinates: coordinates.collect() }
    }

    /// Fuses each group's loops, from this direction inwards.
    fn inner_loops(&self, direction: usize) -> Vec<Step> {
        self.members.iter().flat_map(|members| fused_loops(self.passes, members, direction)).collect()
    }

    /// Those that no other statement uses.
    fn intermediates_in(&self, statements: &Pass) -> BTreeSet<ArrayId> {
        let mut arrays = [BTreeSet::new(), BTreeSet::new()];
        for (at, statement) in self.passes.region.kernel().statements.iter().enumerate() {
            arrays[usize::from(statements.contains(&at))].extend(statement.action.elements().map(|it| it.array));
        }
        &(&arrays[1] - &arrays[0]) & &self.intermediates
    }

    /// Folds the intermediates that stay in one group, or whose rows are used as soon as they are made.
    fn level_folds(&self, runs: &[Run]) -> Vec<Step> {
        let mut arrays: BTreeSet<_> = self.groups.iter().flat_map(|group| self.intermediates_in(group)).collect();
        for run in runs {
            let mut level = self.intermediates_in(&self.groups[run.first..][..run.lags.len()].concat());
            for ((earlier, from), (later, to)) in run.groups().flat_map(|a| run.groups().map(move |b| (a, b))) {
                for dependence in self.passes.dependences(&self.groups[earlier], &self.groups[later]) {
                    let distance = self.passes.distance(dependence, 0) + i64::from(to - from);
                    level.retain(|array| {
                        dependence.causes.iter().all(|(own, _)| own != array)
                            || dependence.pairs.implies(&-distance.clone())
                    });
                }
            }
            arrays.extend(level);
        }
        self.folds(arrays.into_iter())
    }

    fn folds(&self, arrays: impl Iterator<Item = ArrayId>) -> Vec<Step> {
        let words: BTreeSet<_> = arrays.map(|array| array_word(&self.passes.region.kernel()[array].name)).collect();
        words.into_iter().map(Step::Fold).collect()
    }
}

/// The place of the pass that has a statement.
fn place_of(passes: &[Pass], statement: usize) -> usize {
    passes.iter().position(|pass| pass.contains(&statement)).expect("a dependence between passes has its ends in them")
}

/// A `fuse` for each direction from one on, as far as every pass with loops has one along it.
fn fused_loops(passes: &Passes, members: &[Pass], first: usize) -> Vec<Step> {
    let fused = |direction: usize| {
        let nests = members.iter().filter(|pass| passes.has_loop(pass));
        let loops = nests.map(|pass| passes.fused_coordinate(pass, direction).filter(|it| !it.terms.is_empty()));
        loops.collect::<Option<Vec<_>>>().filter(|loops| loops.len() > 1).map(Step::Fuse)
    };
    (first..passes.dimensions()).map_while(fused).collect()
}

fn block_name(number: usize) -> String {
    if number == 0 { "fused".into() } else { format!("fused{}", number + 1) }
}
