//! Carries what one trip of a loop stores to the next trip's loads of it, so that a recurrence does not wait for memory.
//!
//! ```text
//!    for i (1, n) { %0 = load y[i - 1]; %1 = mul(%0, ..); store y[i] (%1) }
//! => if (the loop has a trip) { %y = load y[0]; for i (1, %y, n) { |%0| %1 = mul(%0, ..); store y[i] (%1); yield(%1) } }
//! ```

use super::hoisting::if_it_has_a_trip;
use crate::geometry::{Affine, Var};
use crate::ir::{Access, Builder, For, ForKind, Function, Instr, LANE, Op, Value};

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
    let plain =
        || body.instrs.iter().filter(|it| it.op.element().is_some() && it.data().is_empty() && it.mask().is_none());
    let lanes = |access: &Instr| i64::from(function.ty(access.accessed()).lanes);
    let chain = |store: &Instr| {
        let array = store.op.element().map(|it| it.array).filter(|&array| !function[array].is_private())?;
        let read = |load: &Instr| {
            let lane = distance(function, head, store, load, 1)?;
            let is_inside = lanes(load) == 1 && (0..lanes(store)).contains(&lane);
            (is_inside || lane == 0 && lanes(load) == lanes(store)).then_some((load.result(), lane as u32))
        };
        let loads: Vec<_> = plain().filter(|it| !it.op.writes()).filter_map(read).collect();
        let is_apart = |other: &Instr, trips: i64| {
            trips == 0 && std::ptr::eq(other, store)
                || other.op.element().is_some_and(|it| !function.may_overlap(array, it.array))
                || distance(function, head, store, other, trips)
                    .is_some_and(|it| it >= lanes(store) || it <= -lanes(other))
        };
        let is_kept = || stores.iter().all(|other| is_apart(other, 0) && is_apart(other, 1));
        (!loads.is_empty() && is_kept()).then(|| Chain { store: store.clone(), loads })
    };
    plain().filter(|it| it.op.writes() && stores.len() <= MOST_STORES).filter_map(chain).take(MOST_CARRIED).collect()
}

/// The elements from one access to another of its array, so many trips later, if that is a constant.
fn distance(function: &Function, head: &For, from: &Instr, to: &Instr, trips: i64) -> Option<i64> {
    let array = from.op.element()?.array;
    (to.op.element()?.array == array && to.data().is_empty() && !function[array].has_table()).then_some(())?;
    let later = to.op.substitute(&[(head.counter, Affine::from(head.counter) + trips * head.step)]);
    let [from, to] = [&from.op, &later].map(|op| function.offsets(op.at_lane(0).element()?).pop());
    (to? - from?).as_constant()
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
