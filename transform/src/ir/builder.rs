//! Appends instructions to a block. A pass takes the old blocks apart and builds new ones with it.

use std::ops::{Deref, DerefMut};

use rustc_hash::FxHashMap;

use super::{Access, Block, Definition, Function, Instr, Op, Statement, Type, Value, Values};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::{Affine, Bound, Polyhedron, Var};
use crate::model::{Condition, Element, Index, Rounding};
use crate::types::Scalar;

pub struct Builder<'a> {
    function: &'a mut Function,
    instrs: Vec<Instr>,
    replacements: FxHashMap<Value, Value>,
}

/// Takes one instruction, whose operands are up to date, and pushes what is to stand in its place.
pub type Visit<'v> = &'v mut dyn FnMut(&mut Builder, Instr);

impl Function {
    /// Rebuilds the body. `visit` sees its outermost instructions, and decides whether to descend.
    pub fn rebuild(&mut self, mut visit: impl FnMut(&mut Builder, Instr)) {
        let body = std::mem::take(&mut self.body);
        self.body = Builder::new(self).rebuilt(body, &mut visit);
    }

    /// Rebuilds the body. `visit` sees every instruction, after those in its blocks.
    pub fn rewrite(&mut self, mut visit: impl FnMut(&mut Builder, Instr)) {
        self.rebuild(|builder, instr| builder.rewrite(instr, &mut visit));
    }
}

impl<'a> Builder<'a> {
    pub fn new(function: &'a mut Function) -> Self {
        Self { function, instrs: Vec::new(), replacements: FxHashMap::default() }
    }

    pub fn push(&mut self, instr: Instr) {
        if let ([result], []) = (&instr.results[..], &instr.blocks[..]) {
            let definition = Definition { op: instr.op.clone(), operands: instr.operands.clone() };
            self.function.values[result.number()].definition = Some(definition);
        }
        self.instrs.push(instr);
    }

    /// Has the instructions that are yet to be visited use `new` in place of `old`. It inherits any name.
    pub fn replace(&mut self, old: Value, new: Value) {
        if let Some(name) = self.function.values[old.number()].name.clone() {
            self.function.values[new.number()].name.get_or_insert(name);
        }
        self.replacements.insert(old, new);
    }

    pub fn replace_all(&mut self, old: &[Value], new: &[Value]) {
        assert_eq!(old.len(), new.len());
        old.iter().zip(new).for_each(|(&old, &new)| self.replace(old, new));
    }

    /// Applies the replacements that have been made so far.
    pub fn update(&self, values: &mut [Value]) {
        for value in values {
            while let Some(&new) = self.replacements.get(value) {
                *value = new;
            }
        }
    }

    /// A block of what `build` pushes. It gives the yields.
    pub fn block(&mut self, build: impl FnOnce(&mut Self) -> Values) -> Block {
        let outer = std::mem::take(&mut self.instrs);
        let yields = build(self);
        Block { params: Values::new(), instrs: std::mem::replace(&mut self.instrs, outer), yields }
    }

    /// A block that yields nothing.
    pub fn body(&mut self, build: impl FnOnce(&mut Self)) -> Block {
        self.block(|builder| {
            build(builder);
            Values::new()
        })
    }

    /// Visits a block's instructions into the current block, and gives its yields.
    pub fn inline(&mut self, Block { instrs, mut yields, .. }: Block, visit: Visit) -> Values {
        self.instrs.reserve(instrs.len());
        for mut instr in instrs {
            self.update(&mut instr.operands);
            visit(self, instr);
        }
        self.update(&mut yields);
        yields
    }

    /// Moves a block's instructions into the current block, and gives its yields.
    pub fn splice(&mut self, block: Block) -> Values {
        self.instrs.extend(block.instrs);
        block.yields
    }

    pub fn rebuilt(&mut self, block: Block, visit: Visit) -> Block {
        Block { params: block.params.clone(), ..self.block(|builder| builder.inline(block, visit)) }
    }

