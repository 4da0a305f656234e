//! Leaves only the vector accesses that the target has: to contiguous elements, and with a mask only where it can.
//!
//! ```text
//! load x[n - lane]      =>  shuffle [7, 6, .., 0] (load x[n - 7 + lane])
//! load x[2*i + 2*lane]  =>  build(load x[2*i], load x[2*i + 2], ..)
//! ```

use super::remarks::ScalarPart;
use super::selection::rule_for_masked;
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
        (Some(1), Some(_)) if !instr.op.writes() && rule_for_masked(function, instr).is_some() => Form::Legal,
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
        stored => {
            let loaded: Values =
                (0..lanes).filter_map(|lane| access_lane(builder, &instr, lane, instr.data())).collect();
            if stored.is_none() {
                let vector = builder.op(Op::Build, builder.ty(instr.result()), &loaded);
                builder.replace(instr.result(), vector);
            }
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

/// Pushes one lane of an access, with these values in its subscripts. Gives what it loads.
pub fn access_lane(builder: &mut Builder, access: &Instr, lane: u32, data: &[Value]) -> Option<Value> {
    let (op, scalar) = (access.op.at_lane(lane), builder.ty(access.accessed()).scalar);
    let is_set = access.mask().map(|mask| builder.extract(mask, lane));
    let made = builder.block(|builder| match access.stored() {
        Some(value) => {
            let value = builder.extract(value, lane);
            builder.effect(op, &[data, &[value]].concat());
            Values::new()
        }
        None => [builder.op(op, scalar, data)][..].into(),
    });
    let Some(is_set) = is_set else { return builder.splice(made).first().copied() };
    let zeros = builder.block(|builder| made.yields.iter().map(|_| builder.int(scalar, 0)).collect());
    builder.branch(is_set, made, zeros).first().copied()
}
