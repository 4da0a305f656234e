//! Where each lane works along its own row, takes what it needs of its own row and of the next lane's from registers.
//!
//! ```text
//!    for j { %0 = load d[i + lane - 1, j - lane]; ..; store d[i + lane, j - lane] (%1) }
//! => w = ..; for j { %0 = shuffle(load d[i - 1, j], w); ..; store d[i + lane, j - lane] (%1); w = %1 }
//! ```
//!
//! Every store stays. With the loads gone, `transposition` can move them as whole rows.

use std::collections::{BTreeMap, BTreeSet};

use super::elements::{along_row, in_lane};
use super::hoisting::if_it_has_a_trip;
use crate::geometry::{Affine, Var};
use crate::ir::{Access, Array, Block, Builder, For, ForKind, Function, Instr, LANE, Op, Role, Type, Value};
use crate::model::{Element, Index};

/// More columns would only be spilled.
const MOST_CARRIED: usize = 6;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| !fronts(function, instr).is_empty()) {
        function.rewrite(|builder, instr| match fronts(builder, &instr) {
            fronts if fronts.is_empty() => builder.push(instr),
            fronts => if_it_has_a_trip(builder, instr, |builder, counted| {
                fronts.iter().fold(counted, |counted, front| front.forward(builder, counted))
            }),
        });
    }
}

/// The elements that one vector stores, a column after another.
struct Front {
    /// Column zero.
    element: Element,
    ty: Type,
    /// The subscript that the lanes go down.
    row: usize,
    /// The columns that a trip takes from the one before, each with the lanes of it that are used.
    carried: BTreeMap<i64, BTreeSet<u32>>,
}

/// How an access lies in a front: its lane `l` is the front's lane `l + shift` in this column.
#[derive(Clone, Copy)]
struct Place {
    column: i64,
    shift: i64,
}

fn fronts(function: &Function, counted: &Instr) -> Vec<Front> {
    let Op::For(head) = &counted.op else { return Vec::new() };
    let body = &counted.blocks[0];
    let is_straight = |instr: &Instr| !instr.op.is_loop() && !matches!(instr.op, Op::Repeat | Op::Parallel(_));
    let is_plain = head.kind == ForKind::Counted && head.role == Role::Main && head.condition.constraints().is_empty();
    if !is_plain || !body.all_instrs().all(is_straight) {
        return Vec::new();
    }
    let mut fronts: Vec<Front> = Vec::new();
    for store in certain_accesses(body).filter(|access| access.op.writes()) {
        if fronts.iter().all(|front| front.place(function, store).is_none_or(|place| place.shift != 0)) {
            fronts.extend(Front::of(function, head, store));
        }
    }
    fronts.retain_mut(|front| front.has_only_its_own_stores(function, body) && front.plan(function, head, body));
    fronts
}

/// The plain loads and stores that every trip makes, in order.
fn certain_accesses(body: &Block) -> impl Iterator<Item = &Instr> {
    let statements = body.instrs.iter().filter(|instr| matches!(instr.op, Op::Statement(_)));
    statements.flat_map(|statement| &statement.blocks[0].instrs).filter(|instr| is_plain_access(instr))
}

fn is_plain_access(instr: &Instr) -> bool {
    matches!(instr.op, Op::Load(_) | Op::Store(_)) && instr.data().is_empty() && instr.mask().is_none()
}

impl Front {
    /// `None` unless the lanes are in consecutive rows, and the loop goes along them.
    fn of(function: &Function, head: &For, store: &Instr) -> Option<Self> {
        let (element, ty) = (store.op.element()?, function.ty(store.accessed()));
        let array = &function[element.array];
        let subscripts: Vec<Affine> = element.subscripts.iter().map(Index::as_affine).collect::<Option<_>>()?;
        let (column, rows) = subscripts.split_last()?;
        let row = rows.iter().position(|row| row.coefficient(LANE) == 1)?;
        let is_still =
            |(at, other): (usize, &Affine)| !other.mentions(head.counter) && (at == row || !other.mentions(LANE));
        let is_front = ty.is_vector()
            && !array.is_private()
            && !array.has_table()
            && column.coefficient(head.counter) == 1
            && rows.iter().enumerate().all(is_still);
        is_front.then(|| Self { element: element.clone(), ty, row, carried: BTreeMap::new() })
    }