    /// An instruction with each of its blocks rebuilt.
    pub fn descended(&mut self, mut instr: Instr, visit: Visit) -> Instr {
        for block in &mut instr.blocks {
            *block = self.rebuilt(std::mem::take(block), visit);
        }
        instr
    }

    /// Pushes an instruction with each of its blocks rebuilt.
    pub fn descend(&mut self, instr: Instr, visit: Visit) {
        let instr = self.descended(instr, visit);
        self.push(instr);
    }

    /// Visits the instructions in the blocks of `instr` at every depth, and then itself.
    pub fn rewrite(&mut self, instr: Instr, visit: Visit) {
        let instr = self.descended(instr, &mut |builder, inner| builder.rewrite(inner, visit));
        visit(self, instr);
    }

    /// A copy of a block with values of its own, and with these variables replaced.
    pub fn copy(&mut self, block: &Block, values: &[(Var, Affine)]) -> Block {
        self.copy_block(block, values, &mut FxHashMap::default())
    }

    fn copy_block(&mut self, block: &Block, values: &[(Var, Affine)], copies: &mut FxHashMap<Value, Value>) -> Block {
        let fresh = |builder: &mut Self, old: &Values, copies: &mut FxHashMap<Value, Value>| -> Values {
            let new = builder.values_like(old);
            copies.extend(old.iter().copied().zip(new.iter().copied()));
            new
        };
        let mapped = |builder: &Self, old: &Values, copies: &FxHashMap<Value, Value>| -> Values {
            let mut new: Values = old.iter().map(|old| *copies.get(old).unwrap_or(old)).collect();
            builder.update(&mut new);
            new
        };
        let params = fresh(self, &block.params, copies);
        let copy = self.block(|builder| {
            for instr in &block.instrs {
                let op = if values.is_empty() { instr.op.clone() } else { instr.op.substitute(values) };
                let operands = mapped(builder, &instr.operands, copies);
                let blocks = instr.blocks.iter().map(|inner| builder.copy_block(inner, values, copies)).collect();
                let results = fresh(builder, &instr.results, copies);
                builder.push(Instr { results, op, operands, blocks });
            }
            mapped(builder, &block.yields, copies)
        });
        Block { params, ..copy }
    }

    pub fn op(&mut self, op: Op, ty: impl Into<Type>, operands: &[Value]) -> Value {
        let result = self.new_value(ty.into());
        self.push(Instr { results: Values::from_slice(&[result]), op, operands: operands.into(), blocks: Vec::new() });
        result
    }

    /// An operation whose result has the type of its last operand.
    pub fn same(&mut self, op: Op, operands: &[Value]) -> Value {
        self.op(op, self.ty(operands[operands.len() - 1]), operands)
    }

    pub fn effect(&mut self, op: Op, operands: &[Value]) {
        self.push(Instr { results: Values::new(), op, operands: operands.into(), blocks: Vec::new() });
    }

    /// An instruction that holds one block, and has no result.
    pub fn region(&mut self, op: Op, operands: &[Value], block: Block) {
        self.push(Instr { results: Values::new(), op, operands: operands.into(), blocks: vec![block] });
    }

    /// A statement of the back end's own.
    pub fn statement(&mut self, build: impl FnOnce(&mut Self)) {
        let block = self.body(build);
        self.region(Op::Statement(Statement::default().into()), &[], block);
    }

