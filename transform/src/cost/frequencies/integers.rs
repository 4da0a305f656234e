//! The integers that steer loops and branches, each with its derivatives by the loops around it.

use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::Var;
use crate::ir::{Function, Instr, Op, Value};
use crate::model::{Atom, Condition, Index, Rounding};

/// Loops that are nested deeper are taken to move nothing.
pub const DEEPEST: usize = 16;

#[derive(Clone, Copy, Default)]
pub struct Integer {
    pub value: f64,
    /// In one trip of the loop at each depth.
    pub moves: [f32; DEEPEST],
}

impl Integer {
    fn fixed(value: f64) -> Self {
        Self { value, ..Self::default() }
    }

    fn truth(holds: bool) -> Self {
        Self::fixed(u8::from(holds).into())
    }

    pub fn plus(self, constant: f64) -> Self {
        Self { value: self.value + constant, ..self }
    }

    pub fn moving(mut self, depth: usize, step: f64) -> Self {
        self.moves.iter_mut().skip(depth).take(1).for_each(|own| *own = step as f32);
        self
    }

    fn plus_times(self, other: Self, factor: f64) -> Self {
        let moves = std::array::from_fn(|depth| self.moves[depth] + other.moves[depth] * factor as f32);
        Self { value: self.value + other.value * factor, moves }
    }

    fn times(self, other: Self) -> Self {
        let sum = Self::default().plus_times(self, other.value).plus_times(other, self.value);
        Self { value: self.value * other.value, ..sum }
    }
}

pub struct Integers {
    parameters: Vec<f64>,
    /// Of each loop: its counter, and then the start of its group.
    counters: Vec<[Integer; 2]>,
    /// Each value, by its number. `None` if it depends on the data.
    values: Vec<Option<Integer>>,
    /// Whether a loop or a branch needs each value.
    is_needed: Vec<bool>,
    is_unlikely: Vec<bool>,
}

impl Integers {
    pub fn new(function: &Function, parameters: &[f64]) -> Self {
        let count = function.value_count();
        let mut this = Self {
            parameters: Vec::new(),
            counters: vec![Default::default(); function.counters.len()],
            values: vec![None; count],
            is_needed: vec![false; count],
            is_unlikely: vec![false; count],
        };
        for (number, param) in function.params.iter().enumerate() {
            let derived = param.derived.as_ref().map(|index| this.index(index).unwrap_or_default().value);
            this.parameters.push(derived.or(parameters.get(number).copied()).unwrap_or(0.0));
        }
        let all: Vec<_> = function.body.all_instrs().collect();
        let is_integer = |value: &&Value| function.ty(**value).lanes == 1 && !function.ty(**value).scalar.is_float();
        for instr in all.iter().filter(|instr| !instr.blocks.is_empty()) {
            let yields = instr.blocks.iter().filter(|_| !matches!(instr.op, Op::For(_))).flat_map(|it| &it.yields);
            instr.operands.iter().chain(yields).filter(is_integer).for_each(|it| this.is_needed[it.number()] = true);
        }
        for instr in all.into_iter().rev().filter(|instr| instr.blocks.is_empty()) {
            if this.steers(instr) {
                instr.operands.iter().filter(is_integer).for_each(|it| this.is_needed[it.number()] = true);
                this.is_unlikely[instr.results[0].number()] = instr.op == Op::Unlikely;
            }
        }
        this
    }

    pub fn steers(&self, instr: &Instr) -> bool {
        !instr.blocks.is_empty() || instr.results.iter().any(|result| self.is_needed[result.number()])
    }

    pub fn is_unlikely(&self, value: Value) -> bool {
        self.is_unlikely[value.number()]
    }

    pub fn get(&self, value: Value) -> Option<Integer> {
        self.values[value.number()]
    }

    pub fn set(&mut self, value: Value, integer: Option<Integer>) {
        self.values[value.number()] = integer;
    }

    pub fn set_var(&mut self, var: Var, integer: Integer) {
        if let Var::Loop(number) | Var::OtherLoop(number) = var {
            self.counters[number as usize][usize::from(var == var.other())] = integer;
        }
    }

