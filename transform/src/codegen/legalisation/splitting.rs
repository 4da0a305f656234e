//! Does each operation on wide vectors register by register.

use rustc_hash::FxHashMap;

use super::expansion::folded_to;
use super::layout::Layout;
use crate::ast::BinaryOp;
use crate::codegen::reductions::folded;
use crate::geometry::Affine;
use crate::ir::{Builder, Function, Instr, LANE, Op, Value, Values};
use crate::model::ReductionOp;
use crate::targets::{NARROWEST_REGISTER, Shuffles};
use crate::types::Scalar;

pub fn split(function: &mut Function) {
    let register = function.target().register_bytes;
    if function.body.all_instrs().flat_map(|instr| &instr.results).any(|&result| function.bytes(result) > register) {
        let mut splitter = Splitter { register, layout: Layout::of(function), parts: FxHashMap::default() };
        function.rebuild(|builder, instr| splitter.instr(builder, instr));
    }
}

struct Splitter {
    register: u32,
    layout: Layout,
    /// The registers of each value that needs several.
    parts: FxHashMap<Value, Values>,
}

/// An access, so many lanes further on.
fn moved(op: &Op, lanes: u32) -> Op {
    op.substitute(&[(LANE, Affine::from(LANE) + i64::from(lanes))])
}

impl Splitter {
    /// How many registers a value needs.
    fn count(&self, function: &Function, value: Value) -> u32 {
        if function.ty(value).is_vector() { (function.bytes(value) / self.register).max(1) } else { 1 }
    }

    fn parts(&self, value: Value) -> Values {
        self.parts.get(&value).cloned().unwrap_or_else(|| [value][..].into())
    }

    fn define(&mut self, builder: &mut Builder, value: Value, parts: Values) {
        if let [only] = parts[..] {
            return builder.replace(value, only);
        }
        let name = builder.name(value).map(str::to_owned);
        name.iter().for_each(|name| parts.iter().for_each(|&part| builder.set_name(part, name)));
        self.parts.insert(value, parts);
    }

