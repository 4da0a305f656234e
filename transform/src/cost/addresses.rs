//! Where each access falls, and how far each loop around it moves it. All distances are in bytes.

use super::frequencies::{Frequencies, Loop};
use crate::geometry::Var;
use crate::ir::{Array, Function, Instr, LANE, Place};
use crate::model::Element;

/// Stands for the distance between the rows of a table of pointers. It is an odd number of cache lines.
const TABLE_ROW: f64 = 64.0 * 16_411.0;

/// The accesses in one loop that go through one array together.
pub(super) struct Stream<'a> {
    /// The same for the members of an array of structs, and for the views of an array.
    pub memory: Memory,
    /// In one trip of each loop of the path.
    pub moves: Vec<f64>,
    pub accesses: Vec<Access<'a>>,
    /// The most that one of its accesses runs.
    pub runs: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Memory {
    Array(usize),
    Structs(usize),
}

pub(super) struct Access<'a> {
    pub instr: &'a Instr,
    pub start: f64,
    pub bytes: f64,
    /// What is left of `start` without the constant terms of the last subscript. It needs a register.
    pub row: f64,
}

/// The streams of each loop, by its number.
pub(super) fn streams<'a>(function: &Function, frequencies: &Frequencies<'a>) -> Vec<Vec<Stream<'a>>> {
    let strides: Vec<_> = function.arrays.iter().map(|array| strides(function, array, frequencies)).collect();
    let streams = |this: &Loop<'a>| {
        let mut streams: Vec<Stream> = Vec::new();
        for &(instr, runs) in this.instrs.iter().filter(|(_, runs)| *runs > 0.0) {
            let Some(element) = instr.op.element() else { continue };
            let (array, strides) = (&function[element.array], &strides[element.array.0]);
            let place = Placement { frequencies, element, strides };
            let (memory, member) = match (array.member, &array.place) {
                (Some(member), _) => (Memory::Structs(member.family), member.offset),
                (None, Place::View(whole)) => (Memory::Array(whole.0), 0),
                (None, _) => (Memory::Array(element.array.0), 0),
            };
            let (moves, row) = (place.moves(this), place.row());
            let bytes = f64::from(function.bytes(instr.accessed()));
            let start = place.start() + member as f64 * f64::from(function.model.bytes(array.element));
            let last_lane = place.step(LANE) * f64::from(function.ty(instr.accessed()).lanes - 1);
            let access = Access { instr, start: start + last_lane.min(0.0), bytes, row };
            match streams.iter_mut().find(|known| known.memory == memory && known.moves == moves) {
                Some(known) => {
                    known.runs = known.runs.max(runs);
                    known.accesses.push(access);
                }
                None => streams.push(Stream { memory, moves, accesses: vec![access], runs }),
            }
        }
        streams
    };
    frequencies.loops.iter().map(streams).collect()
}

/// The stride of each subscript.
fn strides(function: &Function, array: &Array, frequencies: &Frequencies) -> Vec<f64> {
    let mut unit = f64::from(function.model.bytes(array.element));
    let mut strides: Vec<_> = (array.strides.iter().rev())
        .map(|stride| {
            if stride.is_table {
                unit = if unit < TABLE_ROW { TABLE_ROW } else { unit * TABLE_ROW.sqrt().round() };
            }
            unit * frequencies.evaluate(&stride.length, None)
        })
        .collect();
    strides.reverse();
    strides
}

/// A subscript that comes from the data counts as zero: such tables are mostly small, and no step changes their use.
struct Placement<'a> {
    frequencies: &'a Frequencies<'a>,
    element: &'a Element,
    strides: &'a [f64],
}

impl Placement<'_> {
    fn start(&self) -> f64 {
        let each = self.element.subscripts.iter().zip(self.strides);
        each.map(|(subscript, stride)| stride * self.frequencies.evaluate(subscript, None)).sum()
    }

    fn row(&self) -> f64 {
        let last = self.element.subscripts.last().zip(self.strides.last());
        self.start() - last.map_or(0.0, |(subscript, stride)| subscript.constant_term() as f64 * stride)
    }

    fn step(&self, var: Var) -> f64 {
        let each = self.element.subscripts.iter().zip(self.strides).filter(|(subscript, _)| subscript.mentions(var));
        let evaluate = |subscript, raised| self.frequencies.evaluate(subscript, raised);
        each.map(|(subscript, stride)| stride * (evaluate(subscript, Some(var)) - evaluate(subscript, None))).sum()
    }

    fn moves(&self, innermost: &Loop) -> Vec<f64> {
        let (mut moves, mut seen) = (vec![0.0; innermost.path.len()], Vec::new());
        for this in innermost.path.iter().rev().map(|&number| &self.frequencies.loops[number]) {
            let Some(counter) = this.head().map(|head| head.counter).filter(|it| !seen.contains(it)) else { continue };
            seen.push(counter);
            let step = self.step(counter);
            moves.iter_mut().enumerate().for_each(|(depth, sum)| *sum += step * this.counter_move(depth));
        }
        moves.iter().map(|by| by.round()).collect()
    }
}
