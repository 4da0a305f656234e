//! Carries what one trip of a loop stores to the next trip's loads of it, so that a recurrence does not wait for memory.
//!
//! ```text
//!    for i (1, n) { %0 = load y[i - 1]; %1 = mul(%0, ..); store y[i] (%1) }
//! => if (the loop has a trip) { %y = load y[0]; for i (1, %y, n) { |%0| %1 = mul(%0, ..); store y[i] (%1); yield(%1) } }
//! ```

use rustc_hash::FxHashMap;

use super::hoisting::if_it_has_a_trip;
use crate::geometry::{Affine, Var};
use crate::ir::{Access, Block, Builder, For, ForKind, Function, Instr, LANE, Op, Value};
use crate::model::{ArrayId, Index};

/// More would only be spilled.
const MOST_CARRIED: usize = 8;
/// The work is quadratic in a body's accesses.
const MOST_STORES: usize = 64;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| !chains(function, instr).is_empty()) {
        function.rewrite(|builder, instr| match chains(builder, &instr) {
            chains if chains.is_empty() => builder.push(instr),
            chains => if_it_has_a_trip(builder, instr, |builder, counted| carry(builder, counted, &chains)),
        });
    }
}

/// A store, and the loads that read it in the next trip.
struct Chain {
    store: Instr,
    /// The result of each, and the lane of the store at which it starts.
    loads: Vec<(Value, u32)>,
}

fn chains(function: &Function, counted: &Instr) -> Vec<Chain> {
    let Op::For(head) = &counted.op else { return Vec::new() };
    let body = &counted.blocks[0];
    let is_straight = |instr: &Instr| !matches!(instr.op, Op::For(_) | Op::While | Op::Repeat | Op::Parallel(_));
    if head.kind != ForKind::Counted || !head.condition.constraints().is_empty() || !body.all_instrs().all(is_straight)
    {
        return Vec::new();
    }
    let stores: Vec<_> = body.all_instrs().filter(|instr| instr.op.writes()).collect();
    if stores.len() > MOST_STORES {
        return Vec::new();
    }
    let places = Places::of(function, head, body, &stores);
    let plain =
        || body.instrs.iter().filter(|it| it.op.element().is_some() && it.data().is_empty() && it.mask().is_none());
    let lanes = |access: &Instr| i64::from(function.ty(access.accessed()).lanes);
    let chain = |store: &Instr| {
        let array = store.op.element().map(|it| it.array).filter(|&array| !function[array].is_private())?;
        let read = |load: &Instr| {
            let lane = places.distance(store, load, 1)?;
            let is_inside = lanes(load) == 1 && (0..lanes(store)).contains(&lane);
            (is_inside || lane == 0 && lanes(load) == lanes(store)).then_some((load.result(), lane as u32))
        };
        let loads: Vec<_> = plain().filter(|it| !it.op.writes()).filter_map(read).collect();
        let is_apart = |other: &Instr, trips: usize| {
            trips == 0 && std::ptr::eq(other, store)
                || other.op.element().is_some_and(|it| !function.may_overlap(array, it.array))
                || places.distance(store, other, trips).is_some_and(|it| it >= lanes(store) || it <= -lanes(other))
        };
        let is_kept = || stores.iter().all(|other| is_apart(other, 0) && is_apart(other, 1));
        (!loads.is_empty() && is_kept()).then(|| Chain { store: store.clone(), loads })
    };
    plain().filter(|it| it.op.writes()).filter_map(chain).take(MOST_CARRIED).collect()
}

/// For each access of an array that is written: its offset in this trip and in the next.
struct Places(FxHashMap<*const Instr, (ArrayId, [Offset; 2])>);

/// With its constant term apart.
type Offset = (Index, i64);

impl Places {
    fn of(function: &Function, head: &For, body: &Block, stores: &[&Instr]) -> Self {
        let is_written = |array| stores.iter().any(|store| store.op.element().is_some_and(|it| it.array == array));
        let place = |access: &Instr| {
            let element = access.op.element().filter(|it| is_written(it.array) && !function[it.array].has_table())?;
            let now = function.offsets(element).pop().filter(|_| access.data().is_empty())?.replace(LANE, &0.into());
            let next = now.replace(head.counter, &(Index::from(head.counter) + head.step));
            let parts = [now, next].map(|place| (place.clone() - place.constant_term(), place.constant_term()));
            Some((std::ptr::from_ref(access), (element.array, parts)))
        };
        Self(body.all_instrs().filter_map(place).collect())
    }

    /// The elements from one access to another of its array, in the same trip or the next, if that is a constant.
    fn distance(&self, from: &Instr, to: &Instr, trips: usize) -> Option<i64> {
        let [(array, from), (other, to)] =
            [self.0.get(&std::ptr::from_ref(from))?, self.0.get(&std::ptr::from_ref(to))?];
        (array == other && from[0].0 == to[trips].0).then(|| to[trips].1.saturating_sub(from[0].1))
    }
}

fn carry(builder: &mut Builder, mut counted: Instr, chains: &[Chain]) -> Instr {
    let Op::For(head) = counted.op.clone() else { unreachable!("only a counted loop has chains") };
    let mut carried = Vec::new();
    for chain in chains {
        let (stored, first) = (chain.store.accessed(), first_value(builder, &head, counted.operands[0], chain));
        let ty = builder.ty(stored);
        let [param, result] = [(); 2].map(|()| builder.value_like(chain.loads[0].0, ty));
        counted.operands.insert(counted.results.len(), first);
        counted.results.push(result);
        counted.blocks[0].params.push(param);
        counted.blocks[0].yields.push(stored);
        carried.extend(chain.loads.iter().map(|&(load, lane)| (load, param, lane)));
    }
    builder.descended(counted, &mut |builder, instr| match carried.iter().find(|it| instr.results[..] == [it.0]) {
        Some(&(load, param, lane)) => {
            let value = if builder.ty(load) == builder.ty(param) { param } else { builder.extract(param, lane) };
            builder.replace(load, value);
        }
        None => builder.rewrite(instr, &mut |builder, inner| builder.push(inner)),
    })
}

/// What the first trip loads. The lanes that it does not load are zero, since their elements need not exist.
fn first_value(builder: &mut Builder, head: &For, start: Value, Chain { store, loads }: &Chain) -> Value {
    let before = store.op.substitute(&[(head.counter, Affine::from(Var::Local(0)) - head.step)]);
    let load = Op::Load(Access { data: 1, ..before.access().expect("a store is an access").clone() });
    let ty = builder.ty(store.accessed());
    if loads.iter().any(|&(load, _)| builder.ty(load) == ty) {
        return builder.op(load, ty, &[start]);
    }
    builder.by_lanes(ty, |builder, lane| match loads.iter().any(|&(_, read)| read == lane) {
        true => builder.op(load.substitute(&[(LANE, i64::from(lane).into())]), ty.scalar, &[start]),
        false => builder.int(ty.scalar, 0),
    })
}