    /// The constants by which an access's subscripts differ from those of column zero.
    fn offsets(&self, function: &Function, access: &Instr) -> Option<Vec<i64>> {
        let element = access.op.element().filter(|element| element.array == self.element.array)?;
        (is_plain_access(access) && function.ty(access.accessed()) == self.ty).then_some(())?;
        let subscripts = element.subscripts.iter().zip(&self.element.subscripts);
        subscripts.map(|(own, ours)| (own.clone() - ours.clone()).as_constant()).collect()
    }

    fn place(&self, function: &Function, access: &Instr) -> Option<Place> {
        let offsets = self.offsets(function, access)?;
        let (column, rows) = offsets.split_last()?;
        let (shift, slant) = (rows[self.row], self.element.subscripts.last()?.as_affine()?.coefficient(LANE));
        let is_in_plane = rows.iter().enumerate().all(|(at, &offset)| at == self.row || offset == 0);
        (is_in_plane && shift.abs() < self.ty.lanes.into()).then(|| Place { column: column - slant * shift, shift })
    }

    /// Whether each store that may touch its rows is certain, and stores one whole column.
    fn has_only_its_own_stores(&self, function: &Function, body: &Block) -> bool {
        body.all_instrs().filter(|instr| instr.op.writes()).all(|store| match self.place(function, store) {
            Some(place) => place.shift == 0 && certain_accesses(body).any(|it| std::ptr::eq(it, store)),
            None if self.offsets(function, store).is_some() => true,
            None => store.op.element().is_some_and(|it| !function.may_overlap(self.element.array, it.array)),
        })
    }

    /// The front's lanes that a load uses.
    fn lanes_at(&self, shift: i64) -> BTreeSet<u32> {
        (0..self.ty.lanes).filter(|&lane| (0..self.ty.lanes.into()).contains(&(i64::from(lane) - shift))).collect()
    }

    /// Finds the columns to carry. False if no lane would take anything from another, which other passes serve.
    fn plan(&mut self, function: &Function, head: &For, body: &Block) -> bool {
        let (mut known, mut wanted) = (BTreeSet::new(), BTreeMap::<i64, BTreeSet<u32>>::new());
        let (mut stored, mut crosses_lanes) = (BTreeSet::new(), false);
        for (access, place) in certain_accesses(body).filter_map(|it| Some((it, self.place(function, it)?))) {
            if access.op.writes() {
                stored.insert(place.column);
            } else if place.shift.abs() == 1 && known.contains(&place.column) {
                crosses_lanes = true;
            } else if place.shift.abs() <= 1 && !known.contains(&place.column) {
                wanted.entry(place.column).or_default().extend(self.lanes_at(place.shift));
            }
            known.extend((place.shift == 0).then_some(place.column));
        }
        // The first trip loads each lane that is carried into it, so no lane may be carried that is only used later.
        for (column, lanes) in wanted.into_iter().rev() {
            let next = column + head.step;
            let is_there = stored.contains(&next) || self.carried.get(&next).is_some_and(|all| all.is_superset(&lanes));
            if is_there && self.carried.len() < MOST_CARRIED {
                self.carried.insert(column, lanes);
            }
        }
        let takes_across = |place: Place| place.shift.abs() == 1 && self.carried.contains_key(&place.column);
        crosses_lanes || certain_accesses(body).filter_map(|it| self.place(function, it)).any(takes_across)
    }

