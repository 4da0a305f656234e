//! The units that each instruction keeps busy, and how long its result takes.

use super::constants::{Counts, Event};
use super::frequencies::Loop;
use crate::ast::BinaryOp;
use crate::ir::{For, ForKind, Function, Instr, Op, Place, Value};
use crate::targets::{LINE_BYTES, NARROWEST_REGISTER};
use crate::types::Scalar;

/// The instructions of a function of libm.
const CALL: f64 = 60.0;
/// Those that divide by a constant.
const CONSTANT_DIVISION: f64 = 4.0;
/// Those that count a trip and test it.
const TRIP: f64 = 2.0;

/// The divider works on so many bytes at a time.
const DIVIDER_BYTES: f64 = 32.0;

pub(super) struct Operations<'a> {
    pub function: &'a Function,
    /// By each value's number: whether the instruction that uses it takes its own in.
    is_absorbed: Vec<bool>,
    /// By each array's number: whether a compiler can keep it in registers, since all its subscripts are constants.
    is_in_registers: Vec<bool>,
}

/// What an instruction is to the processor.
#[derive(Clone, Copy)]
enum Kind {
    Free,
    /// So many instructions on the general registers.
    Integer(f64),
    Arithmetic(f64),
    Multiplication,
    Shuffles(f64),
    Divisions(f64),
    Load(f64),
    Store(f64),
}

impl<'a> Operations<'a> {
    pub fn new(function: &'a Function, fuses: bool) -> Self {
        let (mut is_absorbed, uses) = (vec![false; function.value_count()], function.use_counts());
        let mut is_in_registers: Vec<_> =
            function.arrays.iter().map(|it| matches!(it.place, Place::Stack(_))).collect();
        for instr in function.body.all_instrs() {
            if let Some(element) = instr.op.element() {
                is_in_registers[element.array.0] &= function.constant_offset(element).is_some();
            }
            let is_product = |value: &&Value| {
                matches!(function.parts(**value), Some((Op::Binary(BinaryOp::Mul), _))) && uses[value.number()] == 1
            };
            if fuses
                && matches!(instr.op, Op::Binary(BinaryOp::Add | BinaryOp::Sub))
                && function.ty(instr.result()).scalar.is_float()
                && instr.operands.iter().any(|operand| is_product(&operand))
            {
                is_absorbed[instr.result().number()] = true;
            }
        }
        Self { function, is_absorbed, is_in_registers }
    }

    pub fn count(&self, this: &Loop, counts: &mut Counts) {
        let is_straight = |head: &For| head.trips == Some(1) || matches!(head.kind, ForKind::Once | ForKind::Masked);
        if this.instr.is_some() && !this.head().is_some_and(is_straight) {
            counts[Event::Instruction] += TRIP * this.trips;
            counts[Event::LoopEntry] += this.entries;
        }
        for &(instr, runs) in &this.instrs {
            let mut add = |events: &[Event], each: f64| events.iter().for_each(|&it| counts[it] += each * runs);
            match self.kind(instr) {
                Kind::Free => {}
                Kind::Integer(count) => add(&[Event::Instruction], count),
                Kind::Arithmetic(count) => add(&[Event::Instruction, Event::Arithmetic], count),
                Kind::Multiplication => add(&[Event::Instruction, Event::Arithmetic, Event::Multiplication], 1.0),
                Kind::Shuffles(count) => add(&[Event::Instruction, Event::Arithmetic, Event::Shuffle], count),
                Kind::Divisions(count) => add(&[Event::Instruction, Event::Division], count),
                Kind::Load(count) => {
                    add(&[Event::Instruction, Event::Load], count);
                    add(&[Event::SplitLoad], self.weight_of_split(instr));
                }
                Kind::Store(count) => {
                    add(&[Event::Instruction, Event::Store], count);
                    add(&[Event::SplitStore], self.weight_of_split(instr));
                }
            }
            if instr.op == Op::If && self.depends_on_data(instr.operands[0]) {
                add(&[Event::Branch], 1.0);
            }
        }
    }

    /// In nominal cycles.
    pub fn latency(&self, instr: &Instr) -> f64 {
        let is_float = || instr.results.iter().any(|&result| self.function.ty(result).scalar.is_float());
        match self.kind(instr) {
            Kind::Free => 0.0,
            Kind::Integer(count) => count.min(CALL / 2.0),
            Kind::Arithmetic(count) if is_float() => 2.0 + count.min(3.0),
            Kind::Arithmetic(count) => 0.5 + count.min(3.0),
            Kind::Multiplication => 4.0,
            Kind::Shuffles(count) => 2.0 + count.min(8.0),
            Kind::Divisions(_) => 13.0,
            Kind::Load(_) | Kind::Store(_) => 4.0,
        }
    }

    /// Whether a value is in a vector register.
    pub fn is_in_vector_unit(function: &Function, value: Value) -> bool {
        function.ty(value).lanes > 1 || function.ty(value).scalar.is_float()
    }

