//! Finds the values that need no name, so that the C has expressions again.

use rustc_hash::FxHashSet;

use crate::ir::{Block, Function, Instr, Op, Value};

/// An index of up to this size is written again at each use.
const SMALL_INDEX: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A constant or a small index, which is written at each use.
    Repeated,
    /// It is written into its one use, which is in its own block.
    Inlined,
    /// It has a statement of its own. The user's variables do, which also keeps unrolled sums next to their loads.
    Named,
}

pub struct Inlining {
    forms: Vec<Form>,
    uses: Vec<u32>,
    /// The results of the branches that are written with `?:`, `&&` or `||`.
    conditionals: FxHashSet<Value>,
}

impl Inlining {
    pub fn of(function: &Function) -> Self {
        let count = function.value_count();
        let mut census = Census { uses: vec![0; count], homes: vec![0; count], is_local: vec![true; count], blocks: 0 };
        census.block(&function.body);
        let mut inlining =
            Self { forms: vec![Form::Named; count], uses: census.uses, conditionals: FxHashSet::default() };
        inlining.block(function, &function.body, &census.is_local);
        inlining
    }

    pub fn form(&self, value: Value) -> Form {
        self.forms[value.number()]
    }

    pub fn uses(&self, value: Value) -> u32 {
        self.uses[value.number()]
    }

    /// Whether an instruction is written as an expression, and not as a statement with blocks.
    pub fn is_expression(&self, instr: &Instr) -> bool {
        matches!(instr.results[..], [result] if instr.blocks.is_empty() || self.conditionals.contains(&result))
    }

    fn block(&mut self, function: &Function, block: &Block, is_local: &[bool]) {
        for instr in &block.instrs {
            instr.blocks.iter().for_each(|inner| self.block(function, inner, is_local));
            let &[result] = &instr.results[..] else { continue };
            let is_unnamed = |inner: &Instr| self.is_expression(inner) && self.form(inner.results[0]) != Form::Named;
            if instr.op == Op::If && instr.blocks.iter().flat_map(|arm| &arm.instrs).all(is_unnamed) {
                self.conditionals.insert(result);
            }
            let is_repeated = match &instr.op {
                Op::Int(_) | Op::Float(_) | Op::Param(_) => true,
                Op::Index(index) => index.size() <= SMALL_INDEX,
                Op::Splat => matches!(function.parts(instr.operands[0]), Some((Op::Int(_) | Op::Float(_), _))),
                _ => false,
            };
            let is_single = self.uses(result) == 1 && is_local[result.number()] && function.name(result).is_none();
            self.forms[result.number()] = match () {
                _ if is_repeated => Form::Repeated,
                _ if is_single && self.is_expression(instr) && !instr.op.has_effect() => Form::Inlined,
                _ => Form::Named,
            };
        }
    }
}

/// For each value, how often it is used, the number of its block, and whether all its uses are in that.
struct Census {
    uses: Vec<u32>,
    homes: Vec<u32>,
    is_local: Vec<bool>,
    blocks: u32,
}

impl Census {
    fn block(&mut self, block: &Block) {
        self.blocks += 1;
        let own = self.blocks;
        for instr in &block.instrs {
            self.note(&instr.operands, own);
            instr.blocks.iter().for_each(|inner| self.block(inner));
            instr.results.iter().for_each(|result| self.homes[result.number()] = own);
        }
        self.note(&block.yields, own);
    }

    fn note(&mut self, values: &[Value], block: u32) {
        for number in values.iter().map(|value| value.number()) {
            self.uses[number] += 1;
            self.is_local[number] &= self.homes[number] == block;
        }
    }
}
