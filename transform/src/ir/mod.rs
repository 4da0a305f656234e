//! The back end's intermediate representation: structured SSA.
//!
//! A [`Block`] is a list of instructions, and an instruction may hold blocks of its own. Values pass into a block as its
//! parameters and out as its yields. Subscripts, bounds and tests on counters stay polynomials, so that the model can
//! still reason about them. `text.rs` describes the text form.

mod arrays;
mod builder;
mod op;
mod parse;
mod text;
mod verify;

use std::sync::Arc;

use smallvec::SmallVec;

use crate::geometry::{Polyhedron, Var};
use crate::model::{ArrayId, Index};
use crate::settings::Isa;
use crate::targets::Target;
use crate::types::DataModel;
pub(crate) use crate::types::ValueType as Type;
pub use arrays::{Array, Member, Place, Stride};
pub use builder::Builder;
pub use op::{Access, Call, For, ForKind, Group, Loop, Op, Range, Role, Runtime, Source, Statement};
pub use parse::ParseError;
pub use text::identifier;
pub use verify::Malformed;

/// The number of the lane, in an index that is computed for a whole vector.
pub const LANE: Var = Var::Query;

/// The variable for the first of the iterations that a loop is taking together.
pub fn group_start(counter: Var) -> Var {
    counter.other()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

pub type Values = SmallVec<[Value; 4]>;

impl Value {
    /// Its place in a table of [`Function::value_count`] entries.
    pub fn number(self) -> usize {
        self.0 as usize
    }
}

pub struct Function {
    pub isa: Isa,
    pub model: DataModel,
    /// Functions of libm may be computed within a stated error.
    pub approximates: bool,
    /// Vector loops get a second version, for factors of at most this magnitude.
    pub factor_limit: Option<u32>,
    /// By the number in [`Var::Param`].
    pub params: Vec<Param>,
    /// The name of each loop, by the number in [`Var::Loop`].
    pub counters: Vec<String>,
    pub arrays: Vec<Array>,
    /// What the guard has established about the parameters.
    pub context: Polyhedron,
    pub body: Block,
    values: Vec<ValueData>,
}

pub struct Param {
    pub name: String,
    pub ty: Type,
    /// Its value in terms of earlier parameters, unless the caller passes it.
    pub derived: Option<Index>,
}

#[derive(Clone)]
struct ValueData {
    ty: Type,
    /// The variable of which it is a value.
    name: Option<Arc<str>>,
    definition: Option<Definition>,
}

/// How an instruction that holds no block computes its result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    pub op: Op,
    pub operands: Values,
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub params: Values,
    pub instrs: Vec<Instr>,
    pub yields: Values,
}

#[derive(Clone, Debug)]
pub struct Instr {
    pub results: Values,
    pub op: Op,
    pub operands: Values,
    pub blocks: Vec<Block>,
}

impl Function {
    pub fn new(isa: Isa, model: DataModel) -> Self {
        let (params, counters, arrays, values) = Default::default();
        let (context, body) = Default::default();
        Self { isa, model, approximates: false, factor_limit: None, params, counters, arrays, context, body, values }
    }

