//! The least and greatest value that an integer of the IR can take in any lane, whatever the inputs.
//!
//! Ranges are followed modulo the size of their type, so that arithmetic which was made to wrap hides nothing.

use rustc_hash::FxHashMap;

use super::speculation::is_absolute;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Function, Instr, Op, Value};
use crate::model::Interval;
use crate::types::Scalar;

#[derive(Default)]
pub struct Ranges(FxHashMap<Value, Interval>);

impl Ranges {
    /// `None` for a floating-point value.
    pub fn of(&mut self, function: &Function, value: Value) -> Option<Interval> {
        let (scalar, model) = (function.ty(value).scalar, &function.model);
        Some(Interval::in_type(self.residues(function, value)?.wrapped(scalar, model), scalar, model))
    }

    /// An interval that has, for each value of an integer, a number with the same bits in its type.
    pub fn residues(&mut self, function: &Function, value: Value) -> Option<Interval> {
        let (scalar, model) = (function.ty(value).scalar, &function.model);
        if scalar.is_float() {
            return None;
        }
        if let Some(&known) = self.0.get(&value) {
            return Some(known);
        }
        let bytes = model.bytes(scalar);
        let types = [Scalar::signed_of(bytes), Scalar::signed_of(bytes).unsigned()];
        let unwrapped = self.unwrapped(function, value).filter(|_| scalar != Scalar::Bool);
        let known = unwrapped.and_then(|interval| types.into_iter().find_map(|ty| interval.wrapped(ty, model)));
        let is_whole = |interval: &Interval| types.iter().any(|&ty| interval.ends() == model.range(ty));
        let interval = known.filter(|it| !is_whole(it)).unwrap_or_else(|| Interval::in_type(None, scalar, model));
        self.0.insert(value, interval);
        Some(interval)
    }

    /// Whether a type holds every value that this one can take.
    pub fn fits(&mut self, function: &Function, value: Value, ty: Scalar) -> bool {
        self.of(function, value).is_some_and(|interval| interval.is_within(function.model.range(ty)))
    }

    /// A value without the conversions around it that leave it the same number.
    pub fn unconverted(&mut self, function: &Function, value: Value) -> Value {
        match function.parts(value) {
            Some((Op::Convert, &[operand]))
                if function.ty(operand).is_integer()
                    && function.ty(value).is_integer()
                    && self.fits(function, operand, function.ty(value).scalar) =>
            {
                self.unconverted(function, operand)
            }
            _ => value,
        }
    }

    /// Whether two integers are the same number, perhaps in different types.
    pub fn are_equal(&mut self, function: &Function, first: Value, second: Value) -> bool {
        let [first, second] = [first, second].map(|value| self.unconverted(function, value));
        match (function.parts(first), function.parts(second)) {
            _ if first == second => true,
            (Some((Op::Int(a), _)), Some((Op::Int(b), _))) => a == b,
            (Some((Op::Splat, &[a])), Some((Op::Splat, &[b]))) => self.are_equal(function, a, b),
            (Some((Op::Assume(_), &[assumed])), _) => self.are_equal(function, assumed, second),
            _ => false,
        }
    }

    /// Learns of the results of an `if`, which have no definition to look at.
    pub fn note_branch(&mut self, function: &Function, branch: &Instr) {
        for (at, &result) in branch.results.iter().enumerate() {
            let [then, otherwise] = [0, 1].map(|arm| self.of(function, branch.blocks[arm].yields[at]));
            self.0.extend(then.zip(otherwise).map(|(then, otherwise)| (result, then.hull(otherwise))));
        }
    }

    /// The interval before any wrapping, if more is known than the type.
    fn unwrapped(&mut self, function: &Function, value: Value) -> Option<Interval> {
        use BinaryOp::{Add, Mul, Shl, Sub};
        let minus_one = Interval::new(-1, -1);
        Some(match function.parts(value)? {
            (&Op::Int(number), _) => Interval::new(number, number),
            (Op::Load(access), _) => function[access.element.array].interval?,
            (&Op::Assume(interval), _) => interval,
            (Op::Convert, &[operand]) if function.lane_bytes(operand) < function.lane_bytes(value) => {
                self.of(function, operand)?
            }
            (Op::Convert | Op::Splat, &[operand]) => self.residues(function, operand)?,
            (Op::Unary(UnaryOp::Negate), &[operand]) => self.residues(function, operand)?.negated(),
            (Op::Unary(UnaryOp::Complement), &[operand]) => {
                Interval::binary(Sub, minus_one, self.residues(function, operand)?)?
            }
            (&Op::Binary(op @ (Add | Sub | Mul | Shl)), &[left, right]) => {
                Interval::binary(op, self.residues(function, left)?, self.residues(function, right)?)?
            }
            (&Op::Binary(op), &[left, right]) => {
                Interval::binary(op, self.of(function, left)?, self.of(function, right)?)?
            }
            (Op::Select, &[_, then, otherwise]) => {
                self.residues(function, then)?.hull(self.residues(function, otherwise)?)
            }
            (Op::Min, &[left, right]) => self.of(function, left)?.min(self.of(function, right)?),
            (Op::Max, &[left, right]) => self.of(function, left)?.max(self.of(function, right)?),
            (Op::AbsDiff, &[left, right]) => {
                Interval::binary(Sub, self.of(function, left)?, self.of(function, right)?)?.magnitude()
            }
            (Op::Build, lanes) => {
                lanes.iter().map(|&lane| self.of(function, lane)).reduce(|all, more| Some(all?.hull(more?)))??
            }
            (Op::Call(call), &[operand]) if is_absolute(call.name) => self.of(function, operand)?.magnitude(),
            _ => return None,
        })
    }
}
