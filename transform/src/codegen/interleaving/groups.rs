//! Finds the strided accesses of a block that fill the gaps between each other.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use super::networks::Shape;
use crate::ir::{Function, Instr, LANE, Op, Place};
use crate::model::{ArrayId, Index};

/// The memory that an array's offsets count in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Object {
    Array(ArrayId),
    /// Some structs, and the type of those members that may share a group.
    Structs(usize, u8),
}

/// An access whose lanes are evenly spaced, and not next to each other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Strided {
    object: Object,
    /// The offset in each table, and then in the row, less `offset`. The last has the stride.
    base: Vec<Index>,
    lanes: u32,
    /// `None` if it is known only at run time.
    stride: Option<u32>,
    offset: i64,
}

impl Strided {
    pub fn of(function: &Function, access: &Instr) -> Option<Self> {
        let element = access.op.element().filter(|_| access.data().is_empty() && access.mask().is_none())?;
        let (array, lanes) = (&function[element.array], function.ty(access.accessed()).lanes);
        let stride = function.step(element, LANE).filter(|_| lanes > 1 && !array.is_private())?;
        let stride = match stride.as_constant() {
            Some(stride) => Some(u32::try_from(stride).ok().filter(|stride| (2..1 << 16).contains(stride))?),
            // A load of several elements that were just stored one by one would wait for them.
            None if !matches!(array.place, Place::Argument { is_written: false }) => return None,
            None => None,
        };
        let has_unit_stride = array.strides.last().is_some_and(|it| it.length.as_constant() == Some(1));
        let mut base = function.offsets(element);
        let row = base.pop().filter(|_| has_unit_stride || base.is_empty())?;
        let offset = row.constant_term();
        base.push(row - offset);
        Some(match array.member {
            Some(member) => {
                let object = Object::Structs(member.family, array.element as u8);
                Self { object, base, lanes, stride, offset: offset + member.offset }
            }
            None => Self { object: Object::Array(element.array), base, lanes, stride, offset },
        })
    }

    fn at(&self, offset: i64) -> Self {
        Self { offset, ..self.clone() }
    }

    /// Whether no lane of one can be a lane of the other, since they are in different places within the stride.
    fn is_apart_from(&self, other: &Self) -> bool {
        let Some(stride) = self.stride.map(i64::from) else { return false };
        let ([ours], [theirs]) = (&self.base[..], &other.base[..]) else {
            return self.at(0) == other.at(0) && (self.offset - other.offset) % stride != 0;
        };
        let distance = ours.clone() - theirs.clone();
        self.object == other.object
            && self.stride == other.stride
            && distance.terms().all(|(_, coefficient)| coefficient % stride == 0)
            && (self.offset - other.offset) % stride != 0
    }
}

pub struct Member {
    pub shape: Shape,
    /// From the group's first member.
    pub offset: u32,
    /// The array of the group's first member.
    pub first: ArrayId,
    /// The place of one of the group's accesses, which tells it from the others.
    pub group: usize,
    /// Whether each lane's members are loaded on their own, and put side by side to make the shape.
    pub is_gathered: bool,
    /// For a store, the number of its group, and whether it is the last of that.
    pub store: Option<(usize, bool)>,
}

#[derive(Default)]
pub struct Groups {
    /// By their places among the instructions.
    pub members: FxHashMap<usize, Member>,
    /// The shape of each group of stores, and the name of its array.
    pub stores: Vec<(Shape, String)>,
}

impl Groups {
    pub fn of<'a>(function: &Function, instrs: impl Iterator<Item = &'a Instr>) -> Self {
        let instrs: Vec<_> = instrs.map(|instr| (instr, Strided::of(function, instr))).collect();
        // The places of the loads, and of the stores, of each element.
        let mut places: BTreeMap<(bool, Strided), BTreeMap<i64, Vec<usize>>> = BTreeMap::new();
        for (place, (instr, strided)) in instrs.iter().enumerate() {
            if let (Op::Load(_) | Op::Store(_), Some(strided)) = (&instr.op, strided) {
                places
                    .entry((instr.op.writes(), strided.at(0)))
                    .or_default()
                    .entry(strided.offset)
                    .or_default()
                    .push(place);
            }
        }
        let mut groups = Self::default();
        for ((writes, strided), by_offset) in places {
            let mut offsets: BTreeSet<i64> = by_offset.keys().copied().collect();
            while let Some(&first) = offsets.first() {
                let group = by_offset[&first][0];
                let leader = instrs[group].0;
                let (ty, array) = (function.ty(leader.accessed()), array_of(leader));
                let widest = Shape::widest_span(function, ty, strided.stride.unwrap_or(u32::MAX));
                let rest = offsets.split_off(&(first + i64::from(widest)));
                let own = std::mem::replace(&mut offsets, rest);
                let span = own.last().map_or(1, |last| last - first + 1) as u32;
                let (shape, count) = (Shape { ty, stride: strided.stride.unwrap_or(span), span }, own.len() as u32);
                let members = own.iter().map(|offset| ((offset - first) as u32, &by_offset[offset][..]));
                let is_gathered = strided.stride.is_none();
                match (writes, is_gathered) {
                    (true, false) if shape.can_store(function, count) => {
                        groups.add_stores(function, &instrs, shape, array, members.collect())
                    }
                    (false, true) if !shape.can_gather(function, count) => {}
                    (false, _) if shape.is_worth_loading(function, count) => {
                        let member = |offset| Member { shape, offset, first: array, group, is_gathered, store: None };
                        groups
                            .members
                            .extend(members.flat_map(|(offset, all)| all.iter().map(move |&it| (it, member(offset)))));
                    }
                    _ => {}
                }
            }
        }
        groups
    }

    /// Joins the first store of each member, then the second of each, and so on.
    fn add_stores(
        &mut self,
        function: &Function,
        instrs: &[(&Instr, Option<Strided>)],
        shape: Shape,
        first: ArrayId,
        members: Vec<(u32, &[usize])>,
    ) {
        for round in 0..members.iter().map(|(_, places)| places.len()).min().unwrap_or(0) {
            let places = || members.iter().map(|(offset, places)| (*offset, places[round]));
            let last = places().map(|(_, place)| place).max().expect("a group has members");
            if places().all(|(_, place)| can_wait(function, &instrs[place], &instrs[place + 1..last + 1])) {
                let number = self.stores.len();
                let member = |offset, place| {
                    (
                        place,
                        Member {
                            shape,
                            offset,
                            first,
                            group: last,
                            is_gathered: false,
                            store: Some((number, place == last)),
                        },
                    )
                };
                self.members.extend(places().map(|(offset, place)| member(offset, place)));
                self.stores.push((shape, function[array_of(instrs[last].0)].name.clone()));
            }
        }
    }
}

fn array_of(access: &Instr) -> ArrayId {
    access.op.element().expect("a member is an access").array
}

/// Whether a store may be made after some later instructions.
fn can_wait(
    function: &Function,
    (store, own): &(&Instr, Option<Strided>),
    passed: &[(&Instr, Option<Strided>)],
) -> bool {
    let (Some(element), Some(own)) = (store.op.element(), own) else { return false };
    passed.iter().flat_map(|(instr, _)| instr.all_instrs()).all(|other| match other.op.element() {
        Some(touched) if function.may_overlap(element.array, touched.array) => {
            Strided::of(function, other).is_some_and(|other| own.is_apart_from(&other))
        }
        _ => other.op != Op::Break,
    })
}