    /// Pushes what the first trip takes, and gives the loop with its loads replaced.
    fn forward(&self, builder: &mut Builder, mut counted: Instr) -> Instr {
        let Op::For(head) = counted.op.clone() else { unreachable!("only a counted loop has fronts") };
        let mut columns = Columns { front: self, variables: BTreeMap::new(), known: self.carried.clone() };
        for (&column, lanes) in &self.carried {
            let first = builder.by_lanes(self.ty, |builder, lane| {
                let element = in_lane(&along_row(&self.element, column), lane);
                let load =
                    Op::Load(Access { data: 1, ..element.into() }).substitute(&[(head.counter, Var::Local(0).into())]);
                match lanes.contains(&lane) {
                    true => builder.op(load, self.ty.scalar, &counted.operands[..1]),
                    false => builder.int(self.ty.scalar, 0),
                }
            });
            let variable = columns.variable(builder, column);
            builder.store(variable, first);
        }
        let places: Vec<_> = certain_accesses(&counted.blocks[0]).filter_map(|it| self.place(builder, it)).collect();
        places.iter().for_each(|place| drop(columns.variable(builder, place.column)));
        let Block { params, instrs, yields } = std::mem::take(&mut counted.blocks[0]);
        let body = builder.body(|builder| {
            for instr in instrs {
                match instr.op {
                    Op::Statement(_) => builder.descend(instr, &mut |builder, inner| columns.visit(builder, inner)),
                    _ => builder.rewrite(instr, &mut |builder, inner| builder.push(inner)),
                }
            }
            for &column in self.carried.keys() {
                let [variable, next] = [column, column + head.step].map(|it| columns.variable(builder, it));
                let value = builder.load(next, self.ty.lanes);
                builder.store(variable, value);
            }
        });
        counted.blocks[0] = Block { params, yields, ..body };
        counted
    }
}

/// Variables that have the values of a front's columns.
struct Columns<'a> {
    front: &'a Front,
    variables: BTreeMap<i64, Element>,
    /// The lanes of each that are as in memory, at this place in the trip.
    known: BTreeMap<i64, BTreeSet<u32>>,
}

impl Columns<'_> {
    /// The first use declares it.
    fn variable(&mut self, builder: &mut Builder, column: i64) -> Element {
        let Front { element, ty, .. } = self.front;
        let declare = || {
            let array = Array::local(&builder[element.array].name, ty.scalar, &[ty.lanes.into()]);
            let array = builder.add_array(array);
            builder.effect(Op::Declare(array), &[]);
            Element { array, subscripts: vec![LANE.into()] }
        };
        self.variables.entry(column).or_insert_with(declare).clone()
    }

    fn visit(&mut self, builder: &mut Builder, instr: Instr) {
        let Some(Place { column, shift }) = self.front.place(builder, &instr).filter(|it| it.shift.abs() <= 1) else {
            return builder.rewrite(instr, &mut |builder, inner| builder.push(inner));
        };
        let (variable, lanes) = (self.variable(builder, column), self.front.lanes_at(shift));
        if !instr.op.writes() && self.known.get(&column).is_some_and(|known| known.is_superset(&lanes)) {
            let value = self.shifted(builder, &instr, variable, shift);
            return builder.replace(instr.result(), value);
        }
        let value = instr.accessed();
        builder.push(instr);
        if shift == 0 {
            builder.store(variable, value);
            self.known.insert(column, lanes);
        }
    }

    /// The lane at one end is outside the front, and still comes from memory.
    fn shifted(&self, builder: &mut Builder, load: &Instr, variable: Element, shift: i64) -> Value {
        let lanes = self.front.ty.lanes;
        let column = builder.load(variable, lanes);
        let Some(element) = load.op.element().filter(|_| shift != 0) else { return column };
        let outside = builder.load(in_lane(element, if shift < 0 { 0 } else { lanes - 1 }), 1);
        let outside = builder.splat(outside, lanes);
        let source = |lane: u32| lane.checked_add_signed(shift as i32).filter(|&it| it < lanes).unwrap_or(lanes + lane);
        builder.same(Op::Shuffle((0..lanes).map(source).collect()), &[column, outside])
    }
}
