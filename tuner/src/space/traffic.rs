//! Openings that cut the memory traffic between passes, where there is enough of it for that to pay.

use std::collections::BTreeSet;

use nestune_transform::model::ArrayId;
use nestune_transform::recipe::array_word;
use nestune_transform::schedule::{Schedule, Site, sites};
use nestune_transform::{Region, Step};

use super::Machine;
use super::fusion::Fusion;
use super::passes::Passes;
use super::sizes::Sizes;

/// With more iterations than this for each element, a pass does not wait for its arrays.
const MOST_REUSE: f64 = 100.0;
/// The least fraction of the iterations that fusion must reach.
const LEAST_FUSED: f64 = 0.3;
/// A copy in another layout pays if each element is used so many times.
const USES_OF_COPY: f64 = 8.0;

pub(super) struct Traffic<'a> {
    pub region: &'a Region,
    pub machine: Machine<'a>,
    pub sizes: &'a Sizes,
    pub statements: &'a [usize],
}

impl Traffic<'_> {
    /// The most promising first, legal or not. Each starts with `layout`.
    pub(super) fn enabling_steps(&self, layout: &[Step]) -> Vec<Vec<Step>> {
        let caches = self.machine.caches;
        let mut enabling_steps = self.with_passes(|passes| {
            let (tight, loose) = (Fusion::tight(passes, self.machine.settings), Fusion::of(passes));
            let is_fused = self.is_worth_fusing(passes, &tight.fused_statements());
            let (is_small, is_large) = (self.bytes() <= caches.l1.bytes as f64, self.bytes() > caches.l2.bytes as f64);
            let offers = [
                (is_fused && !is_small).then(|| tight.overlapped_blocks()),
                (is_large && self.is_worth_fusing(passes, self.statements)).then(|| tight.time_tiles()),
                is_fused.then(|| Some(tight.groups())),
                (is_fused && is_large).then(|| tight.rows()),
                (is_fused && !is_small).then(|| loose.overlapped_blocks()),
                (is_fused && is_large).then(|| loose.blocks()),
            ];
            offers.into_iter().flatten().flatten().filter(|steps| !steps.is_empty()).collect()
        });
        enabling_steps.extend((!layout.is_empty()).then(Vec::new));
        enabling_steps.into_iter().map(|steps| [layout, &steps].concat()).collect()
    }

    /// Those that leave each nest's own loops as they are, so that any steps on those still apply.
    pub(super) fn blocks(&self) -> Vec<Vec<Step>> {
        self.with_passes(|passes| {
            let fusion = Fusion::of(passes);
            let is_wanted = passes.outer.is_empty()
                && self.bytes() > self.machine.caches.l2.bytes as f64
                && self.is_worth_fusing(passes, &fusion.fused_statements());
            if is_wanted { fusion.overlapped_blocks().into_iter().chain(fusion.blocks()).collect() } else { Vec::new() }
        })
    }

    /// A step for each array of structs that is used often enough to repay a copy.
    pub(super) fn layouts(&self) -> Vec<Step> {
        let kernel = self.region.kernel();
        let pays = |&array: &ArrayId| {
            let uses = |&at: &usize| {
                kernel.statements[at].action.elements().filter(|it| it.array == array).count() as f64
                    * self.sizes.iterations(at)
            };
            kernel[array].member_dims().is_some()
                && self.statements.iter().map(uses).sum::<f64>() >= USES_OF_COPY * self.sizes.elements(&kernel[array])
        };
        self.arrays()
            .into_iter()
            .filter(pays)
            .map(|array| Step::Deinterleave(array_word(&kernel[array].name)))
            .collect()
    }

    fn with_passes(&self, offers: impl FnOnce(&Passes) -> Vec<Vec<Step>>) -> Vec<Vec<Step>> {
        let source = Schedule::of(self.region.kernel());
        let own: Vec<Site> =
            sites(&source.body).into_iter().filter(|site| self.statements.contains(&site.leaf.statement)).collect();
        Passes::of(self.region, &source, &own, self.sizes).map(|passes| offers(&passes)).unwrap_or_default()
    }

    fn arrays(&self) -> BTreeSet<ArrayId> {
        let kernel = self.region.kernel();
        let elements = self.statements.iter().flat_map(|&at| kernel.statements[at].action.elements());
        elements.map(|element| element.array).filter(|&array| kernel[array].is_bulk_data()).collect()
    }

    fn bytes(&self) -> f64 {
        let kernel = self.region.kernel();
        self.arrays()
            .into_iter()
            .map(|it| self.sizes.elements(&kernel[it]) * f64::from(kernel.model.bytes(kernel[it].element)))
            .sum()
    }

    fn is_worth_fusing(&self, passes: &Passes, fused: &[usize]) -> bool {
        let kernel = self.region.kernel();
        let iterations = |statements: &[usize]| statements.iter().map(|&at| self.sizes.iterations(at)).sum::<f64>();
        let elements = self.arrays().into_iter().map(|array| self.sizes.elements(&kernel[array])).fold(0.0, f64::max);
        let streams = |&at: &usize| self.sizes.iterations(at) < MOST_REUSE * elements * passes.repeats;
        fused.iter().all(streams) && iterations(fused) >= LEAST_FUSED * iterations(self.statements)
    }
}
