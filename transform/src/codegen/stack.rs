//! Keeps the generated function's frame small, since the original may run on a small stack.
//!
//! ```text
//! array b_packed: float stack=4096  =>  array b_packed: float heap=[4096]
//! ```
//!
//! The largest buffers move to scratch memory until the rest fit, or until the limit on that would be passed.

use super::Error;
use super::buffers::Place;
use super::lowering::Lowering;
use crate::model::ArrayId;
use crate::print::MOST_SCRATCH;

/// The room for the buffers that are live at once. The largest register tile fits.
const STACK_BYTES: u64 = 2 << 10;

pub fn run(lowering: &mut Lowering) -> Result<(), Error> {
    let most_scratch = lowering.schedule.options.most_scratch.unwrap_or(MOST_SCRATCH);
    lowering.buffers.check_heap(most_scratch)?;
    while let Some((largest, length)) = largest_in_excess(lowering) {
        lowering.buffers.arrays[largest.0].place = Place::Heap(vec![length.into()]);
        if lowering.buffers.check_heap(most_scratch).is_err() {
            lowering.buffers.arrays[largest.0].place = Place::Stack(length);
            break;
        }
    }
    Ok(())
}

/// The largest of the buffers that are live where the stack is deepest, and its length, unless they all fit.
fn largest_in_excess(Lowering { locals, buffers, kernel, .. }: &Lowering) -> Option<(ArrayId, i64)> {
    // A scalar costs nothing, since the original has it too.
    let on_stack = |&array: &ArrayId| match buffers[array].place {
        Place::Stack(length) if !buffers[array].dims.is_empty() => Some((array, length)),
        _ => None,
    };
    let bytes = |&(array, length): &(ArrayId, i64)| {
        length.unsigned_abs() * u64::from(kernel.model.bytes(buffers[array].element))
    };
    let live_in = |path: &Vec<usize>| -> Vec<_> {
        (0..=path.len()).filter_map(|depth| locals.get(&path[..depth])).flatten().filter_map(on_stack).collect()
    };
    let total = |live: &Vec<(ArrayId, i64)>| live.iter().map(bytes).sum::<u64>();
    locals.keys().map(live_in).max_by_key(total).filter(|live| total(live) > STACK_BYTES)?.into_iter().max_by_key(bytes)
}
