//! Turns the elements of local arrays into values, where every subscript is a constant.
//!
//! ```text
//!    declare s; store s[lane] (%0); for k { %1 = load s[lane]; store s[lane] (add(%1, %x)) }; %2 = load s[lane]
//! => %2 = for k (%0) { |%1| yield(add(%1, %x)) }
//! ```
//!
//! An element that is read before it is written is zero.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Builder, Function, Instr, Op, Place, Type, Value, Values};
use crate::model::{ArrayId, Element};

pub fn run(function: &mut Function) {
    separate_lifetimes(function);
    let mut survey = Survey::default();
    function.body.instrs.iter().for_each(|instr| survey.instr(function, instr, Depth::default()));
    let vectors = survey.arrays.into_iter().filter_map(|(array, (_, vectors))| Some((array, vectors?))).collect();
    let mut promoter = Promoter { vectors, values: FxHashMap::default() };
    function.rebuild(|builder, instr| promoter.instr(builder, instr));
}

/// Gives each declaration of a local array an array of its own, since the copies of a loop's body use it differently.
fn separate_lifetimes(function: &mut Function) {
    fn visit(
        builder: &mut Builder,
        mut instr: Instr,
        seen: &mut FxHashSet<ArrayId>,
        current: &mut FxHashMap<ArrayId, ArrayId>,
    ) {
        if let Op::Declare(array) = &mut instr.op
            && matches!(builder[*array].place, Place::Stack(_))
            && !seen.insert(*array)
        {
            let own = builder[*array].clone();
            let own = builder.add_array(own);
            current.insert(std::mem::replace(array, own), own);
        }
        if let Some(access) = instr.op.access_mut()
            && let Some(&array) = current.get(&access.element.array)
        {
            access.element = Element { array, subscripts: access.element.subscripts.clone() }.into();
        }
        builder.descend(instr, &mut |builder, inner| visit(builder, inner, seen, current));
    }
    let (mut seen, mut current) = Default::default();
    function.rebuild(|builder, instr| visit(builder, instr, &mut seen, &mut current));
}

/// How many `repeat` loops, which carry no values, and how many workers, which take none, are around a place.
#[derive(Clone, Copy, Default)]
struct Depth {
    repeats: usize,
    workers: usize,
}

/// The lanes of each vector that an array is accessed by, by its offset.
type Vectors = BTreeMap<i64, u32>;

#[derive(Default)]
struct Survey {
    /// Where each local array is declared, and its vectors unless it must stay in memory.
    arrays: FxHashMap<ArrayId, (Depth, Option<Vectors>)>,
}

impl Survey {
    fn instr(&mut self, function: &Function, instr: &Instr, mut depth: Depth) {
        match instr.op {
            Op::Declare(array) if matches!(function[array].place, Place::Stack(_)) => {
                self.arrays.insert(array, (depth, Some(Vectors::new())));
            }
            Op::Repeat => depth.repeats += 1,
            Op::Parallel(_) => depth.workers += 1,
            _ => {}
        }
        if let Some(element) = instr.op.element()
            && let Some((declared, vectors)) = self.arrays.get_mut(&element.array)
        {
            let is_reachable =
                depth.workers == declared.workers && (depth.repeats == declared.repeats || !instr.op.writes());
            let offset = function.constant_offset(element).filter(|_| is_reachable);
            let lanes = function.ty(instr.accessed()).lanes;
            *vectors = vectors.take().zip(offset).and_then(|(vectors, offset)| with_vector(vectors, offset, lanes));
        }
        instr.blocks.iter().flat_map(|block| &block.instrs).for_each(|inner| self.instr(function, inner, depth));
    }
}

/// `None` if the access overlaps another vector without being the same.
fn with_vector(mut vectors: Vectors, offset: i64, lanes: u32) -> Option<Vectors> {
    if lanes == 1 {
        return Some(vectors);
    }
    let nearest = vectors.range(..offset + i64::from(lanes)).next_back().map(|(&first, &lanes)| (first, lanes));
    if nearest.is_some_and(|known| known != (offset, lanes) && known.0 + i64::from(known.1) > offset) {
        return None;
    }
    vectors.insert(offset, lanes);
    Some(vectors)
}

/// A part of an array that becomes one value: its array, its offset and its lanes.
type Slot = (ArrayId, i64, u32);

