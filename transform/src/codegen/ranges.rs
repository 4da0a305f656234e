//! The least and greatest value that an integer of the IR can take in any lane, whatever the inputs.

use rustc_hash::FxHashMap;

use super::speculation::is_absolute;
use crate::ast::UnaryOp;
use crate::ir::{Function, Instr, Op, Value};
use crate::model::Interval;
use crate::types::Scalar;

#[derive(Default)]
pub struct Ranges(FxHashMap<Value, Interval>);

impl Ranges {
    /// `None` for a floating-point value.
    pub fn of(&mut self, function: &Function, value: Value) -> Option<Interval> {
        let ty = function.ty(value);
        if ty.is_float() {
            return None;
        }
        if let Some(&known) = self.0.get(&value) {
            return Some(known);
        }
        let interval = Interval::in_type(self.exact(function, value), ty.scalar, &function.model);
        self.0.insert(value, interval);
        Some(interval)
    }

    /// Whether a type holds every value that this one can take.
    pub fn fits(&mut self, function: &Function, value: Value, ty: Scalar) -> bool {
        self.of(function, value).is_some_and(|interval| interval.is_within(function.model.range(ty)))
    }

    /// Learns of the results of an `if`, which have no definition to look at.
    pub fn note_branch(&mut self, function: &Function, branch: &Instr) {
        for (at, &result) in branch.results.iter().enumerate() {
            let [then, otherwise] = [0, 1].map(|arm| self.of(function, branch.blocks[arm].yields[at]));
            self.0.extend(then.zip(otherwise).map(|(then, otherwise)| (result, then.hull(otherwise))));
        }
    }

    /// The interval before any wrapping, if more is known than the type.
    fn exact(&mut self, function: &Function, value: Value) -> Option<Interval> {
        let mut of = |value: Value| self.of(function, value);
        match function.parts(value)? {
            (&Op::Int(number), _) => Some(Interval::new(number, number)),
            (Op::Load(access), _) => function[access.element.array].interval,
            (Op::Convert | Op::Splat, &[operand]) => of(operand),
            (Op::Unary(UnaryOp::Negate), &[operand]) => Some(of(operand)?.negated()),
            (&Op::Binary(op), &[left, right]) => Interval::binary(op, of(left)?, of(right)?),
            (Op::Select, &[_, then, otherwise]) | (Op::Min | Op::Max, &[then, otherwise]) => {
                Some(of(then)?.hull(of(otherwise)?))
            }
            (Op::Build, lanes) => lanes.iter().map(|&lane| of(lane)).reduce(|all, more| Some(all?.hull(more?)))?,
            (Op::Call(call), &[operand]) if is_absolute(call.name) => Some(of(operand)?.magnitude()),
            _ => None,
        }
    }
}
