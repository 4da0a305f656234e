//! The misses in each cache. A loop reuses what its trips share if all that one trip touches fits.

use rustc_hash::FxHashMap;

use super::Cache;
use super::addresses::{Memory, Stream};
use super::constants::{Counts, Event};
use super::footprint::{Footprint, PAGE};
use super::frequencies::{Frequencies, Loop};

/// Everything is kept in the first of these fractions of a cache, and nothing in the second.
const FITS: (f64, f64) = (0.5, 1.3);
/// The hardware prefetches so many runs at once.
const PREFETCHED_RUNS: f64 = 24.0;
/// The entries of each TLB.
const PAGES: [f64; 2] = [96.0, 2048.0];

/// A stream, with its footprint in one run of each loop of its path, and last in one trip of the innermost.
struct Reach<'a> {
    stream: &'a Stream<'a>,
    this: &'a Loop<'a>,
    footprints: Vec<Footprint>,
}

/// Streams that the loops down to some depth move alike touch the same memory, so only the largest counts.
#[derive(PartialEq, Eq, Hash)]
struct Cluster {
    /// The loop whose run or trip is looked at.
    around: usize,
    memory: Memory,
    /// A bit for each loop that moves it.
    movers: u64,
}

pub(super) fn count(frequencies: &Frequencies, streams: &[Vec<Stream>], caches: &[Cache], counts: &mut [Counts]) {
    let Some(first) = caches.first() else { return };
    let lines = Reaches::new(frequencies, streams, first.line.max(1) as f64);
    for (level, cache) in caches.iter().enumerate().take(Event::TRANSFERS.len()) {
        lines.misses(cache.bytes as f64, |reach, depth, missed| {
            let is_written = reach.stream.accesses.iter().any(|access| access.instr.op.writes());
            let counts = &mut counts[reach.this.number()];
            let moved = if is_written { 2.0 * missed } else { missed };
            counts[Event::TRANSFERS[level]] += moved;
            counts[Event::STALLS[level]] += missed / reach.prefetched_lines(depth);
            if let Some(&conflict) = Event::CONFLICTS.get(level) {
                counts[conflict] += moved * reach.conflicts(depth, cache.bytes as f64);
            }
        });
    }
    let pages = Reaches::new(frequencies, streams, PAGE);
    for (event, entries) in Event::PAGES.into_iter().zip(PAGES) {
        pages.misses(entries * PAGE, |reach, _, missed| counts[reach.this.number()][event] += missed);
    }
}

struct Reaches<'a> {
    loops: &'a [Loop<'a>],
    all: Vec<Reach<'a>>,
    /// The bytes of cache that one trip of each loop needs.
    working_sets: Vec<f64>,
    /// The largest stream of each cluster in a run of a loop, with its lines.
    largest: FxHashMap<Cluster, (usize, f64)>,
}

impl<'a> Reaches<'a> {
    fn new(frequencies: &'a Frequencies, streams: &'a [Vec<Stream<'a>>], line: f64) -> Self {
        let loops = &frequencies.loops[..];
        let streams = loops.iter().zip(streams).flat_map(|(this, all)| all.iter().map(move |it| (this, it)));
        let all: Vec<_> = streams.map(|(this, stream)| Reach::new(stream, this, loops, line)).collect();
        let (mut rooms, mut largest) = (FxHashMap::default(), FxHashMap::default());
        for (number, reach) in all.iter().enumerate() {
            for (depth, &around) in reach.this.path.iter().enumerate() {
                let room = reach.footprints[depth + 1].room() * reach.chance(depth, loops[around].trips, loops);
                rooms.entry(reach.cluster(depth, depth + 1)).and_modify(|most| *most = room.max(*most)).or_insert(room);
                let lines = reach.footprints[depth].lines() * reach.chance(depth, loops[around].entries, loops);
                let known = largest.entry(reach.cluster(depth, depth)).or_insert((number, lines));
                if lines > known.1 {
                    *known = (number, lines);
                }
            }
        }
        let mut working_sets = vec![0.0; loops.len()];
        rooms.into_iter().for_each(|(cluster, room)| working_sets[cluster.around] += room);
        Self { loops, all, working_sets, largest }
    }

    /// Tells of a stream, the depth of the outermost loop within which it is reused, and the lines that it misses.
    fn misses(&self, bytes: f64, mut tell: impl FnMut(&Reach, usize, f64)) {
        for (number, reach) in self.all.iter().enumerate() {
            let mut left = 1.0;
            for (depth, &around) in reach.this.path.iter().enumerate() {
                let kept = ((FITS.1 - self.working_sets[around] / bytes) / (FITS.1 - FITS.0)).clamp(0.0, 1.0);
                let (largest, lines) = self.largest[&reach.cluster(depth, depth)];
                // What a whole call keeps is there from the call before.
                if largest == number && depth > 0 {
                    tell(reach, depth, left * kept * self.loops[around].entries * lines);
                }
                left *= 1.0 - kept;
            }
            let trip = reach.this.path.len();
            tell(reach, trip, left * reach.stream.runs * reach.footprints[trip].lines());
        }
    }
}

impl<'a> Reach<'a> {
    fn new(stream: &'a Stream, this: &'a Loop, loops: &[Loop], line: f64) -> Self {
        let moves = stream.moves.iter().zip(&this.path).map(|(by, &around)| (by.abs(), loops[around].mean_trips()));
        let moves: Vec<_> = moves.collect();
        let footprints = (0..=moves.len()).map(|depth| Footprint::of(stream, moves[depth..].to_vec(), line)).collect();
        Self { stream, this, footprints }
    }

    /// In the loop at `depth`, with so many loops of the path standing still.
    fn cluster(&self, depth: usize, still: usize) -> Cluster {
        let movers = self.stream.moves[..still].iter().fold(0_u64, |bits, &by| bits << 1 | u64::from(by != 0.0));
        Cluster { around: self.this.path[depth], memory: self.stream.memory, movers }
    }

    /// That it is reached in one of so many runs or trips of the loop at `depth`.
    fn chance(&self, depth: usize, times: f64, loops: &[Loop]) -> f64 {
        let entries = self.this.path[depth + 1..].iter().map(|&inner| loops[inner].entries);
        (entries.fold(self.stream.runs, f64::min) / times).min(1.0)
    }

    /// For each line that it misses if it is reused within the loop at `depth`, in a cache of so many bytes.
    fn conflicts(&self, depth: usize, bytes: f64) -> f64 {
        let (own, trip) = (self.footprints[depth], self.footprints[self.footprints.len() - 1]);
        // Where one trip overflows its sets, every access may miss.
        let each = if trip.room() > bytes { (self.stream.accesses.len() as f64 / trip.lines()).max(1.0) } else { 1.0 };
        if own.room() > bytes { own.crowding() * each } else { 0.0 }
    }

    /// The lines for each one that it waits for, if it is reused within the loop at `depth`.
    fn prefetched_lines(&self, depth: usize) -> f64 {
        let followed = self.footprints[depth..].iter().rev().take_while(|footprint| footprint.runs <= PREFETCHED_RUNS);
        // The next run of a loop that has too many is followed from its start again.
        followed.map(Footprint::lines_in_run).fold(1.0, f64::max)
    }
}
