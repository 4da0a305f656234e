//! Turns calls of the C library on vectors into the target's instructions, or else into a call for each lane.
//!
//! ```text
//! %r: float8 = call sqrtf(%x)  =>  %r = root(%x); negative_root[] |= any(quiet_less(%x, 0))
//! %r: float8 = call expf(%x)   =>  %r = build(call expf(extract 0 (%x)), call expf(extract 1 (%x)), ..)
//! ```
//!
//! The instruction for a square root sets no `errno`, so a flag has the end of the function, or of the worker, do that.

use super::approximation::has_formula;
use super::remarks::ScalarPart;
use super::selection::operation_name;
use super::speculation::{is_absolute, may_trap};
use super::{Error, Remarks};
use crate::ast::BinaryOp;
use crate::ir::{Array, Block, Builder, Function, Instr, Op, Runtime, Source, Value};
use crate::model::Element;
use crate::types::Scalar;

pub fn run(function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    if function.body.all_instrs().any(|instr| is_vector_call(function, instr) || is_division(function, instr)) {
        let body = std::mem::take(&mut function.body);
        function.body = thread(&mut Builder::new(function), body, remarks);
    }
    Ok(())
}

fn is_vector_call(function: &Function, instr: &Instr) -> bool {
    matches!(instr.op, Op::Call(_)) && function.ty(instr.result()).is_vector()
}

/// Whether it divides a vector of integers by anything but a constant, for which no target has an instruction.
fn is_division(function: &Function, instr: &Instr) -> bool {
    matches!(instr.op, Op::Binary(BinaryOp::Div | BinaryOp::Rem))
        && function.ty(instr.result()).is_vector()
        && may_trap(function, instr)
}

/// Rebuilds the code of one thread, which has an `errno` of its own.
fn thread(builder: &mut Builder, block: Block, remarks: &mut Remarks) -> Block {
    let mut expander = Expander { remarks, negative_root: None };
    let block = builder.rebuilt(block, &mut |builder, instr| expander.instr(builder, instr, None));
    let Some(flag) = expander.negative_root else { return block };
    builder.body(|builder| {
        builder.effect(Op::Declare(flag.array), &[]);
        let zero = builder.int(Scalar::Int, 0);
        builder.store(flag.clone(), zero);
        builder.splice(block);
        let count = builder.load(flag, 1);
        let is_set = builder.binary_with(BinaryOp::Ne, count, 0);
        builder.when(is_set, |builder| builder.effect(Op::Runtime(Runtime::DomainError), &[]));
    })
}

struct Expander<'a> {
    remarks: &'a mut Remarks,
    /// The flag that a square root has had a negative operand, once there is one.
    negative_root: Option<Element>,
}

impl Expander<'_> {
    fn instr(&mut self, builder: &mut Builder, mut instr: Instr, source: Option<Source>) {
        let call = match &instr.op {
            Op::Call(call) if is_vector_call(builder, &instr) => call,
            Op::Parallel(_) => {
                instr.blocks[0] = thread(builder, std::mem::take(&mut instr.blocks[0]), self.remarks);
                return builder.push(instr);
            }
            op => {
                self.remarks.partly_scalar(source.filter(|_| is_division(builder, &instr)), ScalarPart::Division);
                let source = if let Op::Statement(statement) = op { statement.source } else { source };
                return builder.descend(instr, &mut |builder, inner| self.instr(builder, inner, source));
            }
        };
        let (ty, first, name) =
            (builder.ty(instr.result()), instr.operands[0], operation_name(builder, instr.result()));
        let has_rule = |name: &str| {
            call.place.is_empty() && builder.target().rule(name, &[builder.ty(first)], ty, &builder.model).is_some()
        };
        let result = match () {
            _ if has_rule(name) => return builder.push(instr),
            _ if name == "sqrt" && has_rule("root") => self.square_root(builder, first),
            _ if is_absolute(name) => {
                let zero = builder.int(builder.ty(first), 0);
                let magnitude = builder.op(Op::AbsDiff, ty.with_scalar(ty.scalar.unsigned()), &[first, zero]);
                builder.convert(magnitude, ty.scalar)
            }
            _ => {
                let is_rare = builder.approximates && has_formula(builder, instr.result());
                self.remarks.partly_scalar(source.filter(|_| !is_rare), ScalarPart::Call(call.name));
                builder.by_lanes(ty, |builder, lane| {
                    let arguments: Vec<_> =
                        instr.operands.iter().map(|&operand| in_lane(builder, operand, lane)).collect();
                    builder.op(instr.op.at_lane(lane), ty.scalar, &arguments)
                })
            }
        };
        builder.replace(instr.result(), result);
    }

    fn square_root(&mut self, builder: &mut Builder, operand: Value) -> Value {
        let new_flag = || Element::scalar(builder.add_array(Array::local("negative_root", Scalar::Int, &[])));
        let (flag, ty) = (self.negative_root.get_or_insert_with(new_flag).clone(), builder.ty(operand));
        let zero = builder.int(ty, 0);
        let is_negative = builder.op(Op::QuietLess, ty.with_scalar(Scalar::Bool), &[operand, zero]);
        let any = builder.any(is_negative);
        let (any, old) = (builder.convert(any, Scalar::Int), builder.load(flag.clone(), 1));
        let new = builder.binary(BinaryOp::BitOr, old, any);
        builder.store(flag, new);
        builder.same(Op::Root, &[operand])
    }
}

/// One lane of an argument, which is hidden from the compiler if the vector is.
fn in_lane(builder: &mut Builder, vector: Value, lane: u32) -> Value {
    match builder.parts(vector) {
        Some((Op::Opaque, &[hidden])) => {
            let scalar = in_lane(builder, hidden, lane);
            builder.same(Op::Opaque, &[scalar])
        }
        Some((Op::Splat, &[scalar])) => scalar,
        _ => builder.extract(vector, lane),
    }
}
