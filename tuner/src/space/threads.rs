//! Shares the loops of a part among threads, before any rule arranges what is inside them.

use nestune_transform::Step;
use nestune_transform::recipe::LoopName;
use nestune_transform::schedule::{Origin, Site};

use super::prover::{Prover, Stage};
use super::sizes::Sizes;

/// Starting a team takes some microseconds, so each start needs at least so many iterations to share.
const LEAST_SHARED: f64 = 10_000.0;
/// A loop needs so many iterations for each thread, or their loads would be uneven.
const LEAST_EACH: f64 = 2.0;

/// Which loop the threads share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// The outermost that can be parallel.
    Outermost,
    /// The second, with its chunks moved outermost. What moves with it is then packed once, and not by every thread.
    Second,
}

/// `None` if no statement has such a loop.
pub(super) fn in_parallel(
    prover: &Prover,
    sharing: Sharing,
    from: &Stage,
    statements: &[usize],
    sizes: &Sizes,
    threads: u32,
) -> Option<Stage> {
    let mut stage = from.clone();
    for &statement in statements.iter().filter(|_| threads > 1) {
        let site = stage.schedule.site(statement)?;
        if site.loops.iter().all(|head| head.threads == 1) {
            let block = site.loops.iter().find(|head| head.origin == Origin::Block);
            let of_blocks = block.map(|head| vec![Step::Parallel(head.name.clone(), threads)]);
            let of_blocks = of_blocks.into_iter().chain(diagonals(&site, threads));
            let choices: Vec<_> = match block {
                Some(_) if sharing == Sharing::Outermost => of_blocks.collect(),
                _ => chunks(&site, sharing, sizes, threads),
            };
            stage = choices.iter().find_map(|steps| prover.advance(&stage, statement, steps)).unwrap_or(stage);
        }
    }
    (stage.steps.len() > from.steps.len()).then_some(stage)
}

/// The blocks on one diagonal do not depend on each other.
fn diagonals(site: &Site, threads: u32) -> Option<Vec<Step>> {
    let [outer, inner, ..] = site.loops[..] else { return None };
    let [outer, inner] = [outer, inner].map(|head| (head.origin == Origin::Block).then(|| head.name.clone()));
    let (outer, inner) = outer.zip(inner)?;
    let skew = Step::Skew { skewed: inner.clone(), by: outer.clone(), factor: 1 };
    Some(vec![skew, Step::Interchange(outer.clone(), inner), Step::Parallel(outer, threads)])
}

/// For each loop that is long enough, outermost first: one chunk of it for each thread.
fn chunks(site: &Site, sharing: Sharing, sizes: &Sizes, threads: u32) -> Vec<Vec<Step>> {
    let trips: Vec<_> = sizes.trips(site).iter().map(|trips| trips.mean).collect();
    let is_long = |&depth: &usize| {
        trips[depth] >= LEAST_EACH * f64::from(threads) && trips[depth..].iter().product::<f64>() >= LEAST_SHARED
    };
    let steps = |depth: usize| {
        let (name, size) = (&site.loops[depth].name, (trips[depth] / f64::from(threads)).ceil().min(1e6) as u32);
        let chunks = LoopName { level: 1, ..name.clone() };
        let outwards =
            (sharing == Sharing::Second).then(|| Step::Interchange(site.loops[0].name.clone(), chunks.clone()));
        [Some(Step::Tile(vec![(name.clone(), size)])), outwards, Some(Step::Parallel(chunks, threads))]
            .into_iter()
            .flatten()
            .collect()
    };
    let is_plain_nest = site.loops.len() > 2 && site.loops.iter().all(|head| head.origin == Origin::Source);
    (0..trips.len())
        .filter(|&depth| sharing == Sharing::Outermost || depth == 1 && is_plain_nest)
        .filter(is_long)
        .map(steps)
        .collect()
}
