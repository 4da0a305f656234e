//! Splits the vectors that are wider than a register, and expands the operations that have neither a C operator nor a rule.
//!
//! ```text
//! %s: int16 = add(%a, %b)   =>  %s0: int8 = add(%a0, %b0); %s1: int8 = add(%a1, %b1)
//! reduce add(%v: float4)    =>  %h = add(low(%v), high(%v)); add(extract 0 (%h), extract 1 (%h))
//! ```

use rustc_hash::FxHashMap;

use super::masks::ramp;
use super::reductions::folded;
use super::selection::conversion_name;
use crate::ast::BinaryOp;
use crate::geometry::Affine;
use crate::ir::{Builder, Function, Instr, LANE, Op, Type, Value, Values};
use crate::model::{Index, ReductionOp};
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    let register = function.target().register_bytes;
    if function.body.all_instrs().flat_map(|instr| &instr.results).any(|&result| function.bytes(result) > register) {
        let mut splitter = Splitter { register, parts: FxHashMap::default() };
        function.rebuild(|builder, instr| splitter.instr(builder, instr));
    }
    function.rewrite(|builder, instr| match expansion(builder, &instr) {
        Some(value) => builder.replace(instr.result(), value),
        None => builder.push(instr),
    });
}

struct Splitter {
    register: u32,
    /// The registers of each value that needs several.
    parts: FxHashMap<Value, Values>,
}

impl Splitter {
    /// How many registers a value needs.
    fn count(&self, function: &Function, value: Value) -> u32 {
        if function.ty(value).is_vector() { (function.bytes(value) / self.register).max(1) } else { 1 }
    }

    fn parts(&self, value: Value) -> Values {
        self.parts.get(&value).cloned().unwrap_or_else(|| [value][..].into())
    }

    /// One of so many equal pieces of a value. A scalar serves every piece whole.
    fn piece(&self, builder: &mut Builder, value: Value, number: u32, count: u32) -> Value {
        if !builder.ty(value).is_vector() {
            return value;
        }
        let (parts, per_part) = (self.parts(value), count / self.count(builder, value));
        builder.part(parts[(number / per_part) as usize], number % per_part, per_part)
    }

    fn lane(&self, builder: &mut Builder, vector: Value, lane: u32) -> Value {
        let per_part = builder.ty(vector).lanes / self.count(builder, vector);
        builder.extract(self.parts(vector)[(lane / per_part) as usize], lane % per_part)
    }

    /// Records a value as its equal pieces, which may be smaller than registers.
    fn define(&mut self, builder: &mut Builder, value: Value, pieces: &[Value]) {
        let per_part = pieces.len() / self.count(builder, value) as usize;
        let parts: Values = pieces.chunks(per_part).map(|chunk| builder.concat(chunk)).collect();
        match parts[..] {
            [only] => builder.replace(value, only),
            _ => {
                let name = builder.name(value).map(str::to_owned);
                name.iter().for_each(|name| parts.iter().for_each(|&part| builder.set_name(part, name)));
                self.parts.insert(value, parts);
            }
        }
    }

    /// The registers of some parameters or results, which are made here.
    fn renewed(&mut self, builder: &mut Builder, values: &[Value]) -> Values {
        for &value in values {
            let (ty, count) = (builder.ty(value), self.count(builder, value));
            if count > 1 {
                self.parts.insert(
                    value,
                    (0..count).map(|_| builder.value_like(value, ty.with_lanes(ty.lanes / count))).collect(),
                );
            }
        }
        self.flattened(values)
    }

    fn flattened(&self, values: &[Value]) -> Values {
        values.iter().flat_map(|&value| self.parts(value)).collect()
    }

