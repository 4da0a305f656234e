//! Where the lanes are in different rows and the copies go along them, rows move whole and are transposed in registers.

use std::collections::BTreeSet;

use super::registers::release;
use super::scope::{Scope, at_lane};
use super::spellings::PIECE_BYTES;
use super::vector::has_vectors;
use super::{Emitter, Expression};
use crate::lower::{Loop, Place, Work};
use crate::model::{Element, Index};

/// Neighbours in a row, as many as fill a piece.
pub type Run = Vec<Element>;

impl Emitter<'_> {
    /// How many iterations of an unrolled loop to load for at once. A recurrence stays in registers for all.
    pub(super) fn transposed_iterations(&self, this: &Loop, times: u32) -> u32 {
        let works = this.body.works();
        let reads = || works.iter().flat_map(|work| work.action.reads()).filter(|read| read.mentions(this.var));
        let mut writes = works.iter().flat_map(|work| work.action.writes());
        let recurs = writes.any(|target| reads().any(|read| read != target && is_in_row(read, target)));
        if recurs { times } else { reads().map(|read| self.run_length(read)).max().unwrap_or(1) }
    }

    fn run_length(&self, element: &Element) -> u32 {
        PIECE_BYTES / self.kernel.model.bytes(self.lowered.store[element.array].element).clamp(2, PIECE_BYTES)
    }

    /// Holds what it can of the elements that an innermost loop touches for the group of `scope`, and gives the runs
    /// that must be stored afterwards.
    pub(super) fn load_transposed(&mut self, this: &Loop, scope: &mut Scope) -> Vec<Run> {
        if scope.lanes() == 1 || scope.live.is_some() || !this.body.loops().is_empty() {
            return Vec::new();
        }
        let (works, members) = (this.body.works(), scope.members());
        let (mut read, mut written) = (BTreeSet::new(), BTreeSet::new());
        for work in works.iter().filter(|work| scope.context.implies_all(&work.domain)) {
            for (element, writes) in work.action.certain_elements().filter(|(element, _)| self.has_runs(element, scope))
            {
                let each: Vec<_> = members.iter().map(|member| element.substitute(&|var| member.index(var))).collect();
                if !each.iter().all(|element| self.is_scattered(element) && !scope.held.contains_key(element)) {
                    continue;
                }
                if writes && self.has_rows_to_itself(element, &works, scope) {
                    written.extend(each);
                } else if works.iter().flat_map(|work| work.action.writes()).all(|target| target != element)
                    && self.is_alone(element, false, &works, scope)
                {
                    read.extend(each);
                }
            }
        }
        let written = self.runs(&written);
        self.runs(&read).iter().chain(&written).for_each(|run| self.load_run(run, scope));
        written
    }

    fn runs(&self, elements: &BTreeSet<Element>) -> Vec<Run> {
        let mut runs = Vec::new();
        for first in elements.iter().filter(|element| !elements.contains(&along_row(element, -1))) {
            let row: Vec<_> = (0..).map(|by| along_row(first, by)).take_while(|next| elements.contains(next)).collect();
            runs.extend(row.chunks_exact(self.run_length(first) as usize).map(<[Element]>::to_vec));
        }
        runs
    }

    /// Each lane has a row of its own, and all that the loop touches of the array lies at fixed distances in it. So two
    /// of the group's elements are the same only if they are spelled alike.
    fn has_rows_to_itself(&self, element: &Element, works: &[&Work], scope: &Scope) -> bool {
        let (Some((column, row)), Some(vector)) = (element.subscripts.split_last(), scope.vector()) else {
            return false;
        };
        let mut copied = scope.spread().filter(|together| together.var != vector.var);
        element.subscripts.iter().all(|subscript| subscript.as_affine().is_some())
            && !column.mentions(vector.var)
            && copied.all(|together| row.iter().all(|subscript| !subscript.mentions(together.var)))
            && works
                .iter()
                .flat_map(|work| work.action.elements())
                .all(|other| is_in_row(other, element) || !self.may_overlap(other.array, element.array))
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

    /// Where each piece of the vector for one row of the squares lies.
    fn piece_addresses(&self, run: &Run, row: usize, scope: &Scope) -> Vec<Expression> {
        let lanes = (row as u32..scope.lanes()).step_by(run.len());
        lanes.map(|lane| self.address(&run[0].substitute(&at_lane(lane)), scope)).collect()
    }

    /// Each 16-byte piece of the vectors is a square of its own, so no element crosses between pieces.
    fn transposed(&mut self, run: &Run, mut rows: Vec<Expression>, scope: &Scope) -> Vec<Expression> {
        let storage = &self.lowered.store[run[0].array];
        let (ty, spellings, side) = (storage.element, self.spellings(scope), run.len());
        for _ in 0..side.ilog2() {
            let named: Vec<_> =
                rows.into_iter().map(|row| self.named(&spellings.vector(ty), row, &storage.name)).collect();
            let zipped =
                |at: usize| spellings.zipped(ty, at % 2 == 1, named[at / 2].clone(), named[at / 2 + side / 2].clone());
            rows = (0..side).map(zipped).collect();
        }
        rows
    }

    fn load_run(&mut self, run: &Run, scope: &mut Scope) {
        let (ty, spellings) = (self.lowered.store[run[0].array].element, self.spellings(scope));
        let rows = (0..run.len()).map(|row| spellings.of_pieces(ty, self.piece_addresses(run, row, scope))).collect();
        for (element, column) in run.iter().zip(self.transposed(run, rows, scope)) {
            self.hold_as(element, &spellings.vector(ty), column, scope);
        }
    }

    pub(super) fn store_transposed(&mut self, runs: &[Run], scope: &mut Scope) {
        for run in runs {
            let (ty, spellings) = (self.lowered.store[run[0].array].element, self.spellings(scope));
            let columns = run.iter().filter_map(|element| release(element, scope)).collect();
            for (row, vector) in self.transposed(run, columns, scope).into_iter().enumerate() {
                self.out
                    .line(format!("{};", spellings.store_pieces(ty, vector, self.piece_addresses(run, row, scope))));
            }
        }
    }
}

/// At a fixed distance from the other.
fn is_in_row(element: &Element, other: &Element) -> bool {
    let distance = |(ours, theirs): (&Index, &Index)| (ours.clone() - theirs.clone()).as_constant();
    let mut distances = element.subscripts.iter().zip(&other.subscripts).map(distance);
    element.array == other.array && distances.next_back().flatten().is_some() && distances.all(|rows| rows == Some(0))
}

fn along_row(element: &Element, by: i64) -> Element {
    let mut moved = element.clone();
    if let Some(last) = moved.subscripts.last_mut() {
        *last = last.clone() + by;
    }
    moved
}
