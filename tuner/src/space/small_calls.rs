//! Keeps small calls from paying for a set-up.

use nestune_transform::codegen::{Place, buffers};
use nestune_transform::schedule::Schedule;
use nestune_transform::{Purpose, Region, Step};

use super::Machine;
use super::sizes::Sizes;

/// The iterations that repay the guard, scratch memory, and a team of threads.
const LEAST_FOR_GUARD: f64 = 32.0;
const LEAST_FOR_SCRATCH: f64 = 256.0;
const LEAST_FOR_THREADS: f64 = 10_000.0;

/// A step that leaves small calls to the original.
pub(super) fn least(region: &Region, machine: Machine, sizes: &Sizes, steps: &[Step]) -> Option<Step> {
    let schedule = Schedule::build_unchecked(region.kernel(), steps, machine.settings).ok()?;
    let allocates = allocates(region, machine, &schedule)?;
    let least = if schedule.is_parallel() {
        LEAST_FOR_THREADS
    } else if allocates {
        LEAST_FOR_SCRATCH
    } else {
        LEAST_FOR_GUARD
    };
    // The call that was tuned is never small, however rough the estimate.
    Some(Step::Least(least.min(sizes.most_iterations() / 8.0).max(1.0) as u64))
}

/// `None` if the steps do not apply.
pub(super) fn has_scratch(region: &Region, machine: Machine, steps: &[Step]) -> Option<bool> {
    allocates(region, machine, &Schedule::build_unchecked(region.kernel(), steps, machine.settings).ok()?)
}

fn allocates(region: &Region, machine: Machine, schedule: &Schedule) -> Option<bool> {
    let store = buffers(region.kernel(), schedule, machine.settings, Purpose::Output).ok()?;
    Some(store.arrays.iter().any(|storage| matches!(storage.place, Place::Heap(_))))
}
