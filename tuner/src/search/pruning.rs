//! Tells from its machine code that a variant need not be run.
//!
//! In sampled sweeps of six kernels, every variant whose spills would prune it took at least a quarter longer than the
//! best. A sweep's journal has the counts.

use nestune_harness::InnerLoop;

use super::evaluator::Flaw;

/// A loop has lost if one instruction in so many is a spill, each of which is loaded again too.
const SPILL_PERIOD: usize = 10;
/// A few spills can be those of a call to the maths library, which every variant makes.
const FEW_SPILLS: usize = 8;
/// About what a first instruction cache holds.
const LONGEST_LOOP: usize = 6000;

/// The leader's loop shows that the flaw is not in the nature of the nest.
pub(super) fn flaw(candidate: InnerLoop, leader: InnerLoop) -> Option<Flaw> {
    if leader.spills == 0 && candidate.spills > FEW_SPILLS && candidate.spills * SPILL_PERIOD >= candidate.instructions
    {
        Some(Flaw::Spills)
    } else {
        (candidate.instructions > LONGEST_LOOP.max(4 * leader.instructions)).then_some(Flaw::LongLoop)
    }
}