    fn var(&self, var: Var) -> Option<Integer> {
        match var {
            Var::Param(number) => Some(Integer::fixed(*self.parameters.get(number as usize)?)),
            Var::Loop(number) | Var::OtherLoop(number) => {
                Some(self.counters[number as usize][usize::from(var == var.other())])
            }
            Var::Local(_) | Var::OtherLocal(_) | Var::Query => None,
        }
    }

    /// Zero for the lane, and for data.
    pub fn last_value(&self, var: Var) -> f64 {
        self.var(var).map_or(0.0, |integer| integer.value)
    }

    pub fn compute(&mut self, instr: &Instr) {
        self.set(instr.results[0], self.result(instr));
    }

    fn result(&self, instr: &Instr) -> Option<Integer> {
        let operand = |at: usize| self.get(*instr.operands.get(at)?);
        let extreme = |is_least: bool| {
            let (first, second) = (operand(0)?, operand(1)?);
            Some(if (first.value < second.value) == is_least { first } else { second })
        };
        match &instr.op {
            Op::Int(number) => Some(Integer::fixed(*number as f64)),
            Op::Index(index) => self.index(index),
            Op::Test(condition) => self.holds(condition).map(Integer::truth),
            Op::Convert | Op::Opaque | Op::Known | Op::Unlikely | Op::Assume(_) => operand(0),
            Op::Unary(UnaryOp::Not) => Some(Integer::truth(operand(0)?.value == 0.0)),
            Op::Binary(op) => binary(*op, operand(0)?, operand(1)?),
            Op::Select => operand(if operand(0)?.value != 0.0 { 1 } else { 2 }),
            Op::Min | Op::Max => extreme(instr.op == Op::Min),
            Op::Instruction(rule) if matches!(rule.name, "min" | "max") => extreme(rule.name == "min"),
            _ => None,
        }
    }

    fn index(&self, index: &Index) -> Option<Integer> {
        index.terms().try_fold(Integer::default(), |sum, (monomial, coefficient)| {
            let Some((first, others)) = monomial.split_first() else { return Some(sum.plus(coefficient as f64)) };
            let product = others.iter().try_fold(self.atom(first)?, |all, it| Some(all.times(self.atom(it)?)))?;
            Some(sum.plus_times(product, coefficient as f64))
        })
    }

    fn atom(&self, atom: &Atom) -> Option<Integer> {
        match atom {
            Atom::Var(var) => self.var(*var),
            Atom::Select(select) => self.index(if self.holds(&select.0)? { &select.1 } else { &select.2 }),
            Atom::Quotient(numerator, divisor, rounding) => {
                let numerator = self.index(numerator)?;
                let exact = numerator.value / *divisor as f64;
                let value = if *rounding == Rounding::Down { exact.floor() } else { exact.trunc() };
                Some(Integer { value, ..Integer::default().plus_times(numerator, (*divisor as f64).recip()) })
            }
            Atom::Data(_) => None,
        }
    }

    fn holds(&self, condition: &Condition) -> Option<bool> {
        match condition {
            Condition::NonNegative(index) => Some(self.index(index)?.value >= 0.0),
            Condition::All(parts) => parts.iter().try_fold(true, |all, part| Some(all && self.holds(part)?)),
            Condition::Any(parts) => parts.iter().try_fold(false, |any, part| Some(any || self.holds(part)?)),
        }
    }
}

fn binary(op: BinaryOp, left: Integer, right: Integer) -> Option<Integer> {
    let (a, b) = (left.value, right.value);
    Some(match op {
        BinaryOp::Add => left.plus_times(right, 1.0),
        BinaryOp::Sub => left.plus_times(right, -1.0),
        BinaryOp::Mul => left.times(right),
        BinaryOp::Lt => Integer::truth(a < b),
        BinaryOp::Le => Integer::truth(a <= b),
        BinaryOp::Gt => Integer::truth(a > b),
        BinaryOp::Ge => Integer::truth(a >= b),
        BinaryOp::Eq => Integer::truth(a == b),
        BinaryOp::Ne => Integer::truth(a != b),
        BinaryOp::And => Integer::truth(a != 0.0 && b != 0.0),
        BinaryOp::Or => Integer::truth(a != 0.0 || b != 0.0),
        _ => return None,
    })
}
