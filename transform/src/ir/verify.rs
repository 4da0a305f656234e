//! Checks that a function is well formed. It runs after every pass in tests and debug builds.
//!
//! - Each value is defined once, before its uses, in a block that holds them. A worker uses none from outside.
//! - The definition that the function records for a value is the instruction's.
//! - Operands, results, block parameters and yields have the number and types that their operation asks for.
//! - An index mentions only parameters, the counters of the loops and groups around it, its own operands, and the lane
//!   if it is computed for a vector.
//! - A private array is declared before its uses, and a read-only one is not written.
//! - `break` is inside `repeat`.

use rustc_hash::FxHashSet;

use super::{Block, Function, Instr, LANE, Op, Place, Type, Value, group_start};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::model::ArrayId;
use crate::types::Scalar;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{operation}`, instruction {number} of the text, {fault}")]
pub struct Malformed {
    operation: &'static str,
    number: usize,
    fault: &'static str,
}

struct Verifier<'a> {
    function: &'a Function,
    /// For each value, whether it has been defined, and whether it is in scope.
    states: Vec<(bool, bool)>,
    counters: Vec<Var>,
    declared: Vec<ArrayId>,
    repeats: usize,
    count: usize,
}

impl Function {
    pub fn verify(&self) -> Result<(), Malformed> {
        let states = vec![(false, false); self.value_count()];
        let (counters, declared) = Default::default();
        Verifier { function: self, states, counters, declared, repeats: 0, count: 0 }.block(&self.body, "body")
    }
}

impl Verifier<'_> {
    fn require(&self, operation: &'static str, holds: bool, fault: &'static str) -> Result<(), Malformed> {
        if holds { Ok(()) } else { Err(Malformed { operation, number: self.count, fault }) }
    }

    fn define(&mut self, values: &[Value], operation: &'static str) -> Result<(), Malformed> {
        for value in values {
            let (was_defined, _) = std::mem::replace(&mut self.states[value.number()], (true, true));
            self.require(operation, !was_defined, "defines a value again")?;
        }
        Ok(())
    }

    fn require_visible(&self, values: &[Value], operation: &'static str) -> Result<(), Malformed> {
        self.require(operation, values.iter().all(|value| self.states[value.number()].1), "uses a value out of scope")
    }

    fn block(&mut self, block: &Block, owner: &'static str) -> Result<(), Malformed> {
        let declared = self.declared.len();
        self.define(&block.params, owner)?;
        block.instrs.iter().try_for_each(|instr| self.instr(instr))?;
        self.require_visible(&block.yields, owner)?;
        for value in block.params.iter().chain(block.instrs.iter().flat_map(|instr| &instr.results)) {
            self.states[value.number()].1 = false;
        }
        self.declared.truncate(declared);
        Ok(())
    }

    fn instr(&mut self, instr: &Instr) -> Result<(), Malformed> {
        self.count += 1;
        let (function, name) = (self.function, instr.op.name());
        self.require_visible(&instr.operands, name)?;
        self.require(name, self.has_right_types(instr), "has the wrong types or number of operands")?;
        if let ([result], []) = (&instr.results[..], &instr.blocks[..]) {
            let is_recorded = function.parts(*result) == Some((&instr.op, &instr.operands));
            self.require(name, is_recorded, "is not the recorded definition of its result")?;
        }
        let is_vector = instr.results.iter().chain(&instr.operands).any(|&value| function.ty(value).is_vector());
        let is_unbound = |var: Var| match var {
            Var::Param(number) => number as usize >= function.params.len(),
            Var::Local(number) => number as usize >= instr.data().len(),
            LANE => !is_vector,
            _ => !self.counters.contains(&var),
        };
        let has_data = instr.op.indices().iter().any(|index| index.data().next().is_some());
        self.require(name, !has_data && !instr.op.any_var(&is_unbound), "mentions a variable out of scope")?;
        if let Some(access) = instr.op.access() {
            let array = access.element.array;
            let is_declared = !function[array].is_private() || self.declared.contains(&array);
            self.require(name, is_declared, "uses an array that is not declared")?;
            let is_read_only = function[array].place == Place::Argument { is_written: false };
            self.require(name, !(is_read_only && instr.op.writes()), "writes a read-only array")?;
        }
        let (counters, repeats) = (self.counters.len(), self.repeats);
        match &instr.op {
            Op::Declare(array) => self.declared.push(*array),
            Op::Loop(this) => self.counters.extend([this.counter, group_start(this.counter)]),
            Op::For(this) => self.counters.push(this.counter),
            Op::Group(group) => self.counters.push(group.counter),
            Op::Repeat => self.repeats += 1,
            Op::Break => self.require(name, repeats > 0, "is outside any `repeat`")?,
            Op::Parallel(_) => self.require(name, is_isolated(&instr.blocks[0]), "uses a value from outside")?,
            _ => {}
        }
        instr.blocks.iter().try_for_each(|block| self.block(block, name))?;
        self.counters.truncate(counters);
        self.repeats = repeats;
        self.define(&instr.results, name)
    }

    fn has_right_types(&self, instr: &Instr) -> bool {
        let (function, model) = (self.function, &self.function.model);
        let types = |values: &[Value]| values.iter().map(|&value| function.ty(value)).collect::<Vec<_>>();
        let (operands, results) = (types(&instr.operands), types(&instr.results));
        let (long, condition) = (Type::from(Scalar::Long), Type::from(Scalar::Bool));
        let is_truth =
            |truth: Type, of: Type| truth == of.with_scalar(Scalar::Bool) || of.is_vector() && truth == of.bits(model);
        // Whether integers have so many times the lane size, and the number of lanes, of some narrower ones.
        let has_shape = |wide: Type, narrow: Type, size: u32, lanes: f64| {
            wide.is_integer()
                && narrow.is_integer()
                && model.bytes(wide.scalar) == size * model.bytes(narrow.scalar)
                && f64::from(wide.lanes) == lanes * f64::from(narrow.lanes)
        };
        let is_plain = |block: &Block| block.params.is_empty() && block.yields.is_empty();
        if let Some(access) = instr.op.access() {
            let array = &function[access.element.array];
            let (data, rest) = operands.split_at(access.data.min(operands.len()));
            let (moved, mask) = match (&instr.op, &results[..], rest) {
                (Op::Address(_), &[address], []) => return address == Scalar::ULong.into(),
                (Op::Load(_), &[moved], mask) => (moved, mask),
                (Op::Store(_) | Op::Accumulate(..), [], &[moved, ref mask @ ..]) => (moved, mask),
                _ => return false,
            };
            return moved.scalar == array.element
                && access.element.subscripts.len() == array.strides.len()
                && data.len() == access.data
                && data.iter().all(|&ty| ty == long || ty == long.with_lanes(moved.lanes))
                && mask.len() <= usize::from(moved.is_vector())
                && mask.iter().all(|mask| mask.lanes == moved.lanes && !mask.is_float());
        }
        match (&instr.op, &results[..], &operands[..], &instr.blocks[..]) {
            (Op::Int(_) | Op::Float(_), [result], [], []) => !result.is_vector(),
            (Op::Param(number), &[result], [], []) => function.params[*number as usize].ty == result,
            (Op::Index(_), [result], [], []) => result.scalar != Scalar::Bool,
            (Op::Test(_), [result], [], []) => result.scalar == Scalar::Bool,
            (Op::Convert, [result], [operand], []) => result.lanes == operand.lanes && result.scalar != Scalar::Bool,
            (Op::Bitcast, [result], [operand], []) => result.bytes(model) == operand.bytes(model),
            (Op::Unary(op), [result], [operand], []) => {
                result == operand && (*op == UnaryOp::Not) == (result.scalar == Scalar::Bool)
            }
            (Op::Binary(op), &[result], &[left, right], []) if op.is_comparison() => {
                left == right && is_truth(result, left)
            }
            (Op::QuietLess, &[result], &[left, right], []) => left == right && is_truth(result, left),
            (Op::Binary(BinaryOp::Shl | BinaryOp::Shr), [result], [left, count], []) => {
                result == left && (left == count || !left.is_vector() && count.is_integer())
            }
            (Op::Binary(op), [result], [left, right], []) => {
                let is_logical = matches!(op, BinaryOp::And | BinaryOp::Or);
                result == left && left == right && is_logical == (result.scalar == Scalar::Bool)
            }
            (Op::Min | Op::Max | Op::ByCompiler { .. }, [result], [left, right], []) => result == left && left == right,
            (Op::AbsDiff, &[result], &[left, right], []) => {
                left == right && result == left.with_scalar(left.scalar.unsigned())
            }
            (
                Op::Average | Op::SaturatingAdd | Op::SaturatingSub | Op::MulHigh | Op::MulQ15 | Op::Lookup,
                [result],
                [left, right],
                [],
            ) => result == left && left == right && result.is_integer(),
            (Op::WideningMul, &[result], &[left, right], []) => left == right && has_shape(result, left, 2, 1.0),
            (Op::Saturate, &[result], &[operand], []) => has_shape(operand, result, 2, 1.0),
            (Op::Zip, &[result], &[left, right], []) => left == right && result == left.with_lanes(2 * left.lanes),
            (Op::Dot, &[result], &[left, right], []) => [left, right].iter().all(|&it| has_shape(result, it, 2, 0.5)),
            (Op::SumOfDistances, &[result], &[left, right], []) => left == right && has_shape(result, left, 4, 0.25),
            (Op::Pack, &[result], &[left, right], []) => left == right && has_shape(left, result, 2, 0.5),
            (Op::FirstSet, &[result], [mask], []) => result == long && mask.is_vector() && !mask.is_float(),
            (Op::Root | Op::Opaque | Op::Known | Op::Assume(_), [result], [operand], []) => result == operand,
            (Op::Select, &[result], &[test, then, otherwise], []) => {
                result == then && then == otherwise && (test == condition || is_truth(test, result))
            }
            (Op::Call(_), [result], [_, ..], []) => operands.iter().all(|operand| operand.lanes == result.lanes),
            (Op::Instruction(_), [_], [_, ..], []) => true,
            (Op::Splat, &[result], &[scalar], []) => result.is_vector() && scalar == result.scalar.into(),
            (Op::Build, [result], lanes, []) => *lanes == vec![result.scalar.into(); result.lanes as usize],
            (Op::Extract(lane), &[result], &[vector], []) => *lane < vector.lanes && result == vector.scalar.into(),
            (Op::Insert(lane), &[result], &[vector, scalar], []) => {
                *lane < vector.lanes && result == vector && scalar == vector.scalar.into()
            }
            (Op::Shuffle(lanes), [result], [left, right], []) => {
                let is_in_range = lanes.iter().all(|&lane| lane < 2 * left.lanes);
                result == left && left == right && lanes.len() == result.lanes as usize && is_in_range
            }
            (Op::Low | Op::High, &[half], &[whole], []) => half.is_vector() && whole == half.with_lanes(2 * half.lanes),
            (Op::Concat, &[whole], &[low, high], []) => low == high && whole == low.with_lanes(2 * low.lanes),
            (Op::FirstLanes, [mask], &[count], []) => mask.is_mask() && count == long,
            (Op::Any, &[result], [mask], []) => result == condition && mask.is_vector() && !mask.is_float(),
            (Op::Reduce(_), &[result], [vector], []) => vector.is_vector() && result == vector.scalar.into(),
            (Op::PartialSum(count), &[sums], &[terms], []) => terms == sums.with_lanes(count * sums.lanes),
            (Op::Prefetch, [], &[address], []) => address == Scalar::ULong.into(),
            (Op::Unlikely, &[result], &[operand], []) => result == condition && operand == condition,
            (Op::Keep | Op::Observe, [], [_], []) | (Op::Declare(_) | Op::Runtime(_) | Op::Break, [], [], []) => true,
            (Op::Statement(_), [], live, [block]) => {
                is_plain(block) && live.len() < 2 && live.iter().all(|ty| ty.is_mask())
            }
            (Op::Group(_), [], count, [block]) => is_plain(block) && (count.is_empty() || *count == [long]),
            (Op::Range(_), [], ends, [block]) => is_plain(block) && *ends == [long; 2],
            (Op::Loop(_) | Op::Parallel(_) | Op::Repeat, [], [], [block]) => is_plain(block),
            (Op::For(_) | Op::While, &[counter, ..], &[ref carried @ .., end], [block]) => {
                [carried, &types(&block.params), &types(&block.yields)].iter().all(|each| *each == results)
                    && [counter, end] == [long; 2]
                    && (instr.op == Op::While || block.yields[0] == block.params[0])
            }
            (Op::If, _, [test], arms @ [_, _]) => {
                test.scalar == Scalar::Bool
                    && arms.iter().all(|arm| arm.params.is_empty() && types(&arm.yields) == results)
            }
            _ => false,
        }
    }
}

fn is_isolated(block: &Block) -> bool {
    let params = |instr: &Instr| instr.blocks.iter().flat_map(|block| block.params.clone()).collect::<Vec<_>>();
    let own: FxHashSet<_> =
        block.all_instrs().flat_map(|instr| params(instr).into_iter().chain(instr.results.clone())).collect();
    block.all_instrs().flat_map(|instr| &instr.operands).all(|operand| own.contains(operand))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fault(body: &str) -> Option<&'static str> {
        let header = "target avx2\nparam n: long\ncounters [i]\narray x: float strides=[1]\narray t: float stack=1\n";
        let function: Function = format!("{header}body {{\n{body}\n}}\n").parse().unwrap();
        function.verify().err().map(|malformed| malformed.fault)
    }

    #[test]
    fn each_kind_of_fault_is_found() {
        assert_eq!(fault("%a: float8 = load x[lane]\n%b: float8 = add(%a, %a)"), None);
        for (body, expected) in [
            ("%a: float8 = load x[lane]\n%b: float4 = add(%a, %a)", "has the wrong types or number of operands"),
            ("%a: float = load x[lane]", "mentions a variable out of scope"),
            ("%a: float = load x[i]", "mentions a variable out of scope"),
            ("%a: float = load t[]", "uses an array that is not declared"),
            ("%a: float = int 0\nstore x[0] (%a)", "writes a read-only array"),
            ("repeat {\n%a: int = int 0\nbreak\n}\nkeep(%a)", "uses a value out of scope"),
            ("%a: int = int 0\nparallel 2 {\nkeep(%a)\n}", "uses a value from outside"),
            ("break", "is outside any `repeat`"),
        ] {
            assert_eq!(fault(body), Some(expected), "{body}");
        }
    }
}