    fn instr(&mut self, builder: &mut Builder, mut instr: Instr) {
        if !instr.blocks.is_empty() {
            for block in &mut instr.blocks {
                block.params = self.renewed(builder, &block.params);
                *block = builder.rebuilt(std::mem::take(block), &mut |builder, inner| self.instr(builder, inner));
                block.yields = self.flattened(&block.yields);
            }
            let (operands, results) = (self.flattened(&instr.operands), self.renewed(builder, &instr.results));
            return builder.push(Instr { operands, results, ..instr });
        }
        let count =
            instr.results.iter().chain(&instr.operands).map(|&value| self.count(builder, value)).fold(1, u32::max);
        if count == 1 {
            return builder.push(instr);
        }
        let pieces =
            self.across_lanes(builder, &instr, count).unwrap_or_else(|| self.by_pieces(builder, &instr, count));
        instr.results.iter().for_each(|&result| self.define(builder, result, &pieces));
    }

    /// Does an operation on each lane by itself, for each of `count` pieces.
    fn by_pieces(&self, builder: &mut Builder, instr: &Instr, count: u32) -> Values {
        let lanes = instr.results.iter().chain(&instr.operands).map(|&value| builder.ty(value).lanes).fold(1, u32::max);
        let mut pieces = Values::new();
        for number in 0..count {
            let op = instr.op.substitute(&[(LANE, Affine::from(LANE) + i64::from(number * lanes / count))]);
            let operands: Values =
                instr.operands.iter().map(|&operand| self.piece(builder, operand, number, count)).collect();
            match instr.results.first().map(|&result| builder.ty(result)) {
                Some(ty) => pieces.push(builder.op(op, ty.with_lanes(ty.lanes / count), &operands)),
                None => builder.effect(op, &operands),
            }
        }
        pieces
    }

    /// The pieces of the result, if the operation moves values between lanes.
    fn across_lanes(&self, builder: &mut Builder, instr: &Instr, count: u32) -> Option<Values> {
        let (ty, first) = (builder.ty(*instr.results.first()?), *instr.operands.first()?);
        let combined = |builder: &mut Builder, fold: ReductionOp| {
            self.parts(first)
                .into_iter()
                .reduce(|all, part| folded(builder, fold, all, part))
                .expect("a vector has parts")
        };
        let built = |builder: &mut Builder, lanes: &[Value]| {
            let piece = ty.with_lanes(ty.lanes / count);
            lanes.chunks(piece.lanes as usize).map(|lanes| builder.op(Op::Build, piece, lanes)).collect()
        };
        let whole = match instr.op {
            Op::Build => return Some(built(builder, &instr.operands)),
            Op::Shuffle(ref sources) => {
                let lane =
                    |&source: &u32| self.lane(builder, instr.operands[(source / ty.lanes) as usize], source % ty.lanes);
                let lanes: Vec<_> = sources.iter().map(lane).collect();
                return Some(built(builder, &lanes));
            }
            Op::Insert(lane) => {
                let (mut parts, per_part) = (self.parts(first), ty.lanes / count);
                let part = &mut parts[(lane / per_part) as usize];
                *part = builder.op(Op::Insert(lane % per_part), ty.with_lanes(per_part), &[*part, instr.operands[1]]);
                return Some(parts);
            }
            Op::Low | Op::High => {
                let parts = self.parts(first);
                let (low, high) = parts.split_at(parts.len() / 2);
                return Some(if instr.op == Op::Low { low } else { high }.into());
            }
            Op::Concat => return Some(self.flattened(&instr.operands)),
            Op::Extract(lane) => self.lane(builder, first, lane),
            Op::PartialSum(_) => combined(builder, ReductionOp::Operator(BinaryOp::Add)),
            Op::Any | Op::Reduce(_) => {
                let fold = if let Op::Reduce(fold) = instr.op { fold } else { ReductionOp::Operator(BinaryOp::BitOr) };
                let part = combined(builder, fold);
                builder.op(instr.op.clone(), ty, &[part])
            }
            _ => return None,
        };
        Some([whole][..].into())
    }
}

