//! Where the lanes are in different rows and the copies go along them, rows are loaded whole and transposed.

use std::collections::BTreeSet;

use super::Emitter;
use super::scope::{Scope, at_lane};
use super::spellings::PIECE_BYTES;
use super::vector::has_vectors;
use crate::lower::{Loop, Place};
use crate::model::Element;

impl Emitter<'_> {
    /// How many iterations of an unrolled loop to load for at once.
    pub(super) fn transposed_iterations(&self, this: &Loop) -> u32 {
        let works = this.body.works();
        let reads = works.iter().flat_map(|work| work.action.reads()).filter(|read| read.mentions(this.var));
        reads.map(|read| self.run_length(read)).max().unwrap_or(1)
    }

    fn run_length(&self, element: &Element) -> u32 {
        PIECE_BYTES / self.kernel.model.bytes(self.lowered.store[element.array].element).clamp(2, PIECE_BYTES)
    }

    /// Holds what it can of the reads that an innermost loop makes for the group of `scope`.
    pub(super) fn load_transposed(&mut self, this: &Loop, scope: &mut Scope) {
        if scope.lanes() == 1 || scope.live.is_some() || !this.body.loops().is_empty() {
            return;
        }
        let (works, members) = (this.body.works(), scope.members());
        let mut scattered = BTreeSet::new();
        for work in works.iter().filter(|work| scope.context.implies_all(&work.domain)) {
            for (element, _) in work.action.certain_elements().filter(|(element, _)| self.has_runs(element, scope)) {
                let each: Vec<_> = members.iter().map(|member| element.substitute(&|var| member.index(var))).collect();
                if each.iter().all(|element| self.is_scattered(element) && !scope.held.contains_key(element))
                    && works.iter().flat_map(|work| work.action.writes()).all(|target| target != element)
                    && self.is_alone(element, false, &works, scope)
                {
                    scattered.extend(each);
                }
            }
        }
        for first in scattered.iter().filter(|element| !scattered.contains(&along_row(element, -1))) {
            let row: Vec<_> =
                (0..).map(|by| along_row(first, by)).take_while(|next| scattered.contains(next)).collect();
            for run in row.chunks_exact(self.run_length(first) as usize) {
                self.transpose(run, scope);
            }
        }
    }

    fn has_runs(&self, element: &Element, scope: &Scope) -> bool {
        let storage = &self.lowered.store[element.array];
        let bytes = self.kernel.model.bytes(storage.element);
        storage.place == Place::Argument
            && has_vectors(storage.element)
            && bytes > 1
            && bytes * scope.lanes() >= PIECE_BYTES
            && element.data().next().is_none()
            && storage.dims.last().is_some_and(|dim| !dim.is_table && dim.stride.as_constant() == Some(1))
    }

    /// Each 16-byte piece of the vectors is a square of its own, so no element crosses between pieces.
    fn transpose(&mut self, run: &[Element], scope: &mut Scope) {
        let storage = &self.lowered.store[run[0].array];
        let (ty, name, spellings, side) = (storage.element, &storage.name, self.spellings(scope), run.len());
        let mut rows = Vec::new();
        for row in 0..side as u32 {
            let starts =
                (row..scope.lanes()).step_by(side).map(|lane| self.address(&run[0].substitute(&at_lane(lane)), scope));
            rows.push(self.named(&spellings.vector(ty), spellings.of_pieces(ty, starts.collect()), name));
        }
        for _ in 0..side.ilog2() {
            let zipped =
                |at: usize| spellings.zipped(ty, at % 2 == 1, rows[at / 2].clone(), rows[at / 2 + side / 2].clone());
            let next: Vec<_> = (0..side).map(zipped).collect();
            rows = next.into_iter().map(|row| self.named(&spellings.vector(ty), row, name)).collect();
        }
        scope.held.extend(run.iter().cloned().zip(rows));
    }
}

fn along_row(element: &Element, by: i64) -> Element {
    let mut moved = element.clone();
    if let Some(last) = moved.subscripts.last_mut() {
        *last = last.clone() + by;
    }
    moved
}
