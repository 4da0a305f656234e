//! The longest chain of dependences from one trip of a loop to the next, through registers or memory.

use rustc_hash::FxHashMap;

use super::addresses::Stream;
use super::constants::{Counts, Event};
use super::frequencies::Loop;
use super::operations::Operations;
use crate::ir::{Instr, Op, Value};

/// The instructions that a processor looks ahead. A shorter run of a loop overlaps with the next.
const WINDOW: f64 = 200.0;
/// The chain is measured over the second half of so many trips.
const TRIPS: usize = 4;
/// A load that needs only a part of a store, or parts of two, waits until they have reached the cache.
const FAILED_FORWARDING: f64 = 10.0;

/// A store that may still be under way.
struct Stored {
    stream: usize,
    start: f64,
    bytes: f64,
    ready: f64,
}

/// `counts` must have the loop's instructions already.
pub(super) fn count(operations: &Operations, this: &Loop, streams: &[Stream], counts: &mut Counts) {
    let has_inner_loop = this.instrs.iter().any(|(instr, _)| matches!(instr.op, Op::For(_) | Op::Repeat));
    if this.instr.is_none() || has_inner_loop {
        return;
    }
    let run = counts[Event::Instruction] / this.entries;
    counts[Event::Latency] += latency(operations, this, streams) * this.trips * (run / WINDOW).min(1.0);
}

fn latency(operations: &Operations, this: &Loop, streams: &[Stream]) -> f64 {
    let mut places: FxHashMap<*const Instr, _> = FxHashMap::default();
    for (number, stream) in streams.iter().enumerate() {
        let accesses = stream.accesses.iter().filter(|access| access.instr.data().is_empty());
        if accesses.clone().any(|it| it.instr.op.writes()) && accesses.clone().any(|it| !it.instr.op.writes()) {
            places.extend(accesses.map(|access| (std::ptr::from_ref(access.instr), (number, access))));
        }
    }
    let (mut ready, mut stores): (FxHashMap<Value, f64>, Vec<Stored>) = Default::default();
    let mut ends = [0.0_f64; TRIPS];
    for (trip, end) in ends.iter_mut().enumerate() {
        for &(instr, _) in this.instrs.iter().filter(|(_, runs)| *runs >= this.trips / 4.0) {
            let mut start = instr.inputs().filter_map(|input| ready.get(input)).fold(0.0, |latest, &it| it.max(latest));
            if let Some(&(stream, access)) = places.get(&std::ptr::from_ref(instr)) {
                let (at, bytes) =
                    (access.start + trip as f64 * streams[stream].moves[this.path.len() - 1], access.bytes);
                let meets = |it: &&Stored| it.stream == stream && it.start < at + bytes && at < it.start + it.bytes;
                if instr.op.writes() {
                    stores.push(Stored { stream, start: at, bytes, ready: start + operations.latency(instr) });
                } else if let Some(store) = stores.iter().rfind(meets) {
                    let is_within = store.start <= at && at + bytes <= store.start + store.bytes;
                    start = start.max(store.ready + if is_within { 0.0 } else { FAILED_FORWARDING });
                }
            }
            let done = start + operations.latency(instr);
            ready.extend(instr.results.iter().map(|&result| (result, done)));
            *end = end.max(done);
        }
        let carried: Vec<_> = this.body.yields.iter().map(|it| ready.get(it).copied().unwrap_or(0.0)).collect();
        ready.extend(this.body.params.iter().copied().zip(carried));
    }
    (ends[TRIPS - 1] - ends[TRIPS / 2 - 1]) / (TRIPS / 2) as f64
}
