//! Prices a function of the IR with no compiler: it counts what a call does, and multiplies by a few constants.
//!
//! Since it reads the back end's last IR, it needs to know nothing of the steps or the passes that led there.
//!
//! Within a loop the execution units work side by side, so the busiest one decides, and stalls add to that. The model
//! knows nothing of the data: a branch on data is taken half the time, a loop of unknown length makes 16 trips, and a
//! subscript from memory hits the cache. Nor does it see what the compiler does to the C, or where the arrays lie.

mod addresses;
mod chains;
mod cold_loops;
mod constants;
mod footprint;
mod frequencies;
mod operations;
mod pressure;
mod traffic;

use crate::ir::{Function, Place};
pub(crate) use cold_loops::empty_cold_loops;
use constants::Counts;
pub use constants::{Constants, Event};
use frequencies::Frequencies;

/// A data cache.
#[derive(Clone, Copy, Debug)]
pub struct Cache {
    pub bytes: usize,
    pub line: usize,
}

/// The call that is priced, and where it runs.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The value of each of the region's parameters.
    pub parameters: &'a [f64],
    /// The first level first.
    pub caches: &'a [Cache],
}

/// What one call does.
#[derive(Clone, Debug)]
pub struct Work {
    /// For each loop, what it does outside its inner loops.
    loops: Vec<Counts>,
    /// The length of the code, in instructions of the IR.
    pub instructions: f64,
    /// The length of what was priced, which leaves out remainders that hardly run.
    pub priced_instructions: f64,
}

impl Work {
    /// `fuses` says whether a product and its sum are one instruction. The function has a `share` of the whole code.
    pub(crate) fn of(function: &Function, call: Call, fuses: bool, share: f64) -> Self {
        let frequencies = Frequencies::of(function, call.parameters);
        let streams = addresses::streams(function, &frequencies);
        let operations = operations::Operations::new(function, fuses);
        let mut loops = vec![Counts::default(); frequencies.loops.len()];
        for (number, counts) in loops.iter_mut().enumerate() {
            let this = &frequencies.loops[number];
            operations.count(this, counts);
            pressure::count(function, this, &streams[number], counts);
            chains::count(&operations, this, &streams[number], counts);
        }
        traffic::count(&frequencies, &streams, call.caches, &mut loops);
        loops[0][Event::FreshByte] = fresh_bytes(function, &frequencies, call.caches);
        for (counts, this) in loops.iter_mut().zip(&frequencies.loops) {
            counts.divide(this.workers);
        }
        let priced_instructions = function.body.all_instrs().count() as f64;
        Self { loops, instructions: priced_instructions / share, priced_instructions }
    }

    pub fn cycles(&self, constants: &Constants) -> f64 {
        self.loops.iter().map(|counts| constants.cycles(counts)).sum()
    }

    /// Over all the loops.
    pub fn count(&self, event: Event) -> f64 {
        self.loops.iter().map(|counts| counts[event]).sum()
    }
}

/// The allocator keeps small blocks, and gives the pages of large ones back after each call.
fn fresh_bytes(function: &Function, frequencies: &Frequencies, caches: &[Cache]) -> f64 {
    let bytes = function.arrays.iter().map(|array| match &array.place {
        Place::Heap { extents, copies } => {
            let elements: f64 = extents.iter().map(|extent| frequencies.evaluate(extent, None)).product();
            elements * f64::from(copies * function.model.bytes(array.element))
        }
        _ => 0.0,
    });
    (bytes.sum::<f64>() - caches.get(1).map_or(0.0, |cache| cache.bytes as f64)).max(0.0)
}