    pub fn target(&self) -> &'static Target {
        Target::of(self.isa)
    }

    /// How many values have been made, those that are gone included.
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// How often each value is used, by its number.
    pub fn use_counts(&self) -> Vec<u32> {
        let mut uses = vec![0; self.value_count()];
        self.body.all_instrs().flat_map(Instr::inputs).for_each(|value| uses[value.number()] += 1);
        uses
    }

    pub fn new_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData { ty, name: None, definition: None });
        Value(self.values.len() as u32 - 1)
    }

    /// A new value with the name of an old one.
    pub fn value_like(&mut self, old: Value, ty: Type) -> Value {
        let new = self.new_value(ty);
        self.values[new.number()].name = self.values[old.number()].name.clone();
        new
    }

    /// New values with the names and types of old ones.
    pub fn values_like(&mut self, old: &[Value]) -> Values {
        old.iter().map(|&old| self.value_like(old, self.ty(old))).collect()
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value.number()].ty
    }

    pub fn set_type(&mut self, value: Value, ty: Type) {
        self.values[value.number()].ty = ty;
    }

    /// The size of one lane.
    pub fn lane_bytes(&self, value: Value) -> u32 {
        self.model.bytes(self.ty(value).scalar)
    }

    pub fn bytes(&self, value: Value) -> u32 {
        self.ty(value).bytes(&self.model)
    }

    pub fn name(&self, value: Value) -> Option<&str> {
        self.values[value.number()].name.as_deref()
    }

    /// A value keeps the first name that it gets.
    pub fn set_name(&mut self, value: Value, name: &str) {
        self.values[value.number()].name.get_or_insert_with(|| name.into());
    }

    /// `None` for a block's parameter, or a result of an instruction that holds blocks.
    pub fn definition(&self, value: Value) -> Option<&Definition> {
        self.values[value.number()].definition.as_ref()
    }

    /// The operation and operands that give a value, in a form that suits a `match`.
    pub fn parts(&self, value: Value) -> Option<(&Op, &[Value])> {
        self.definition(value).map(|definition| (&definition.op, definition.operands.as_slice()))
    }

    /// The whole number that a value is, in every lane.
    pub fn constant(&self, value: Value) -> Option<i128> {
        match self.parts(value)? {
            (Op::Int(number), _) => Some(*number),
            (Op::Splat, &[scalar]) => self.constant(scalar),
            _ => None,
        }
    }

    /// A value without the conversions around it that only change its signedness.
    pub fn uncast(&self, value: Value) -> Value {
        match self.parts(value) {
            Some((Op::Convert, &[operand]))
                if self.ty(value).is_integer()
                    && self.ty(operand).is_integer()
                    && self.bytes(value) == self.bytes(operand) =>
            {
                self.uncast(operand)
            }
            _ => value,
        }
    }

    /// The name of a loop's counter, or of the start of its group.
    pub fn counter_name(&self, counter: Var) -> &str {
        let (Var::Loop(number) | Var::OtherLoop(number)) = counter else { unreachable!("{counter:?} is no counter") };
        &self.counters[number as usize]
    }
}

impl std::ops::Index<ArrayId> for Function {
    type Output = Array;

    fn index(&self, array: ArrayId) -> &Array {
        &self.arrays[array.0]
    }
}

impl Block {
    /// Its instructions at every depth, in the order of the text.
    pub fn all_instrs(&self) -> AllInstrs<'_> {
        AllInstrs(vec![self.instrs.iter()])
    }
}

impl Instr {
    /// Its only result.
    pub fn result(&self) -> Value {
        assert_eq!(self.results.len(), 1, "`{}` must have one result", self.op.name());
        self.results[0]
    }

    /// Itself and the instructions in its blocks at every depth, in the order of the text.
    pub fn all_instrs(&self) -> AllInstrs<'_> {
        AllInstrs(vec![std::slice::from_ref(self).iter()])
    }

    /// Its operands, and what its own blocks yield.
    pub fn inputs(&self) -> impl Iterator<Item = &Value> {
        self.operands.iter().chain(self.blocks.iter().flat_map(|block| &block.yields))
    }

    /// The values in the subscripts of an access.
    pub fn data(&self) -> &[Value] {
        &self.operands[..self.op.access().map_or(0, |access| access.data)]
    }

    /// The value that a store writes, or that an accumulation adds.
    pub fn stored(&self) -> Option<Value> {
        self.op.writes().then(|| self.operands[self.data().len()])
    }

    /// The value that an access moves.
    pub fn accessed(&self) -> Value {
        self.stored().unwrap_or_else(|| self.result())
    }

    /// The lanes that an access touches, unless it touches them all.
    pub fn mask(&self) -> Option<Value> {
        self.operands.get(self.op.access()?.data + usize::from(self.op.writes())).copied()
    }
}

pub struct AllInstrs<'a>(Vec<std::slice::Iter<'a, Instr>>);

impl<'a> Iterator for AllInstrs<'a> {
    type Item = &'a Instr;

    fn next(&mut self) -> Option<&'a Instr> {
        loop {
            if let Some(instr) = self.0.last_mut()?.next() {
                self.0.extend(instr.blocks.iter().rev().map(|block| block.instrs.iter()));
                return Some(instr);
            }
            self.0.pop();
        }
    }
}
