//! Intermediate arrays: those whose values the region both makes and uses up, so that they need not reach their memory.

use super::{Access, ArrayId, Kernel, conflicts};
use crate::geometry::{Affine, Polyhedron, Var};

impl Kernel {
    /// For an intermediate array, how many of the outer loops around its uses pass none of its values between iterations.
    pub fn intermediate_depth(&self, array: ArrayId) -> Option<usize> {
        let Some(memory) = self[array].memory() else {
            return (self[array].is_bulk_data() && !self.is_private_workspace(array)).then_some(0);
        };
        let block = memory.private_block?;
        // In the next call, another array in the block may lie where this one does now.
        let mut in_block = (0..self.arrays.len())
            .map(ArrayId)
            .filter(|&it| self[it].memory().is_some_and(|it| it.private_block == Some(block)));
        if self[array].dims.is_empty() || !in_block.all(|other| self.is_written_first(other, 0)) {
            return None;
        }
        let users = self.accesses_to(array).map(|(statement, _)| &self.statements[statement].loops[..]);
        let shared = users.reduce(|a, b| &a[..a.iter().zip(b).take_while(|(a, b)| a == b).count()]).unwrap_or_default();
        Some((1..=shared.len()).take_while(|&depth| self.is_written_first(array, depth)).count())
    }

    /// Whether the tuned code may leave an array's memory as it was.
    pub(crate) fn may_be_folded(&self, array: ArrayId) -> bool {
        let kernels = [self].into_iter().chain(self.as_written().map(|written| &written.kernel));
        kernels.into_iter().any(|kernel| array.0 < kernel.arrays.len() && kernel.intermediate_depth(array).is_some())
    }

    pub(crate) fn accesses_to(&self, array: ArrayId) -> impl Iterator<Item = (usize, &Access)> {
        let all =
            self.statements.iter().enumerate().flat_map(|(at, it)| it.accesses.iter().map(move |access| (at, access)));
        all.filter(move |(_, access)| access.element.array == array)
    }

    /// Whether each element that is read has been written before, in the same iteration of so many outer loops.
    fn is_written_first(&self, array: ArrayId, depth: usize) -> bool {
        let is_filled = |(reader, read): (usize, &Access)| {
            read.pieces.iter().all(|piece| {
                let (read, outer) =
                    (Access { pieces: vec![piece.clone()], ..read.clone() }, &self.statements[reader].loops[..depth]);
                let writes = self.accesses_to(array).filter(|(_, it)| it.writes && it.is_exactly_known());
                let flows = writes.flat_map(|write| conflicts(self, write, (reader, &read)));
                let flows = flows.filter(|(_, carrier)| carrier.is_none_or(|carrier| !outer.contains(&carrier)));
                let filled = flows.map(|(pairs, _)| pairs.project(&|var| !matches!(var, Var::Loop(_) | Var::Local(_))));
                let filled: Vec<Polyhedron> = filled.filter_map(|(set, is_exact)| is_exact.then_some(set)).collect();
                piece.iterations.map(Affine::other).and(&self.context).is_covered_by(&filled)
            })
        };
        self[array].is_bounded()
            && !self[array].has_table()
            && !self.may_be_aliased(array)
            && self.accesses_to(array).filter(|(_, it)| !it.writes).all(is_filled)
    }
}
