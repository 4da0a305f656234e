//! What differs between the lanes of a vector, and what is safe to compute in a lane where the source does not.

use rustc_hash::FxHashSet;

use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::ir::{Access, Block, Function, Instr, Op, Statement, Value};

/// The values of a scalar statement that differ between the iterations of one loop.
pub struct Divergence {
    counter: Var,
    varying: FxHashSet<Value>,
}

impl Divergence {
    pub fn of(function: &Function, block: &Block, counter: Var) -> Self {
        let mut divergence = Self { counter, varying: FxHashSet::default() };
        divergence.block(function, block, false);
        divergence
    }

    fn block(&mut self, function: &Function, block: &Block, is_masked: bool) {
        for instr in &block.instrs {
            let has_varying_operand = instr.operands.iter().any(|&operand| self.varies(operand));
            instr.blocks.iter().for_each(|inner| {
                self.block(function, inner, is_masked || has_varying_operand || instr.op == Op::Repeat)
            });
            // One scalar for all lanes would be computed, and raise its exceptions, even if no lane is active.
            let varies =
                has_varying_operand || instr.op.mentions(self.counter) || is_masked && may_raise(function, instr);
            for (at, &result) in instr.results.iter().enumerate() {
                if varies || instr.blocks.iter().any(|arm| self.varies(arm.yields[at])) {
                    self.varying.insert(result);
                }
            }
        }
    }

    pub fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    pub fn has_varying_result(&self, instr: &Instr) -> bool {
        instr.results.iter().any(|&result| self.varies(result))
    }

    pub fn has_varying_data(&self, access: &Instr) -> bool {
        access.data().iter().any(|&value| self.varies(value))
    }

    pub fn has_varying_address(&self, access: &Instr) -> bool {
        access.op.mentions(self.counter) || self.has_varying_data(access)
    }
}

/// The elements that exist in every lane that is an iteration, whatever the conditions around an access to them say.
#[derive(Clone)]
pub struct Existing {
    /// The accesses that every such lane makes anyway.
    certain: Vec<(Access, Vec<Value>)>,
    is_guarded: bool,
}

impl Existing {
    pub fn in_statement(statement: &Statement) -> Self {
        Self { certain: Vec::new(), is_guarded: statement.is_guarded }
    }

    /// What exists inside a block that every such lane runs.
    pub fn running(&self, function: &Function, block: &Block) -> Self {
        Self { certain: [self.certain.clone(), certain_accesses(function, block)].concat(), ..*self }
    }

    pub fn includes(&self, function: &Function, access: &Instr) -> bool {
        let element = access.op.element().expect("only an access has an element");
        self.certain.iter().any(|(known, data)| *known.element == *element && data == access.data())
            || function[element.array].is_scalar && !self.is_guarded
            || function.is_group_local(element)
    }
}

/// The accesses that a block makes whichever way its branches go.
fn certain_accesses(function: &Function, block: &Block) -> Vec<(Access, Vec<Value>)> {
    let mut all = Vec::new();
    for instr in &block.instrs {
        all.extend(instr.op.access().map(|access| (access.clone(), instr.data().to_vec())));
        if let [then, otherwise] = &instr.blocks[..] {
            let others = certain_accesses(function, otherwise);
            let taken = [certain_accesses(function, then), made_if_true(function, block, instr.operands[0])].concat();
            all.extend(taken.into_iter().filter(|access| others.contains(access)));
        }
    }
    all
}

/// The accesses that a chain of `&&` in the block has made, if it is true.
fn made_if_true(function: &Function, block: &Block, test: Value) -> Vec<(Access, Vec<Value>)> {
    match block.instrs.iter().find(|instr| instr.results[..] == [test]).map(|instr| (instr, &instr.blocks[..])) {
        Some((instr, [then, otherwise])) if function.constant(otherwise.yields[0]) == Some(0) => {
            [certain_accesses(function, then), made_if_true(function, block, instr.operands[0])].concat()
        }
        _ => Vec::new(),
    }
}

/// Whether an operation can fault, or be seen to happen, on operands that the source never gives it.
pub fn may_trap(function: &Function, instr: &Instr) -> bool {
    match &instr.op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) if function.ty(instr.result()).is_integer() => {
            function.constant(instr.operands[1]).is_none_or(|divisor| divisor < 1)
        }
        Op::Call(call) => {
            let is_harmless =
                is_absolute(call.name) || ["sqrt", "fabs", "fmin", "fmax"].contains(&call.name.trim_end_matches('f'));
            !is_harmless || !call.place.is_empty()
        }
        _ => false,
    }
}

/// Whether a function of the library is the absolute value of an integer.
pub fn is_absolute(name: &str) -> bool {
    matches!(name, "abs" | "labs" | "llabs")
}

/// Whether an operation takes floating-point operands, and may raise an exception for them.
pub fn may_raise(function: &Function, instr: &Instr) -> bool {
    let takes_floats = || instr.operands.iter().any(|&operand| function.ty(operand).is_float());
    match &instr.op {
        Op::Convert => takes_floats() && literal(function, instr.operands[0]).is_none(),
        Op::Binary(_) | Op::Min | Op::Max | Op::Root => takes_floats(),
        Op::Call(call) => !call.name.starts_with("fabs") && takes_floats(),
        _ => false,
    }
}

/// A floating-point constant's value, roughly, if that is zero or a normal number in any floating type.
pub fn literal(function: &Function, value: Value) -> Option<f32> {
    let number = match function.parts(value)? {
        (Op::Int(number), _) => *number as f32,
        (Op::Float(text), _) => {
            let exact: f64 = text.trim_end_matches(['f', 'F']).parse().ok()?;
            Some(exact as f32).filter(|rough| rough.is_normal() || text.bytes().all(|byte| b"-0.fF".contains(&byte)))?
        }
        (Op::Convert | Op::Splat, &[operand]) if function.ty(operand).is_float() => literal(function, operand)?,
        (Op::Unary(UnaryOp::Negate), &[operand]) => -literal(function, operand)?,
        _ => return None,
    };
    Some(number)
}
