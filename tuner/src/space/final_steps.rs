//! Steps that come after those of all the bodies.

use nestune_transform::Step;
use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::{Schedule, UnrollFactor, sites};

use super::Machine;
use super::beam::Candidate;
use super::body::Body;
use super::sizes::Sizes;
use super::sketch::{Kind, Number, OpenStep, Sketch};

/// A row whose bytes are a multiple of this uses few of the cache's sets.
const CROWDED_ROW: f64 = 256.0;

/// Longer rows, if the body walks across the rows of an array in place and they crowd a few sets.
pub(super) fn padding(body: &Body, lead: &Candidate, machine: Machine) -> Option<Sketch> {
    let innermost = lead.traits.innermost?;
    let crowded = body.references.iter().find(|reference| {
        reference.row_length.is_some_and(|length| (length * reference.bytes) % CROWDED_ROW == 0.0)
            && reference.crosses_rows_in(innermost)
            && !lead
                .sketch
                .has(|step| matches!(step, Step::Pack { array, .. } if Some(array) == reference.word.as_ref()))
    })?;
    let (array, line) = (crowded.word.clone()?, (machine.caches.l1.line as f64 / crowded.bytes) as u32);
    let mut sketch = Sketch::default();
    sketch.open(Number::new(Kind::Pad, &array, vec![1, 2, 3, 5]), 1);
    sketch.marks.push(OpenStep::Pad(array, line));
    Some(sketch)
}

/// Steps that write out each short loop inside a vector loop, so that what it indexes can stay in registers.
pub(super) fn short_loops_in_vectors(schedule: &Schedule, sizes: &Sizes) -> Vec<Step> {
    let (mut steps, mut seen) = (Vec::new(), Vec::new());
    for site in sites(&schedule.body) {
        let loops = site.loops.iter().zip(sizes.trips(&site)).enumerate();
        for (depth, (head, trips)) in loops.skip_while(|(_, (head, _))| !head.unroll.is_vector()).skip(1) {
            let is_plain = head.unroll == UnrollFactor::PLAIN;
            let trips = trips.short_length().filter(|_| is_plain);
            if let Some(trips) = trips.filter(|_| !seen.contains(&site.path[..=depth].to_vec())) {
                seen.push(site.path[..=depth].to_vec());
                steps.push(Step::Unroll(LoopName { around: Some(site.leaf.statement), ..head.name.clone() }, trips));
            }
        }
    }
    steps
}
