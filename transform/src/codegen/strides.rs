//! Leaves only the vector accesses that the target has: to contiguous elements, and with a mask only where it can.
//!
//! ```text
//! load x[n - lane]      =>  shuffle [7, 6, .., 0] (load x[n - 7 + lane])
//! load x[2*i + 2*lane]  =>  build(load x[2*i], load x[2*i + 2], ..)
//! ```

use super::remarks::ScalarPart;
use super::{Error, Remarks};
use crate::geometry::Affine;
use crate::ir::{Builder, Function, Instr, LANE, Op, Role, Source, Value, Values};

/// Up to so many lanes, a test for each is quicker than the portable rule for a masked store.
const MOST_TESTED_LANES: u32 = 4;

pub fn run(function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    if function.body.all_instrs().any(|instr| form(function, instr) != Form::Legal) {
        function.rebuild(|builder, instr| visit(builder, instr, Some(None), remarks));
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Legal,
    Reversed,
    Strided,
    /// Contiguous, but the target has no instruction for its mask.
    Unmaskable,
}

fn form(function: &Function, instr: &Instr) -> Form {
    let Some(element) = instr.op.element().filter(|_| function.ty(instr.accessed()).is_vector()) else {
        return Form::Legal;
    };
    let can_mask = || function.target().can_mask(function.ty(instr.accessed()), &function.model);
    match (function.step(element, LANE).and_then(|step| step.as_constant()), instr.mask()) {
        (Some(1), None) => Form::Legal,
        (Some(1), Some(_)) if can_mask() => Form::Legal,
        (Some(1), Some(_)) => Form::Unmaskable,
        (Some(-1), None) => Form::Reversed,
        _ => Form::Strided,
    }
}

/// `statement` is `None` in a remainder, which gets no remarks, and otherwise has the statement around the instruction.
fn visit(builder: &mut Builder, mut instr: Instr, statement: Option<Option<Source>>, remarks: &mut Remarks) {
    let form = form(builder, &instr);
    let Some(element) = instr.op.element().filter(|_| form != Form::Legal) else {
        let statement = match &instr.op {
            Op::For(this) if matches!(this.role, Role::Remainder | Role::Edge | Role::Alignment) => None,
            Op::Statement(inner) => statement.and(Some(inner.source)),
            _ => statement,
        };
        return builder.descend(instr, &mut |builder, inner| visit(builder, inner, statement, remarks));
    };
    let (name, lanes) = (builder[element.array].name.clone(), builder.ty(instr.accessed()).lanes);
    let part = match (form, instr.op.writes()) {
        (Form::Reversed, _) => {
            instr.op = instr.op.substitute(&[(LANE, -Affine::from(LANE) + (i64::from(lanes) - 1))]);
            return reversed(builder, instr);
        }
        (Form::Unmaskable, true) => ScalarPart::MaskedStore(name),
        (_, true) => ScalarPart::StridedStore(name),
        (_, false) => ScalarPart::StridedLoad(name),
    };
    remarks.partly_scalar(statement.flatten(), part);
    match instr.stored() {
        Some(_) if form == Form::Unmaskable && lanes > MOST_TESTED_LANES => builder.push(instr),
        Some(value) => (0..lanes).for_each(|lane| store_lane(builder, &instr, value, lane)),
        None => {
            let vector = builder.by_lanes(builder.ty(instr.result()), |builder, lane| load_lane(builder, &instr, lane));
            builder.replace(instr.result(), vector);
        }
    }
}

/// Pushes an access whose lanes are in the opposite order to its value's.
fn reversed(builder: &mut Builder, mut instr: Instr) {
    let ty = builder.ty(instr.accessed());
    let reverse =
        |builder: &mut Builder, value| builder.same(Op::Shuffle((0..ty.lanes).rev().collect()), &[value, value]);
    if let Some(value) = instr.stored() {
        let place = instr.data().len();
        instr.operands[place] = reverse(builder, value);
        return builder.push(instr);
    }
    let loaded = builder.op(instr.op.clone(), ty, &instr.operands);
    let result = reverse(builder, loaded);
    builder.replace(instr.result(), result);
}

fn load_lane(builder: &mut Builder, load: &Instr, lane: u32) -> Value {
    let scalar = builder.ty(load.result()).scalar;
    let loaded = builder.block(|builder| [builder.op(load.op.at_lane(lane), scalar, load.data())][..].into());
    let Some(mask) = load.mask() else { return builder.splice(loaded)[0] };
    let (is_set, zero) = (builder.extract(mask, lane), builder.block(|builder| [builder.int(scalar, 0)][..].into()));
    builder.branch(is_set, loaded, zero)[0]
}

fn store_lane(builder: &mut Builder, store: &Instr, value: Value, lane: u32) {
    let write = |builder: &mut Builder| {
        let operands: Values = store.data().iter().copied().chain([builder.extract(value, lane)]).collect();
        builder.effect(store.op.at_lane(lane), &operands);
    };
    match store.mask().map(|mask| builder.extract(mask, lane)) {
        Some(is_set) => builder.when(is_set, write),
        None => write(builder),
    }
}