    /// Gives what the block that runs yields.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) -> Values {
        let results = self.values_like(&then.yields);
        let operands = Values::from_slice(&[condition]);
        self.push(Instr { results: results.clone(), op: Op::If, operands, blocks: vec![then, otherwise] });
        results
    }

    pub fn when(&mut self, condition: Value, build: impl FnOnce(&mut Self)) {
        let then = self.body(build);
        self.branch(condition, then, Block::default());
    }

    /// Builds under a test of the constraints, if there are any.
    pub fn within(&mut self, set: &Polyhedron, build: impl FnOnce(&mut Self)) {
        if set.constraints().is_empty() {
            return build(self);
        }
        let parts = set.constraints().iter().map(|constraint| Condition::NonNegative(constraint.into()));
        let condition = self.op(Op::Test(Condition::All(parts.collect()).into()), Scalar::Bool, &[]);
        self.when(condition, build);
    }

    /// A whole number in every lane, wrapped to fit the type.
    pub fn int(&mut self, ty: impl Into<Type>, number: i128) -> Value {
        let ty = ty.into();
        let number = if ty.is_float() { number } else { self.model.wrapped(number, ty.scalar) };
        let scalar = self.op(Op::Int(number), ty.scalar, &[]);
        self.splat(scalar, ty.lanes)
    }

    pub fn index(&mut self, index: impl Into<Index>) -> Value {
        self.op(Op::index(index), Scalar::Long, &[])
    }

    pub fn bound(&mut self, bound: &Bound) -> Value {
        let (op, parts) = match bound {
            Bound::Floor(numerator, divisor) => {
                return self.index(Index::from(numerator).quotient(*divisor, Rounding::Down));
            }
            Bound::Min(parts) => (Op::Min, parts),
            Bound::Max(parts) => (Op::Max, parts),
        };
        let parts: Vec<_> = parts.iter().map(|part| self.bound(part)).collect();
        parts.into_iter().reduce(|left, right| self.same(op.clone(), &[left, right])).expect("a bound has parts")
    }

    /// A value with so many lanes: a scalar is put in each, and a vector has them already.
    pub fn splat(&mut self, value: Value, lanes: u32) -> Value {
        let ty = self.ty(value);
        if ty.lanes == lanes { value } else { self.op(Op::Splat, ty.with_lanes(lanes), &[value]) }
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        self.op(Op::Extract(lane), self.ty(vector).scalar, &[vector])
    }

    /// Vectors laid end to end. Their number is a power of two.
    pub fn concat(&mut self, parts: &[Value]) -> Value {
        if let [only] = parts {
            return *only;
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.concat(low), self.concat(high));
        self.op(Op::Concat, self.ty(low).with_lanes(2 * self.ty(low).lanes), &[low, high])
    }

    /// One of a vector's equal parts, whose `count` is a power of two.
    pub fn part(&mut self, vector: Value, number: u32, count: u32) -> Value {
        if count == 1 {
            return vector;
        }
        let (ty, rest) = (self.ty(vector), count / 2);
        let (half_type, side) = (ty.with_lanes(ty.lanes / 2), usize::from(number >= rest));
        // gcc 12 makes invalid code of the half of a cast of a vector that is built from its lanes.
        let half = match self.definition(self.uncast(vector)).cloned() {
            Some(Definition { op: op @ (Op::Build | Op::Splat), operands }) => {
                let own = operands.chunks(half_type.lanes as usize).nth(side).unwrap_or(&operands);
                let lanes: Values = own.iter().map(|&lane| self.convert(lane, ty.scalar)).collect();
                self.op(op, half_type, &lanes)
            }
            _ => self.op([Op::Low, Op::High][side].clone(), half_type, &[vector]),
        };
        self.part(half, number % rest, rest)
    }

    /// The same bytes, in lanes of another type.
    pub fn bitcast(&mut self, value: Value, scalar: Scalar) -> Value {
        let (from, lanes) = (self.ty(value), self.bytes(value) / self.model.bytes(scalar));
        match self.parts(value) {
            _ if from.lanes == lanes && from.is_integer() && !scalar.is_float() => self.convert(value, scalar),
            _ if from.scalar == scalar => value,
            Some((Op::Bitcast, &[original])) => self.bitcast(original, scalar),
            _ => self.op(Op::Bitcast, Type { scalar, lanes }, &[value]),
        }
    }

    /// The vector of these lanes of vectors of its own type, by one shuffle for each source after the first.
    pub fn shuffled(&mut self, sources: &[(Value, u32)]) -> Value {
        let (mut vector, lanes) = (sources[0].0, sources.len() as u32);
        let mut placed: Vec<_> = sources.iter().map(|&(it, lane)| (it == vector).then_some(lane)).collect();
        loop {
            let missing = placed.iter().position(Option::is_none);
            if missing.is_none() && placed.iter().copied().eq((0..lanes).map(Some)) {
                return vector;
            }
            let other = missing.map_or(vector, |at| sources[at].0);
            let mut picks: Vec<u32> = (0..lanes).collect();
            for ((pick, place), &(source, lane)) in picks.iter_mut().zip(&mut placed).zip(sources) {
                if let Some(from) = place.or((source == other).then_some(lanes + lane)) {
                    *place = Some(std::mem::replace(pick, from));
                }
            }
            vector = self.same(Op::Shuffle(picks.into()), &[vector, other]);
        }
    }

    /// In each `piece` lanes, those of the lower or the upper half of two vectors, in turn, `unit` at a time.
    pub fn zipped(&mut self, pair: [Value; 2], is_upper: bool, unit: u32, piece: u32) -> Value {
        let source = |lane: u32| {
            let (start, at) = (lane / piece * piece + u32::from(is_upper) * piece / 2, lane % piece / unit);
            (pair[at as usize % 2], start + at / 2 * unit + lane % unit)
        };
        self.shuffled(&Vec::from_iter((0..self.ty(pair[0]).lanes).map(source)))
    }

    /// A vector whose lanes `lane` computes one by one.
    pub fn by_lanes(&mut self, ty: Type, mut lane: impl FnMut(&mut Self, u32) -> Value) -> Value {
        let lanes: Vec<_> = (0..ty.lanes).map(|number| lane(self, number)).collect();
        self.op(Op::Build, ty, &lanes)
    }

    pub fn convert(&mut self, value: Value, scalar: Scalar) -> Value {
        let (from, to) = (self.ty(value), self.ty(value).with_scalar(scalar));
        match self.constant(value) {
            _ if from == to => value,
            Some(number) if !from.is_float() && (!to.is_float() || number.unsigned_abs() < 1 << 24) => {
                self.int(to, number)
            }
            _ => self.op(Op::Convert, to, &[value]),
        }
    }

    pub fn unary(&mut self, op: UnaryOp, operand: Value) -> Value {
        self.same(Op::Unary(op), &[operand])
    }

    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let ty = self.ty(left);
        self.op(Op::Binary(op), if op.is_comparison() { ty.with_scalar(Scalar::Bool) } else { ty }, &[left, right])
    }

    /// A binary operation with a whole number on its right.
    pub fn binary_with(&mut self, op: BinaryOp, left: Value, number: i128) -> Value {
        let right = self.int(self.ty(left), number);
        self.binary(op, left, right)
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.same(Op::Select, &[condition, then, otherwise])
    }

    /// A vector that is zero in the lanes that a mask leaves out.
    pub fn zeroed(&mut self, mask: Value, value: Value) -> Value {
        let zero = self.int(self.ty(value), 0);
        self.select(mask, value, zero)
    }

    pub fn any(&mut self, mask: Value) -> Value {
        self.op(Op::Any, Scalar::Bool, &[mask])
    }

    /// As [`Self::any`], for a mask that is seldom set.
    pub fn rarely_any(&mut self, mask: Value) -> Value {
        let any = self.any(mask);
        self.same(Op::Unlikely, &[any])
    }

    pub fn load(&mut self, element: Element, lanes: u32) -> Value {
        let ty = Type { scalar: self[element.array].element, lanes };
        self.op(Op::Load(Access::from(element)), ty, &[])
    }

    pub fn store(&mut self, element: Element, value: Value) {
        self.effect(Op::Store(Access::from(element)), &[value]);
    }
}

impl Deref for Builder<'_> {
    type Target = Function;

    fn deref(&self) -> &Function {
        self.function
    }
}

impl DerefMut for Builder<'_> {
    fn deref_mut(&mut self) -> &mut Function {
        self.function
    }
}
