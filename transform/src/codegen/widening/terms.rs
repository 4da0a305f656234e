//! Splits a reduction that must keep its order into its terms, which all lanes compute at once, and its update.
//!
//! ```text
//!    %t = div(load x[i], load y[i]); store s[] (add(load s[], %t))
//! => %t: float4 = div(load x[i + lane], load y[i + lane]); store s[] (add(load s[], extract 0 (%t))); ..
//! ```

use rustc_hash::FxHashSet;

use super::WrittenArrays;
use crate::codegen::speculation::Divergence;
use crate::geometry::Var;
use crate::ir::{Block, Function, Instr, Op, Value, Values};

/// Elements that are further apart are loaded one by one, which costs more than their vector would save.
const LONGEST_STRIDE: i64 = 4;

pub struct SplitReduction {
    /// The instructions that no lane's update can affect. They yield the parameters of `update`.
    pub terms: Block,
    pub update: Block,
}

/// `None` unless the terms are floating-point values that gain from vectors.
pub fn split(function: &Function, block: &Block, divergence: &Divergence, counter: Var) -> Option<SplitReduction> {
    let written = WrittenArrays::of(block);
    // `Opaque` hides the argument of a call of libm, and must stay with that call, which goes lane by lane anyway.
    let is_serial = |it: &Instr| it.op.has_effect() || it.op == Op::Opaque || written.may_change(function, it);
    let mut ordered = FxHashSet::<Value>::default();
    let (update, terms): (Vec<_>, Vec<_>) = block.instrs.iter().cloned().partition(|outermost| {
        let is_ordered = outermost.all_instrs().any(|it| is_serial(it) || it.inputs().any(|it| ordered.contains(it)));
        ordered.extend(outermost.results.iter().filter(|_| is_ordered));
        is_ordered
    });
    let used: FxHashSet<_> = update.iter().flat_map(Instr::all_instrs).flat_map(Instr::inputs).collect();
    let passed: Values = terms.iter().flat_map(|it| &it.results).filter(|it| used.contains(it)).copied().collect();

    let varying = || terms.iter().flat_map(Instr::all_instrs).filter(|it| divergence.has_varying_result(it));
    let is_dense = |load: &Instr| {
        let stride = load.op.element().and_then(|element| function.step(element, counter)?.as_constant());
        load.data().is_empty() && stride.is_some_and(|stride| (-1..=LONGEST_STRIDE).contains(&stride))
    };
    let is_load = |instr: &Instr| matches!(instr.op, Op::Load(_));
    let gains = varying().any(|it| !is_load(it))
        && varying().filter(|it| is_load(it)).all(is_dense)
        && passed.iter().all(|&it| !divergence.varies(it) || function.ty(it).is_float());
    gains.then(|| SplitReduction {
        terms: Block { instrs: terms, yields: passed.clone(), ..Block::default() },
        update: Block { params: passed, instrs: update, ..Block::default() },
    })
}