    fn kind(&self, instr: &Instr) -> Kind {
        let function = self.function;
        let values = || instr.results.iter().chain(&instr.operands).copied();
        let is_vector = values().any(|value| Self::is_in_vector_unit(function, value));
        let lanes = f64::from(values().map(|value| function.ty(value).lanes).max().unwrap_or(1));
        let bytes = f64::from(values().map(|value| function.bytes(value)).max().unwrap_or(0));
        let simple = |count: f64| if is_vector { Kind::Arithmetic(count) } else { Kind::Integer(count) };
        let divisions = Kind::Divisions((bytes / DIVIDER_BYTES).max(1.0));
        let is_float = || function.ty(instr.result()).scalar.is_float();
        match &instr.op {
            Op::Int(_) | Op::Float(_) | Op::Param(_) | Op::Declare(_) | Op::Keep | Op::Observe => Kind::Free,
            Op::Opaque | Op::Known | Op::Unlikely | Op::Assume(_) | Op::ByCompiler { .. } => Kind::Free,
            Op::Bitcast | Op::Low => Kind::Free,
            Op::Load(access) | Op::Store(access) if self.is_in_registers[access.element.array.0] => Kind::Free,
            Op::Load(access) => Kind::Load(access.rule.map_or(1.0, |rule| rule.cost.into())),
            Op::Store(access) | Op::Accumulate(access, _) => Kind::Store(access.rule.map_or(1.0, |it| it.cost.into())),
            Op::Prefetch => Kind::Load(1.0),
            Op::Splat | Op::Build if instr.operands.iter().all(|&operand| self.is_constant(operand)) => Kind::Free,
            // A load can fill every lane by itself.
            Op::Splat if self.is_loaded(instr.operands[0]) && function.lane_bytes(instr.result()) >= 4 => Kind::Free,
            Op::Build => Kind::Shuffles(lanes),
            Op::Extract(0) => Kind::Free,
            Op::Extract(_) | Op::Insert(_) if bytes > f64::from(NARROWEST_REGISTER) => Kind::Shuffles(1.5),
            Op::Splat | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) | Op::High | Op::Concat | Op::Zip => {
                Kind::Shuffles(1.0)
            }
            Op::Reduce(_) => Kind::Shuffles(2.0 * lanes.log2()),
            Op::Convert => self.conversion(instr.operands[0], instr.result()),
            Op::Instruction(rule) => match rule.operation() {
                "root" => divisions,
                "pack" | "lookup" | "concat" | "high" | "low" | "sext" | "zext" => Kind::Shuffles(rule.cost.into()),
                "mul" | "mul_high" | "mul_q15" | "dot" => Kind::Multiplication,
                _ if rule.cost == 0 => Kind::Free,
                _ => simple(rule.cost.into()),
            },
            Op::Root => divisions,
            Op::Call(call) if call.name.starts_with("sqrt") => divisions,
            Op::Call(call) if call.name.contains("abs") => simple(1.0),
            Op::Call(_) | Op::Runtime(_) => Kind::Integer(CALL),
            Op::Binary(BinaryOp::Div) if is_float() => divisions,
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) if self.is_constant(instr.operands[1]) => {
                simple(CONSTANT_DIVISION)
            }
            Op::Binary(BinaryOp::Div | BinaryOp::Rem) => Kind::Divisions(2.0 * lanes),
            Op::Binary(BinaryOp::Mul) if is_vector => Kind::Multiplication,
            Op::Binary(_) if self.is_absorbed[instr.result().number()] => Kind::Free,
            _ if !instr.blocks.is_empty() => Kind::Integer(1.0),
            _ => simple(1.0),
        }
    }

    fn conversion(&self, from: Value, to: Value) -> Kind {
        let function = self.function;
        let are_integers = function.ty(from).is_integer() && function.ty(to).is_integer();
        match (function.ty(to).lanes > 1, function.bytes(from) == function.bytes(to)) {
            (false, _) | (_, true) if are_integers => Kind::Free,
            (true, false) if function.bytes(to) < function.bytes(from) => Kind::Shuffles(2.0),
            (true, false) => Kind::Shuffles(1.0),
            _ => Kind::Arithmetic(1.0),
        }
    }

    fn is_constant(&self, value: Value) -> bool {
        match self.function.parts(value) {
            Some((Op::Splat | Op::Known | Op::Convert, &[operand])) => self.is_constant(operand),
            parts => matches!(parts, Some((Op::Int(_) | Op::Float(_), _))),
        }
    }

    fn is_loaded(&self, value: Value) -> bool {
        matches!(self.function.parts(value), Some((Op::Load(_), _)))
    }

    fn depends_on_data(&self, condition: Value) -> bool {
        let is_of_counters = |value: &Value| self.function.ty(*value).scalar == Scalar::Long;
        match self.function.parts(condition) {
            Some((Op::Test(_) | Op::Unlikely, _)) => false,
            Some((Op::Binary(_), operands)) => !operands.iter().all(is_of_counters),
            _ => true,
        }
    }

    /// The function's own buffers are aligned, and nothing is known of the user's. A split costs more the wider it is.
    fn weight_of_split(&self, instr: &Instr) -> f64 {
        let Some(element) = instr.op.element() else { return 0.0 };
        let (bytes, lane) = (self.function.bytes(instr.accessed()), self.function.lane_bytes(instr.accessed()));
        let offset = element.subscripts.last().map_or(0, |last| last.constant_term()) * i64::from(lane);
        let is_own = matches!(self.function[element.array].place, Place::Stack(_) | Place::Heap { .. });
        if is_own && offset % i64::from(bytes) == 0 {
            0.0
        } else {
            (f64::from(bytes - lane) / f64::from(LINE_BYTES)).powi(2)
        }
    }
}
