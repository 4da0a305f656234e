//! Decides what the compiler is told about the generated function, and how much scratch memory it may take.
//!
//! gcc's vectorizers fuse complex products even when told not to. So where bits must be kept, they run only on a target
//! that cannot fuse.

use super::lowering::Lowering;
use crate::ir::{Function, Op};
use crate::model::{Array, Dim, Index};
use crate::print::{Frame, Vectorizers};
use crate::settings::{Fp, FpFreedom, Reordering};

pub fn of(lowering: &Lowering, function: &Function) -> Frame {
    let Lowering { kernel, schedule, purpose, .. } = *lowering;
    let length = |dim: &Dim| dim.range.as_ref().map(|range| Index::from(&range.last) - Index::from(&range.first) + 1);
    let used_box = |array: &Array| (kernel.model.bytes(array.element), array.dims.iter().filter_map(length).collect());
    // gcc 12 miscompiles an unrolled sum that it must keep in order, if the terms are loaded backwards. So its
    // vectorizers meet a reduction only if both the recipe and the build free its order.
    let is_ordered = kernel.has_ordered_reduction(freedom(lowering).reorders);
    let vectorizers = if is_ordered { Vectorizers::Off } else { vectorizers(lowering, function) };
    Frame {
        purpose,
        most_scratch: schedule.options.most_scratch,
        footprint: kernel.arrays.iter().filter(|array| array.memory().is_some()).map(used_box).collect(),
        has_floating_point: kernel.has_floating_point(),
        has_team: kernel.has_team,
        fuses: freedom(lowering).fuses,
        vectorizers,
        vectorizers_must_reorder: vectorizers != Vectorizers::Off && kernel.has_ordered_reduction(Reordering::NONE),
        flags: schedule.options.flags,
        inherited: schedule.options.inherited,
    }
}

pub fn freedom(Lowering { schedule, settings, .. }: &Lowering) -> FpFreedom {
    schedule.options.freedom.under(if schedule.options.is_exact { Fp::Exact } else { settings.fp })
}

fn vectorizers(lowering: &Lowering, function: &Function) -> Vectorizers {
    let Lowering { kernel, schedule, settings, .. } = lowering;
    let keeps_bits = !freedom(lowering).fuses && kernel.has_floating_point();
    let has_own_vectors = function.body.all_instrs().any(|it| matches!(&it.op, Op::Loop(this) if this.group.lanes > 1));
    match (keeps_bits, schedule.options.is_autovectorized) {
        (false, false) => Vectorizers::Usual,
        (false, true) => Vectorizers::On,
        (true, true) if !has_own_vectors || !settings.isa.features(settings.fp).contains(&"fma") => {
            Vectorizers::Unfused
        }
        (true, _) => Vectorizers::Off,
    }
}
