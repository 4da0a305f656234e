//! Blocks that overlap. What a statement computes again in several blocks goes to storage that each block has to itself.

use std::collections::BTreeMap;

use super::{Leaf, Schedule, Site};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{ArrayId, Kernel};

/// A statement that runs in several blocks, and an array that it writes of which those cannot each have their own.
pub struct SharedStore {
    pub statement: usize,
    pub array: ArrayId,
}

impl Schedule {
    /// For each array that recomputing statements write, the number of outer loops whose iterations each have their own.
    pub(crate) fn private_arrays(
        &self,
        kernel: &Kernel,
        sites: &[Site],
    ) -> Result<BTreeMap<ArrayId, usize>, SharedStore> {
        let mut private = BTreeMap::new();
        for site in sites {
            let (statement, leaf) = (site.leaf.statement, site.leaf);
            let Some(deepest) = site.loops.iter().rposition(|head| leaf.recomputed_in.contains(&head.var)) else {
                continue;
            };
            for array in kernel.statements[statement].action.writes().map(|target| target.array) {
                let has_buffer = kernel[array].memory().is_none() || self.folds.contains_key(&array);
                if !has_buffer || kernel.accesses_to(array).any(|(user, _)| sites[user].shared_depth(site) <= deepest) {
                    return Err(SharedStore { statement, array });
                }
                let depth = private.entry(array).or_default();
                *depth = (deepest + 1).max(*depth);
            }
        }
        Ok(private)
    }
}

/// The pairs of iterations that agree in the outer loops around a statement.
pub(crate) fn in_same_iteration(pairs: Polyhedron, site: &Site, depth: usize) -> Polyhedron {
    site.loops[..depth].iter().fold(pairs, |pairs, head| pairs.with_zero(Affine::from(head.var.other()) - head.var))
}

/// Some of the dependent pairs whose source does not run in the same iteration of so many outer loops as their sink.
pub(super) fn pairs_apart(source: &Site, sink: &Site, pairs: &Polyhedron, depth: usize) -> Option<Polyhedron> {
    let is_overlapped = |var| [source, sink].iter().any(|site| site.leaf.recomputed_in.contains(&var));
    let (overlapped, others): (Vec<_>, Vec<_>) =
        source.loops[..depth].iter().map(|head| head.var).partition(|&var| is_overlapped(var));
    let (in_blocks, rest): (Vec<_>, Vec<_>) =
        source.leaf.domain.constraints().iter().cloned().partition(|it| overlapped.iter().any(|&var| it.mentions(var)));
    let anywhere = Leaf { domain: rest.into_iter().collect(), ..source.leaf.clone() };
    let distance = |var: Var| Affine::from(var.other()) - var;
    let pairs =
        overlapped.iter().fold(anywhere.pairs_with(sink.leaf, pairs), |pairs, &var| pairs.with_zero(distance(var)));
    let wanted = others.into_iter().flat_map(|var| [distance(var), -distance(var)]).chain(in_blocks);
    wanted.map(|constraint| pairs.with(constraint.negated())).find(|apart| !apart.is_empty())
}
