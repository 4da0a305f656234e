//! Finds neighbouring nests that go through the same large array, and can do so together, a block at a time.

use nestune_transform::model::{ArrayId, Index};
use nestune_transform::recipe::Coordinate;
use nestune_transform::schedule::{Schedule, Site, sites};
use nestune_transform::{Region, Step};

use super::Machine;
use super::sizes::Sizes;

/// How far a nest may lag behind the one before it, so that the neighbours that it reads are ready.
const LAGS: [i32; 6] = [0, 1, 2, 4, 8, 16];
/// With more iterations than this for each element, a nest does not wait for the array.
const MOST_REUSE: f64 = 100.0;
/// Legality is first tried at this size.
const TRIAL_SIZE: u32 = 16;

/// The coordinates of the statements of each run of nests.
pub(super) struct Fusion(Vec<Vec<Coordinate>>);

impl Fusion {
    /// `steps` must stay legal inside the blocks.
    pub(super) fn find(region: &Region, machine: Machine, sizes: &Sizes, steps: &[Step]) -> Option<Self> {
        let kernel = region.kernel();
        let (source, mut runs, mut run) = (Schedule::of(kernel), Vec::new(), Vec::<Coordinate>::new());
        let all = sites(&source.body);
        let parts: Vec<&[Site]> = all.chunk_by(|a, b| a.path[0] == b.path[0]).collect();
        let is_legal = |run: &Vec<Coordinate>| {
            region.check(&[&Self(vec![run.clone()]).steps(TRIAL_SIZE), steps].concat(), machine.settings).is_ok()
        };
        for pair in parts.windows(2) {
            let is_awaited = |&array: &ArrayId| {
                let elements = sizes.elements(&kernel[array]);
                elements * f64::from(kernel.model.bytes(kernel[array].element)) > machine.caches.l2.bytes as f64
                    && pair
                        .iter()
                        .copied()
                        .flatten()
                        .all(|site| sizes.iterations(site.leaf.statement) < MOST_REUSE * elements)
            };
            let extended = (0..kernel.arrays.len()).map(ArrayId).filter(is_awaited).find_map(|array| {
                let lag = run.last().map_or(0, |coordinate| coordinate.constant);
                let earlier = along_rows(region, pair[0], array, lag)?;
                let start = if run.is_empty() { earlier } else { run.ends_with(&earlier).then(|| run.clone())? };
                let longer = LAGS.iter().filter_map(|more| along_rows(region, pair[1], array, lag + more));
                longer.map(|later| [start.clone(), later].concat()).find(is_legal)
            });
            match extended {
                Some(longer) => run = longer,
                None => runs.push(std::mem::take(&mut run)),
            }
        }
        runs.push(run);
        runs.retain(|run| !run.is_empty());
        (!runs.is_empty()).then_some(Self(runs))
    }

    pub(super) fn steps(&self, size: u32) -> Vec<Step> {
        self.0.iter().map(|run| Step::Block { name: "fused".into(), size, coordinates: run.clone() }).collect()
    }
}

/// For each statement of a nest, the loop that goes from one row of the array to the next.
fn along_rows(region: &Region, part: &[Site], array: ArrayId, constant: i32) -> Option<Vec<Coordinate>> {
    let counter = part.iter().find_map(|site| {
        let action = &region.kernel().statements[site.leaf.statement].action;
        let row: &Index = action
            .elements()
            .find(|element| element.array == array)?
            .subscripts
            .iter()
            .find(|at| !at.is_invariant())?;
        site.loops.iter().find(|head| row.mentions(head.var)).map(|head| head.name.clone())
    })?;
    let coordinate = |site: &Site| {
        let own = site.loops.iter().any(|head| head.name == counter);
        own.then(|| Coordinate { statement: site.leaf.statement, terms: vec![(1, counter.clone())], constant })
    };
    part.iter().map(coordinate).collect()
}
