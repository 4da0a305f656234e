//! Marks which of two opposite zeros `fmin` and `fmax` give under gcc 12 and later.
//!
//! ```text
//! fmax(x[i], -x[i])  =>  fmax(x[i], -x[i], 0)
//! ```
//!
//! The mark is 1 for the first operand. C leaves the choice open, and glibc on x86-64 takes the second. But gcc treats the
//! functions as commutative, and passes second the operand that has the later SSA name.

use crate::model::{Action, Kernel, Op, Rewrite, Value};
use crate::types::Scalar;

pub fn marked(action: Action, kernel: &Kernel) -> Action {
    action.rewrite(&mut Mark(kernel))
}

struct Mark<'a>(&'a Kernel);

/// The kinds of operand, in the order in which gcc names them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Operand {
    Expression,
    Local(usize),
    Parameter(u32),
    Literal,
}

impl Mark<'_> {
    fn kind(&self, value: &Value) -> Operand {
        match &value.op {
            _ if value.is_constant() => Operand::Literal,
            Op::Input(number) => Operand::Parameter(*number),
            Op::Load(element) if self.0[element.array].is_local_scalar() => Operand::Local(element.array.0),
            _ => Operand::Expression,
        }
    }
}

impl Rewrite for Mark<'_> {
    fn value(&mut self, value: Value) -> Value {
        let Op::Call(name @ ("fmin" | "fminf" | "fmax" | "fmaxf"), arguments) = &value.op else { return value };
        let [first, second] = arguments.as_slice() else { return value };
        let takes_first = match (self.kind(first), self.kind(second)) {
            // The second is evaluated first, and with it any part that the two share.
            (Operand::Expression, Operand::Expression) => !second.any(&|part| part == first),
            (first, second) => first > second,
        };
        let mark = Value::new(Scalar::Int, Op::Int(takes_first.into()));
        Value::new(value.ty, Op::Call(name, vec![first.clone(), second.clone(), mark]))
    }
}
