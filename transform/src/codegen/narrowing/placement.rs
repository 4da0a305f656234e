//! Puts new instructions into a function, each just after the last of its operands, so that no value waits long.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Builder, Function, Instr, Value, Values};

/// Each of `instrs` comes after those that it uses. None goes before its anchor. A constant goes before each use.
pub fn insert(function: &mut Function, instrs: Vec<Instr>, anchors: &FxHashMap<Value, Value>) {
    let mut placement = Placement::default();
    placement.number(&function.body, &mut 0);
    for instr in instrs {
        let (result, anchor) = (instr.result(), anchors.get(&instr.result()));
        let places = instr.operands.iter().chain(anchor).filter_map(|operand| placement.places.get(operand));
        match places.max().copied() {
            Some(place) => {
                placement.places.insert(result, place);
                placement.waiting.entry(place).or_default().push(instr);
            }
            None => drop(placement.constants.insert(result, instr)),
        }
    }
    let body = std::mem::take(&mut function.body);
    function.body = placement.block(&mut Builder::new(function), body);
}

#[derive(Default)]
struct Placement {
    /// The number, in the order of the text, of the old definition that each value is or follows.
    places: FxHashMap<Value, usize>,
    waiting: FxHashMap<usize, Vec<Instr>>,
    constants: FxHashMap<Value, Instr>,
}

impl Placement {
    fn number(&mut self, block: &Block, count: &mut usize) {
        self.define(&block.params, count);
        for instr in &block.instrs {
            instr.blocks.iter().for_each(|inner| self.number(inner, count));
            self.define(&instr.results, count);
        }
    }

    fn define(&mut self, values: &[Value], count: &mut usize) {
        *count += 1;
        self.places.extend(values.iter().map(|&value| (value, *count)));
    }

    fn block(&mut self, builder: &mut Builder, Block { params, instrs, yields }: Block) -> Block {
        let block = builder.block(|builder| {
            self.release(builder, &params);
            for mut instr in instrs {
                instr.blocks = instr.blocks.into_iter().map(|inner| self.block(builder, inner)).collect();
                let results = instr.results.clone();
                self.push(builder, instr);
                self.release(builder, &results);
            }
            self.with_constants(builder, &yields)
        });
        Block { params, ..block }
    }

    fn release(&mut self, builder: &mut Builder, defined: &[Value]) {
        let waiting = defined.first().and_then(|value| self.waiting.remove(&self.places[value]));
        waiting.into_iter().flatten().for_each(|instr| self.push(builder, instr));
    }

    fn push(&self, builder: &mut Builder, instr: Instr) {
        let operands = self.with_constants(builder, &instr.operands);
        builder.push(Instr { operands, ..instr });
    }

    fn with_constants(&self, builder: &mut Builder, values: &[Value]) -> Values {
        let each = |&value: &Value| match self.constants.get(&value) {
            Some(constant) => {
                let operands = self.with_constants(builder, &constant.operands);
                builder.op(constant.op.clone(), builder.ty(value), &operands)
            }
            None => value,
        };
        values.iter().map(each).collect()
    }
}
