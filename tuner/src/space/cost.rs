//! A rough count of cycles. It only decides which plans are timed first, and which not at all.

use nestune_harness::Cache;

use super::Machine;
use super::numbers::{LONGEST_WRITTEN_OUT, Numbers};
use super::plan::{Level, Plan};
use super::profile::{Profile, Reference, Summing};

const OPERATION: f64 = 0.33;
const LOAD: f64 = 0.5;
const STORE: f64 = 1.0;
/// For each lane of a load or store whose elements are not neighbours.
const SCATTERED: f64 = 1.0;
const TRANSPOSED: f64 = 0.35;
/// For each vector of one whose lanes are a small constant apart.
const INTERLEAVED: f64 = 1.0;
const SHUFFLE: f64 = 0.5;
/// From one step of a sum to the next.
const LATENCY: f64 = 4.0;
/// In operations. The rest of a long body is seldom on the path from one iteration to the next.
const LONGEST_CHAIN: f64 = 6.0;
/// Entering and leaving a loop.
const LOOP: f64 = 20.0;
/// For a line that misses each cache in turn.
const MISSES: [f64; 3] = [1.5, 4.0, 8.0];
/// The hardware prefetches runs of at least so many lines, and at most so many runs at once.
const PREFETCHED_RUN: f64 = 6.0;
const PREFETCHED_RUNS: f64 = 16.0;
/// How much dearer a miss is without that.
const AWAITED: f64 = 2.0;
/// The fraction of a cache that a nest can count on.
const USABLE: f64 = 0.75;
/// For each byte of a large allocation, whose pages fault in every call.
const FRESH_BYTE: f64 = 0.5;
/// Addresses this far apart compete for one set, in every cache.
const PAGE: u64 = 4096;

/// For all iterations of the body.
pub(super) fn cycles(plan: &Plan, profile: &Profile, numbers: &Numbers, machine: Machine) -> f64 {
    let nest = Nest::new(plan, profile, numbers);
    let caches = [Some(&machine.caches.l1), Some(&machine.caches.l2), machine.caches.l3.as_ref()];
    let (mut streaming, mut waiting) = (0.0, 0.0);
    for (cache, miss) in caches.into_iter().flatten().zip(MISSES) {
        let (prefetched, awaited) = nest.misses(cache);
        streaming += miss * prefetched;
        waiting += miss * awaited * AWAITED;
    }
    (overlapped(nest.core(), streaming) + waiting + nest.packing()) * profile.iterations
}

/// For temporaries of so many bytes.
pub(super) fn expansion(bytes: f64, machine: Machine) -> f64 {
    FRESH_BYTE * (bytes - machine.caches.l2.bytes as f64).max(0.0)
}

fn overlapped(first: f64, second: f64) -> f64 {
    first.max(second) + 0.2 * first.min(second)
}

struct Nest<'a> {
    plan: &'a Plan,
    profile: &'a Profile,
    lanes: f64,
    /// Innermost first.
    levels: Vec<Level>,
    /// How many values each loop takes in one register tile, and then in one whole run of each level.
    spans: Vec<Vec<f64>>,
    /// The level before which each reference is packed.
    packed: Vec<Option<Level>>,
}

/// The cache lines that a reference touches.
struct Footprint {
    runs: f64,
    lines_in_run: f64,
    /// Rows that fall in the same sets take the room of the gaps between them too.
    lines_denied: f64,
}

impl<'a> Nest<'a> {
    fn new(plan: &'a Plan, profile: &'a Profile, numbers: &Numbers) -> Self {
        let trips = |at: usize| profile.loops[at].trips.mean;
        let levels: Vec<_> = plan.levels().into_iter().rev().collect();
        let widths = (0..profile.loops.len()).map(|at| f64::from(plan.width(at, profile, numbers)).min(trips(at)));
        let mut spans: Vec<Vec<f64>> = vec![widths.collect()];
        for (inside, &level) in levels.iter().enumerate() {
            let mut span = spans[inside].clone();
            span[level.of()] = match level {
                Level::Points(at) if plan.tiled.contains(&at) => {
                    f64::from(plan.tile_size(at, profile, numbers)).min(trips(at))
                }
                level => trips(level.of()),
            };
            spans.push(span);
        }
        let packed = profile.references.iter().map(|reference| plan.packed_before(reference, profile)).collect();
        Self { plan, profile, lanes: profile.lanes_at(numbers).into(), levels, spans, packed }
    }

    fn iterations(&self, level: usize) -> f64 {
        self.spans[level].iter().product()
    }