struct Promoter {
    /// The arrays to promote.
    vectors: FxHashMap<ArrayId, Vectors>,
    /// What each slot holds at the current place.
    values: FxHashMap<Slot, Value>,
}

impl Promoter {
    /// The slot that holds an access's element, and for a scalar in a vector its lane.
    fn slot(&self, function: &Function, access: &Instr) -> Option<(Slot, Option<u32>)> {
        let element = access.op.element()?;
        let (vectors, offset) = (self.vectors.get(&element.array)?, function.constant_offset(element)?);
        Some(match vectors.range(..=offset).next_back().filter(|&(first, &lanes)| offset < first + i64::from(lanes)) {
            Some((&first, &lanes)) => (
                (element.array, first, lanes),
                Some((offset - first) as u32).filter(|_| !function.ty(access.accessed()).is_vector()),
            ),
            None => ((element.array, offset, 1), None),
        })
    }

    fn read(&self, builder: &mut Builder, slot @ (array, _, lanes): Slot) -> Value {
        self.values
            .get(&slot)
            .copied()
            .unwrap_or_else(|| builder.int(Type { scalar: builder[array].element, lanes }, 0))
    }

    fn write(&mut self, function: &mut Function, slot: Slot, value: Value) {
        let name = function[slot.0].name.clone();
        function.set_name(value, &name);
        self.values.insert(slot, value);
    }

    /// A new value for each slot, which it then holds.
    fn renew(&mut self, function: &mut Function, slots: &[Slot]) -> Values {
        let renewed = |&slot: &Slot| {
            let value = function.new_value(Type { scalar: function[slot.0].element, lanes: slot.2 });
            self.write(function, slot, value);
            value
        };
        slots.iter().map(renewed).collect()
    }

    fn instr(&mut self, builder: &mut Builder, instr: Instr) {
        match (&instr.op, self.slot(builder, &instr)) {
            (Op::Declare(array), _) if self.vectors.contains_key(array) => {}
            (_, Some((slot, lane))) => self.access(builder, &instr, slot, lane),
            (Op::If | Op::For(_) | Op::While, _) => self.control(builder, instr),
            _ => builder.descend(instr, &mut |builder, inner| self.instr(builder, inner)),
        }
    }

    fn access(&mut self, builder: &mut Builder, instr: &Instr, slot: Slot, lane: Option<u32>) {
        if let (Some(value), None, None) = (instr.stored(), lane, instr.mask()) {
            return self.write(builder, slot, value);
        }
        let old = self.read(builder, slot);
        let value = match (instr.stored(), lane, instr.mask()) {
            (Some(value), Some(lane), _) => builder.op(Op::Insert(lane), builder.ty(old), &[old, value]),
            (Some(value), _, Some(mask)) => builder.select(mask, value, old),
            (None, Some(lane), _) => builder.extract(old, lane),
            (None, _, Some(mask)) => builder.zeroed(mask, old),
            (_, None, None) => old,
        };
        if instr.op.writes() { self.write(builder, slot, value) } else { builder.replace(instr.result(), value) }
    }

    /// Has a loop carry, or a branch yield, the slots from outside that it writes.
    fn control(&mut self, builder: &mut Builder, mut instr: Instr) {
        let (mut written, mut declared) = (BTreeSet::new(), FxHashSet::default());
        for inner in instr.all_instrs() {
            match inner.op {
                Op::Declare(array) => drop(declared.insert(array)),
                Op::Store(ref access) if !declared.contains(&access.element.array) => {
                    written.extend(self.slot(builder, inner).map(|(slot, _)| slot));
                }
                _ => {}
            }
        }
        let slots: Vec<Slot> = written.into_iter().collect();
        let before: Values = slots.iter().map(|&slot| self.read(builder, slot)).collect();
        let is_loop = instr.op.is_loop();
        for block in &mut instr.blocks {
            if is_loop {
                instr.operands.insert_many(instr.operands.len() - 1, before.iter().copied());
                block.params.extend(self.renew(builder, &slots));
            } else {
                self.values.extend(slots.iter().copied().zip(before.iter().copied()));
            }
            *block = builder.rebuilt(std::mem::take(block), &mut |builder, inner| self.instr(builder, inner));
            block.yields.extend(slots.iter().map(|slot| self.values[slot]));
        }
        instr.results.extend(self.renew(builder, &slots));
        builder.push(instr);
    }
}