/// What stands in place of an operation that C cannot spell, or that the compilers spell badly.
fn expansion(builder: &mut Builder, instr: &Instr) -> Option<Value> {
    let ty = builder.ty(*instr.results.first()?);
    let has_rule = |builder: &Builder, name: &str, operand: Value| {
        builder.target().rule(name, builder.ty(operand), ty, &builder.model).is_some()
    };
    Some(match (&instr.op, &instr.operands[..]) {
        (Op::Index(index), _) if ty.is_vector() => index_vector(builder, index, ty),
        (Op::Convert, &[operand]) if ty.is_vector() => {
            let middle = intermediate_type(builder, builder.ty(operand), ty)?;
            let operand = converted(builder, operand, middle);
            converted(builder, operand, ty.scalar)
        }
        (&Op::Reduce(fold), &[vector]) => reduced(builder, fold, vector),
        (Op::Any, &[mask]) if !has_rule(builder, "any", mask) => {
            let bits = reduced(builder, ReductionOp::Operator(BinaryOp::BitOr), mask);
            builder.binary_with(BinaryOp::Ne, bits, 0)
        }
        (Op::AbsDiff, &[left, right]) if !has_rule(builder, "abs_diff", left) => {
            let [greater, less] = [Op::Max, Op::Min].map(|op| {
                let extreme = builder.same(op, &[left, right]);
                builder.convert(extreme, ty.scalar)
            });
            builder.binary(BinaryOp::Sub, greater, less)
        }
        _ => return None,
    })
}

fn index_vector(builder: &mut Builder, index: &Index, ty: Type) -> Value {
    let op = Op::index(index.clone());
    let Some(step) = index.slope(LANE).and_then(|slope| slope.as_constant()).filter(|_| !ty.is_float()) else {
        return builder.by_lanes(ty, |builder, lane| builder.op(op.at_lane(lane), ty.scalar, &[]));
    };
    let unsigned = ty.with_scalar(ty.scalar.unsigned());
    let first = builder.op(op.at_lane(0), unsigned.scalar, &[]);
    let (steps, first) = (ramp(builder, unsigned, step), builder.splat(first, ty.lanes));
    let sum = builder.binary(BinaryOp::Add, steps, first);
    builder.convert(sum, ty.scalar)
}

/// gcc converts lane by lane unless the size at most doubles or halves, so any other conversion goes through this type.
fn intermediate_type(function: &Function, from: Type, to: Type) -> Option<Scalar> {
    let (model, name) = (&function.model, conversion_name(function, from.scalar, to.scalar));
    let (have, want) = (model.bytes(from.scalar), model.bytes(to.scalar));
    let of_size = |bytes| {
        if model.is_unsigned(from.scalar) { Scalar::signed_of(bytes).unsigned() } else { Scalar::signed_of(bytes) }
    };
    match (from.is_float(), to.is_float()) {
        (false, true) if have < 4 => Some(Scalar::Int),
        (true, false) if want < 4 => Some(Scalar::Int),
        (false, false) if function.target().rule(name, from, to, model).is_some() => None,
        (false, false) if want > 2 * have => Some(of_size(2 * have)),
        (false, false) if have > 2 * want => Some(of_size(have / 2)),
        _ => None,
    }
}

fn converted(builder: &mut Builder, value: Value, to: Scalar) -> Value {
    let from = builder.ty(value);
    match intermediate_type(builder, from, from.with_scalar(to)) {
        Some(middle) => {
            let value = converted(builder, value, middle);
            converted(builder, value, to)
        }
        None => builder.convert(value, to),
    }
}

fn reduced(builder: &mut Builder, fold: ReductionOp, vector: Value) -> Value {
    let is_last = builder.ty(vector).lanes == 2;
    let [low, high] =
        [0, 1].map(|half| if is_last { builder.extract(vector, half) } else { builder.part(vector, half, 2) });
    let combined = folded(builder, fold, low, high);
    if is_last { combined } else { reduced(builder, fold, combined) }
}
