//! The values and addresses of an innermost loop that find no register.

use rustc_hash::{FxHashMap, FxHashSet};

use super::addresses::Stream;
use super::constants::{Counts, Event};
use super::frequencies::Loop;
use super::operations::Operations;
use crate::ir::{Function, Instr, Op, Value};
use crate::settings::Isa;

pub(super) fn count(function: &Function, this: &Loop, streams: &[Stream], counts: &mut Counts) {
    if this.instr.is_none() || this.instrs.iter().any(|(instr, _)| matches!(instr.op, Op::For(_) | Op::Repeat)) {
        return;
    }
    let (stores, loads) = spills(function, this);
    let loads = loads + (rows(streams) - general(function.isa)).max(0.0);
    counts[Event::Spill] += stores * this.trips;
    counts[Event::Store] += stores * this.trips;
    counts[Event::Load] += loads * this.trips;
    counts[Event::Instruction] += (stores + loads) * this.trips;
}

/// The general registers, less those for the stack and the counter.
fn general(isa: Isa) -> f64 {
    if isa == Isa::Neon { 27.0 } else { 13.0 }
}

fn rows(streams: &[Stream]) -> f64 {
    let in_stream = |stream: &Stream| {
        let mut rows: Vec<_> = stream.accesses.iter().map(|access| access.row).collect();
        rows.sort_by(f64::total_cmp);
        rows.dedup();
        rows.len() as f64
    };
    streams.iter().map(in_stream).sum()
}

/// The stores and loads of one trip, if the value that is needed last always gives up its register (Belady's rule).
fn spills(function: &Function, this: &Loop) -> (f64, f64) {
    let is_counted = |value: &&Value| Operations::is_in_vector_unit(function, **value);
    let instrs = scheduled(function, this);
    let (length, mut uses) = (instrs.len(), FxHashMap::<Value, Vec<usize>>::default());
    for (at, instr) in instrs.iter().enumerate() {
        instr.operands.iter().filter(is_counted).for_each(|&operand| uses.entry(operand).or_default().push(at));
    }
    let own: FxHashSet<_> = this.instrs.iter().flat_map(|(it, _)| &it.results).chain(&this.body.params).collect();
    // What a trip hands on is next used where the following trip first uses that.
    for (param, &value) in this.body.params.iter().zip(&this.body.yields).filter(|(param, _)| is_counted(param)) {
        let first = uses.get(param).map_or(0, |all| all[0]);
        uses.entry(value).or_default().push(length + first);
    }
    let next_use = |value: &Value, after: usize| {
        let all = uses.get(value)?;
        let in_next_trip = (!own.contains(value)).then(|| length + all[0]);
        all.iter().copied().find(|&at| at > after).or(in_next_trip)
    };
    // A load that has one use is a part of that, and what can be loaded again need not be stored.
    let is_loaded = |value: &Value| matches!(function.parts(*value), Some((Op::Load(_) | Op::Float(_), _)));
    let is_folded =
        |value: &Value| is_loaded(value) && own.contains(value) && uses.get(value).is_none_or(|it| it.len() < 2);

    let mut held: Vec<(usize, Value)> = Vec::new();
    let (mut stores, mut loads) = (0.0, 0.0);
    // The first trip only fills the registers.
    for each in [0.0, 1.0] {
        for (at, instr) in instrs.iter().enumerate() {
            let operands = || instr.operands.iter().filter(is_counted).filter(|value| !is_folded(value));
            loads += each * operands().filter(|value| held.iter().all(|(_, it)| it != *value)).count() as f64;
            for &value in operands().chain(instr.results.iter().filter(is_counted).filter(|it| !is_folded(it))) {
                held.retain(|(_, it)| *it != value);
                held.extend(next_use(&value, at).map(|next| (next, value)));
            }
            while held.len() >= function.isa.registers() {
                let last = (0..held.len()).max_by_key(|&place| held[place].0).unwrap_or(0);
                let (_, value) = held.swap_remove(last);
                stores += if own.contains(&value) && !is_loaded(&value) { each } else { 0.0 };
            }
        }
        for (next, value) in &mut held {
            let param = this.body.yields.iter().position(|it| it == value).and_then(|at| this.body.params.get(at));
            (*next, *value) = (next.saturating_sub(length), param.copied().unwrap_or(*value));
        }
    }
    (stores, loads)
}

/// In the order of a compiler, which computes a value with one user just before that, unless it is part of a chain.
fn scheduled<'a>(function: &Function, this: &Loop<'a>) -> Vec<&'a Instr> {
    fn emit<'a>(instr: &'a Instr, waiting: &mut FxHashMap<Value, &'a Instr>, order: &mut Vec<&'a Instr>) {
        for operand in &instr.operands {
            waiting.remove(operand).into_iter().for_each(|definition| emit(definition, waiting, order));
        }
        order.push(instr);
    }
    let mut users = FxHashMap::<Value, FxHashSet<usize>>::default();
    for (at, (instr, _)) in this.instrs.iter().enumerate() {
        instr.operands.iter().for_each(|&operand| _ = users.entry(operand).or_default().insert(at));
    }
    let is_vector = |value: &&Value| Operations::is_in_vector_unit(function, **value);
    let mut chained: FxHashSet<_> = this.body.params.iter().filter(is_vector).copied().collect();
    let (mut waiting, mut order) = (FxHashMap::default(), Vec::new());
    for &(instr, _) in &this.instrs {
        if instr.operands.iter().any(|operand| chained.contains(operand)) {
            chained.extend(&instr.results);
        }
        match instr.results[..] {
            [only] if !chained.contains(&only) && users.get(&only).is_some_and(|all| all.len() == 1) => {
                waiting.insert(only, instr);
            }
            _ => emit(instr, &mut waiting, &mut order),
        }
    }
    order
}
