//! Computes `exp`, `log`, `tanh`, `sin`, `cos` and `pow` in vectors, where the recipe and the arithmetic allow it.
//!
//! ```text
//!    %y: float8 = call expf(%x)
//! => %y = if any(%x is out of range) { yield(call expf(%x)) } { yield(a polynomial in %x) }
//! ```
//!
//! Within its range a function neither fails nor raises an exception. A vector with a lane outside it goes to the
//! library, so `errno` and the exceptions are kept.

mod formulas;

use super::selection::{operation_name, rule_for};
use crate::ast::BinaryOp;
use crate::ir::{Builder, Function, Instr, Op, Value};
use crate::types::Scalar;
use formulas::Formulas;

pub fn run(function: &mut Function) {
    if function.approximates {
        function.rewrite(|builder, instr| match approximated(builder, &instr) {
            Some(value) => builder.replace(instr.result(), value),
            None => builder.push(instr),
        });
    }
}

/// Whether this pass can compute the result of a call.
pub fn has_formula(function: &Function, result: Value) -> bool {
    let (name, ty) = (operation_name(function, result), function.ty(result));
    (["exp", "log", "tanh", "sin", "cos"].contains(&name) || name == "pow" && ty.scalar == Scalar::Float)
        && ty.is_vector()
        && rule_for(function, &Op::Opaque, &[ty.scalar], ty.lanes, ty.scalar).is_some()
}

fn approximated(builder: &mut Builder, call: &Instr) -> Option<Value> {
    let result = *call.results.first().filter(|&&it| matches!(call.op, Op::Call(_)) && has_formula(builder, it))?;
    let (ty, name) = (builder.ty(result), operation_name(builder, result));
    let is_single = ty.scalar == Scalar::Float;
    let unhidden = |&value: &Value| builder.parts(value).filter(|it| *it.0 == Op::Opaque).map_or(value, |it| it.1[0]);
    let operands: Vec<_> = call.operands.iter().map(unhidden).collect();
    let [tiny, huge] =
        if is_single { [f32::MIN_POSITIVE.into(), f32::MAX.into()] } else { [f64::MIN_POSITIVE, f64::MAX] };
    let (x, mut formulas) = (operands[0], Formulas { builder, ty });
    let (mut outside, exponent) = match name {
        "exp" => (formulas.is_beyond(x, if is_single { 87.0 } else { 708.0 }), None),
        "tanh" => (formulas.is_beyond(x, huge), None),
        "sin" | "cos" => (formulas.is_beyond(x, if is_single { 8192.0 } else { 1e6 }), None),
        _ => (formulas.is_outside(x, tiny, huge), operands.get(1).copied()),
    };
    // Whether a power is in range shows only in its logarithm, which is computed on ones where it would raise.
    let logarithm = exponent.map(|exponent| {
        let is_wild = formulas.is_beyond(exponent, huge);
        outside = formulas.builder.binary(BinaryOp::Or, outside, is_wild);
        let one = formulas.number(1.0);
        let [base, exponent] = [x, exponent].map(|operand| {
            let tame = formulas.builder.select(outside, one, operand);
            formulas.builder.convert(tame, Scalar::Double)
        });
        let mut wide = Formulas { builder: formulas.builder, ty: ty.with_scalar(Scalar::Double) };
        let logarithm = wide.log(base, formulas::SINGLE_POWER_BITS);
        let logarithm = wide.builder.binary(BinaryOp::Mul, logarithm, exponent);
        let is_extreme = wide.is_beyond(logarithm, 87.0);
        outside = wide.builder.binary(BinaryOp::Or, outside, is_extreme);
        logarithm
    });
    let library = builder.block(|builder| [builder.op(call.op.clone(), ty, &call.operands)][..].into());
    let polynomial = builder.block(|builder| {
        let (mut formulas, bits) =
            (Formulas { builder, ty }, if is_single { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS });
        let value = match (name, logarithm) {
            (_, Some(logarithm)) => {
                let power = Formulas { builder, ty: ty.with_scalar(Scalar::Double) }.exp(logarithm, bits);
                builder.convert(power, ty.scalar)
            }
            ("exp", _) => formulas.exp(x, bits),
            ("log", _) => formulas.log(x, bits),
            ("tanh", _) => formulas.tanh(x, bits),
            _ => formulas.sine(x, name == "cos", bits),
        };
        [value][..].into()
    });
    let is_any_outside = builder.any(outside);
    Some(builder.branch(is_any_outside, library, polynomial)[0])
}