    /// Per iteration, as everything below.
    fn core(&self) -> f64 {
        let (profile, tile) = (self.profile, &self.spans[0]);
        // A short loop takes a narrower vector.
        let vector = self.plan.vector.filter(|&at| tile[at] >= f64::from(profile.lanes.min(4)));
        let lanes = vector.map_or(1.0, |at| self.lanes.min(tile[at]));
        let moves = profile.references.iter().zip(&self.packed).map(|(reference, packed)| {
            let elements: f64 = (0..tile.len()).filter(|&at| reference.moves_with(at)).map(|at| tile[at]).product();
            let whole = if reference.writes { STORE } else { LOAD };
            let each = match vector.filter(|&at| reference.moves_with(at)) {
                Some(at) if packed.is_some() || reference.is_contiguous_in(at) => whole / lanes,
                Some(at) if let Some(rounds) = reference.shuffles_in(at, &profile.references) => {
                    (INTERLEAVED + rounds * SHUFFLE) / lanes
                }
                Some(_) if self.plan.transposes(reference, profile) => TRANSPOSED,
                Some(_) if let Some(count) = reference.gathered_with(&profile.references) => {
                    SCATTERED / count + 2.0 * SHUFFLE / lanes
                }
                Some(_) => whole.max(SCATTERED),
                None => whole,
            };
            let is_still = |level: &&Level| !reference.moves_with(level.of()) && !self.plan.is_lockstep(level.of());
            elements * each / self.iterations(self.levels.iter().take_while(is_still).count())
        });
        let (moves, arithmetic) = (moves.sum::<f64>(), profile.operations * OPERATION / lanes);
        let waits = self.plan.unrolled().is_some_and(|at| profile.loops[at].recurs);
        let chain = if self.plan.holds_sums(profile) { 1.0 } else { profile.operations.clamp(1.0, LONGEST_CHAIN) };
        let latency = match vector.filter(|&at| profile.loops[at].recurs && Some(&at) == self.plan.order.last()) {
            Some(at) if profile.summing == Summing::InOrder => (LATENCY * tile[at] / self.iterations(0)).max(SCATTERED),
            _ if waits => chain * if profile.has_floats { LATENCY } else { 1.0 } / self.iterations(0),
            _ => 0.0,
        };
        // A short loop of a fixed length is written out.
        let is_short = |at: &usize| profile.loops[*at].trips.fixed.is_some_and(|trips| trips <= LONGEST_WRITTEN_OUT);
        let entered = if self.plan.order.last().is_some_and(is_short) && self.levels.len() > 1 { 2 } else { 1 };
        overlapped(moves, arithmetic).max(latency) + LOOP / self.iterations(entered)
    }

    fn packing(&self) -> f64 {
        let copies = self.profile.references.iter().enumerate().filter_map(|(at, reference)| {
            let span = &self.spans[self.pack_level(at)?];
            let uses: f64 = (0..span.len()).filter(|&at| !reference.moves_with(at)).map(|at| span[at]).product();
            Some((LOAD + STORE) / uses)
        });
        copies.sum()
    }

    /// The lines that are prefetched, and those that are waited for. A loop reuses what one of its iterations touches
    /// if that fits in the cache.
    fn misses(&self, cache: &Cache) -> (f64, f64) {
        let (references, line) = (&self.profile.references, cache.line.max(1) as f64);
        // References that differ by a constant count as one.
        let is_first = |&at: &usize| {
            !references[..at]
                .iter()
                .any(|other| other.array == references[at].array && other.dims == references[at].dims)
        };
        let distinct = || (0..references.len()).filter(is_first);
        let footprint =
            |at: usize, level: usize| footprint(&references[at], &self.spans[level], self.packed[at].is_some(), line);
        let taken =
            |level| distinct().map(|at| footprint(at, level)).map(|each| each.runs * each.lines_denied).sum::<f64>();
        let Some(level) = (1..self.spans.len()).find(|&level| taken(level) * line > USABLE * cache.bytes as f64) else {
            return (0.0, 0.0);
        };
        distinct().fold((0.0, 0.0), |(prefetched, awaited), at| {
            let Footprint { runs, lines_in_run, .. } = footprint(at, level);
            let lines = runs * lines_in_run / self.iterations(level);
            if self.is_prefetched(at, level, line) {
                (prefetched + lines, awaited)
            } else {
                (prefetched, awaited + lines)
            }
        })
    }

    /// Whether a reference that misses at `level` goes along a few long runs at a time.
    fn is_prefetched(&self, reference: usize, level: usize, line: f64) -> bool {
        let in_place = |level: usize| footprint(&self.profile.references[reference], &self.spans[level], false, line);
        let is_long = |footprint: Footprint| footprint.lines_in_run >= PREFETCHED_RUN;
        match self.pack_level(reference) {
            Some(packed) => level <= packed || is_long(in_place(packed)),
            None => (1..=level).map(in_place).take_while(|each| each.runs <= PREFETCHED_RUNS).any(is_long),
        }
    }

    fn pack_level(&self, reference: usize) -> Option<usize> {
        Some(1 + self.levels.iter().position(|level| Some(*level) == self.packed[reference])?)
    }
}

fn footprint(reference: &Reference, spans: &[f64], is_packed: bool, line: f64) -> Footprint {
    let (mut run, mut runs, mut gap) = (1.0, 1.0, None);
    for dim in reference.dims.iter().rev() {
        let extent = 1.0 + dim.slopes.iter().zip(spans).map(|(slope, span)| slope * (span - 1.0)).sum::<f64>();
        if is_packed || reference.word.is_none() {
            run *= extent;
        } else if runs == 1.0 && (dim.stride - run) * reference.bytes < line {
            run += (extent - 1.0) * dim.stride;
        } else if extent > 1.0 {
            runs *= extent;
            gap.get_or_insert(dim.stride * reference.bytes);
        }
    }
    let lines_in_run = (run * reference.bytes / line).ceil();
    let alignment = gap.filter(|gap| gap.is_finite()).map_or(1, |gap| 1_u64 << (gap as u64 | PAGE).trailing_zeros());
    Footprint { runs, lines_in_run, lines_denied: lines_in_run.max(alignment as f64 / line) }
}