    /// The registers of some parameters or results, which are made here.
    fn renewed(&mut self, builder: &mut Builder, values: &[Value]) -> Values {
        for &value in values {
            let (ty, count) = (builder.ty(value), self.count(builder, value));
            if count > 1 {
                let parts = (0..count).map(|_| builder.value_like(value, ty.with_lanes(ty.lanes / count)));
                self.parts.insert(value, parts.collect());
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
        let vectors = instr.results.iter().chain(&instr.operands).filter(|&&value| builder.ty(value).is_vector());
        let sizes: Vec<_> = vectors.map(|&value| builder.bytes(value)).collect();
        let count = sizes.iter().max().map_or(1, |widest| widest / self.register);
        if count <= 1 {
            return builder.push(instr);
        }
        let is_alike = instr.op.access().is_none() && sizes.iter().all(|&bytes| bytes == sizes[0]);
        let parts = match self.across_lanes(builder, &instr, count).or_else(|| self.resized(builder, &instr)) {
            Some(parts) => parts,
            None if is_alike => {
                let operands: Vec<_> = instr.operands.iter().map(|&operand| self.parts(operand)).collect();
                by_pieces(builder, &instr, count, &operands)
            }
            None => self.in_order(builder, &instr, count),
        };
        instr.results.iter().for_each(|&result| self.define(builder, result, parts.clone()));
    }

    /// Does an operation on `count` runs of neighbouring lanes, which may be smaller than registers.
    fn in_order(&self, builder: &mut Builder, instr: &Instr, count: u32) -> Values {
        let runs = |&operand: &Value| -> Values {
            if !builder.ty(operand).is_vector() {
                return [operand][..].into();
            }
            let registers = self.layout.in_order(builder, &self.parts(operand));
            let each = count / registers.len() as u32;
            (0..count).map(|number| builder.part(registers[(number / each) as usize], number % each, each)).collect()
        };
        let operands: Vec<_> = instr.operands.iter().map(runs).collect();
        let runs = by_pieces(builder, instr, count, &operands);
        let Some(&result) = instr.results.first() else { return runs };
        let each = runs.len() / self.count(builder, result) as usize;
        let registers: Values = runs.chunks(each).map(|runs| builder.concat(runs)).collect();
        self.layout.laid_out(builder, &registers)
    }

    /// The registers of the result, if the operation changes the size of integers.
    fn resized(&self, builder: &mut Builder, instr: &Instr) -> Option<Values> {
        let (ty, first) = (builder.ty(*instr.results.first()?), *instr.operands.first()?);
        let (from, bytes) = (builder.ty(first), builder.model.bytes(ty.scalar));
        let resizes = ty.is_integer() && from.is_integer() && builder.target().shuffles >= Shuffles::Zips;
        let mut parts = self.parts(first);
        match instr.op {
            Op::Zip => {
                let pairs = parts.into_iter().zip(self.parts(instr.operands[1]));
                return Some(pairs.flat_map(|(left, right)| zipped(builder, [left, right])).collect());
            }
            Op::Saturate => {
                let narrow = ty.with_lanes(self.register / bytes);
                return Some(parts.chunks(2).map(|pair| builder.op(Op::Pack, narrow, pair)).collect());
            }
            Op::Convert if resizes && builder.lane_bytes(first) < bytes => {
                let filling = Scalar::signed_of((self.register / from.lanes).max(builder.lane_bytes(first)));
                let filling = if builder.model.is_unsigned(from.scalar) { filling.unsigned() } else { filling };
                parts.iter_mut().for_each(|part| *part = builder.convert(*part, filling));
                while builder.lane_bytes(parts[0]) < bytes {
                    parts = parts.into_iter().flat_map(|part| extended(builder, part)).collect();
                }
            }
            Op::Convert if resizes && builder.lane_bytes(first) > bytes => {
                while builder.lane_bytes(parts[0]) > bytes && parts.len() > 1 {
                    parts = parts.chunks(2).map(|pair| truncated(builder, [pair[0], pair[1]])).collect();
                }
            }
            _ => return None,
        }
        Some(parts.into_iter().map(|part| builder.convert(part, ty.scalar)).collect())
    }

    /// The registers of the result, if the operation moves values between lanes or has one for each.
    fn across_lanes(&self, builder: &mut Builder, instr: &Instr, count: u32) -> Option<Values> {
        let (ty, layout) = (builder.ty(*instr.results.first()?), self.layout);
        let register = ty.with_lanes((ty.lanes / count).max(1));
        let lanes_of =
            |part: u32| (0..register.lanes).map(move |at| layout.lane(count, register.lanes, part, at) as usize);
        if matches!(instr.op, Op::Load(_)) && instr.mask().is_none() {
            let run = register.with_lanes(register.lanes / layout.pieces);
            let load = |part: u32| {
                let firsts = lanes_of(part).step_by(run.lanes as usize);
                let runs: Values =
                    firsts.map(|first| builder.op(moved(&instr.op, first as u32), run, &instr.operands)).collect();
                builder.concat(&runs)
            };
            return Some((0..count).map(load).collect());
        }
        let mut parts = self.parts(*instr.operands.first()?);
        let combined = |builder: &mut Builder, fold: ReductionOp| {
            parts.iter().copied().reduce(|all, part| folded(builder, fold, all, part)).expect("a vector has parts")
        };
        let whole = match instr.op {
            Op::Splat => return Some(Values::from_elem(builder.splat(parts[0], register.lanes), count as usize)),
            Op::Build => {
                let build = |part| {
                    builder.op(Op::Build, register, &Values::from_iter(lanes_of(part).map(|lane| instr.operands[lane])))
                };
                return Some((0..count).map(build).collect());
            }
            Op::Shuffle(ref picks) => {
                let sources = [parts, self.parts(instr.operands[1])];
                let shuffle = |part| {
                    let source =
                        |pick: u32| layout.place(builder, &sources[(pick / ty.lanes) as usize], pick % ty.lanes);
                    let sources: Vec<_> = lanes_of(part).map(|lane| source(picks[lane])).collect();
                    builder.shuffled(&sources)
                };
                return Some((0..count).map(shuffle).collect());
            }
            Op::Insert(lane) => {
                let numbers: Values = (0..count).map(|_| builder.new_value(register)).collect();
                let (number, at) = layout.place(builder, &numbers, lane);
                let part = &mut parts[numbers.iter().position(|&it| it == number)?];
                *part = builder.op(Op::Insert(at), register, &[*part, instr.operands[1]]);
                return Some(parts);
            }
            Op::Low | Op::High => {
                let registers = layout.in_order(builder, &parts);
                let (low, high) = registers.split_at(registers.len() / 2);
                return Some(layout.laid_out(builder, if instr.op == Op::Low { low } else { high }));
            }
            Op::Concat => {
                let halves = [0, 1].map(|half| layout.in_order(builder, &self.parts(instr.operands[half])));
                return Some(layout.laid_out(builder, &halves.concat()));
            }
            Op::Extract(lane) => {
                let (part, at) = layout.place(builder, &parts, lane);
                builder.extract(part, at)
            }
            Op::PartialSum(_) => {
                let sum = combined(builder, ReductionOp::Operator(BinaryOp::Add));
                folded_to(builder, ReductionOp::Operator(BinaryOp::Add), sum, ty.lanes)
            }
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

/// Does an operation once for each piece of its operands. One that has a single piece serves them all.
fn by_pieces(builder: &mut Builder, instr: &Instr, count: u32, operands: &[Values]) -> Values {
    let mut pieces = Values::new();
    for number in 0..count {
        let first = instr.op.access().map_or(0, |_| number * builder.ty(instr.accessed()).lanes / count);
        let operands: Values = operands.iter().map(|pieces| pieces[number as usize % pieces.len()]).collect();
        match instr.results.first().map(|&result| builder.ty(result)) {
            Some(ty) => pieces.push(builder.op(moved(&instr.op, first), ty.with_lanes(ty.lanes / count), &operands)),
            None => builder.effect(moved(&instr.op, first), &operands),
        }
    }
    pieces
}

fn zipped(builder: &mut Builder, pair: [Value; 2]) -> [Value; 2] {
    let (ty, piece) = (builder.ty(pair[0]), NARROWEST_REGISTER / builder.lane_bytes(pair[0]));
    let scalar = |value: Value| builder.parts(builder.uncast(value)).filter(|it| *it.0 == Op::Splat).map(|it| it.1[0]);
    let [Some(first), Some(second)] = pair.map(scalar) else {
        return [false, true].map(|is_upper| builder.zipped(pair, is_upper, 1, piece));
    };
    // gcc would build a shuffle of splats on the stack.
    let (bits, wide) = (8 * builder.lane_bytes(first), Scalar::signed_of(2 * builder.lane_bytes(first)).unsigned());
    let [low, high] = [first, second].map(|lane| {
        let lane = builder.convert(lane, ty.scalar.unsigned());
        builder.convert(lane, wide)
    });
    let both = match builder.constant(low).zip(builder.constant(high)) {
        Some((low, high)) => builder.int(wide, high << bits | low),
        None => {
            let high = builder.binary_with(BinaryOp::Shl, high, bits.into());
            builder.binary(BinaryOp::BitOr, high, low)
        }
    };
    let both = builder.splat(both, ty.lanes / 2);
    [builder.bitcast(both, ty.scalar); 2]
}

/// A register's lanes at twice their size.
pub fn extended(builder: &mut Builder, lanes: Value) -> [Value; 2] {
    let (ty, wide) = (builder.ty(lanes), Scalar::signed_of(2 * builder.lane_bytes(lanes)));
    let (pair, wide) = match builder.model.is_unsigned(ty.scalar) {
        true => ([lanes, builder.int(ty, 0)], wide.unsigned()),
        false => {
            // A comparison gives `signed char` for plain `char`.
            let ty = ty.bits(&builder.model);
            let (lanes, zeros) = (builder.bitcast(lanes, ty.scalar), builder.int(ty, 0));
            ([lanes, builder.op(Op::Binary(BinaryOp::Lt), ty, &[lanes, zeros])], wide)
        }
    };
    zipped(builder, pair).map(|half| builder.bitcast(half, wide))
}

/// The lower half of each lane of two registers.
fn truncated(builder: &mut Builder, pair: [Value; 2]) -> Value {
    let bytes = builder.lane_bytes(pair[0]) / 2;
    let (pair, piece) =
        (pair.map(|it| builder.bitcast(it, Scalar::signed_of(bytes).unsigned())), NARROWEST_REGISTER / bytes);
    let source = |lane: u32| (pair[(2 * lane / piece % 2) as usize], lane / piece * piece + 2 * lane % piece);
    builder.shuffled(&Vec::from_iter((0..builder.ty(pair[0]).lanes).map(source)))
}
