//! Takes a function out of SSA: the values that a loop carries or a branch yields share a C variable.
//!
//! Values of one name that flow into each other are put together first. A walk through the function then finds each
//! one that is still needed after its variable has been assigned again, and that one is also saved in a constant.

use rustc_hash::{FxHashMap, FxHashSet};

use super::inlining::{Form, Inlining};
use crate::ir::{Block, Function, Instr, Value};

/// A variable, by one of its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub Value);

#[derive(Default)]
pub struct Variables {
    /// A forest whose roots stand for the variables.
    parents: FxHashMap<Value, Value>,
    /// For each root, the loops and branches that give it a value, by their first result. None can give it two.
    owners: FxHashMap<Value, Vec<Value>>,
    saved: FxHashSet<Value>,
}

/// The value that each variable is known to hold.
type Holding = FxHashMap<Variable, Value>;

impl Variables {
    pub fn of(function: &Function, inlining: &Inlining) -> Self {
        let mut variables = Self::default();
        variables.join_in(function, inlining, &function.body, &[]);
        variables.follow(inlining, &function.body, &mut Holding::default());
        variables
    }

    pub fn variable(&self, mut value: Value) -> Option<Variable> {
        loop {
            match *self.parents.get(&value)? {
                parent if parent == value => return Some(Variable(value)),
                parent => value = parent,
            }
        }
    }

    /// Whether a value is needed where its variable no longer holds it.
    pub fn is_saved(&self, value: Value) -> bool {
        self.saved.contains(&value)
    }

    /// Whether a value is in place already when it is passed on as `next`.
    pub fn is_in_place(&self, value: Value, next: Value) -> bool {
        self.variable(value) == self.variable(next) && !self.is_saved(value)
    }

    /// `targets` are what the block's yields become.
    fn join_in(&mut self, function: &Function, inlining: &Inlining, block: &Block, targets: &[Value]) {
        let own: FxHashSet<_> = block.instrs.iter().flat_map(|each| each.results.iter().copied()).collect();
        for instr in block.instrs.iter().filter(|instr| !inlining.is_expression(instr)) {
            for (at, &result) in instr.results.iter().enumerate() {
                let params = instr.blocks.iter().filter_map(|inner| inner.params.get(at));
                self.parents.extend(params.chain([&result]).map(|&value| (value, result)));
                self.owners.insert(result, vec![instr.results[0]]);
                if instr.op.is_loop() {
                    let first = instr.operands[at];
                    match at > 0 && is_earlier(function, inlining, first, result) {
                        true => self.join_chain(function, inlining, &own, first, result),
                        false => self.merge(function, first, result),
                    }
                }
            }
            instr.blocks.iter().for_each(|inner| self.join_in(function, inlining, inner, &instr.results));
        }
        for (&value, &target) in block.yields.iter().zip(targets) {
            self.join_chain(function, inlining, &own, value, target);
        }
        // What is left of the user's updates, such as an unrolled sum, also stays in one variable.
        for instr in block.instrs.iter().rev().filter(|instr| instr.blocks.is_empty()) {
            let Some(&last) = instr.results.first().filter(|&&last| function.name(last).is_some()) else { continue };
            let is_free = |value: Value| self.variable(value).is_none() && inlining.form(value) == Form::Named;
            let continues =
                |&&it: &&Value| own.contains(&it) && is_free(it) && is_earlier(function, inlining, it, last);
            if let Some(&earlier) = instr.operands.iter().find(continues).filter(|_| is_free(last)) {
                self.parents.insert(last, last);
                self.owners.insert(last, Vec::new());
                self.join_chain(function, inlining, &own, earlier, last);
            }
        }
    }

    /// Has a block compute one of its `own` values in the variable of `result`, and before it those of the same name.
    fn join_chain(
        &mut self,
        function: &Function,
        inlining: &Inlining,
        own: &FxHashSet<Value>,
        value: Value,
        result: Value,
    ) {
        let mut next = Some(value);
        while let Some(value) = next.take() {
            if self.variable(value).is_some() {
                self.merge(function, value, result);
            } else if own.contains(&value) && inlining.form(value) != Form::Repeated {
                self.parents.insert(value, result);
                let operands = function.parts(value).map_or(&[][..], |(_, operands)| operands);
                next = operands.iter().copied().find(|&operand| is_earlier(function, inlining, operand, result));
            }
        }
    }

    fn merge(&mut self, function: &Function, value: Value, result: Value) {
        let (Some(Variable(old)), Some(Variable(new))) = (self.variable(value), self.variable(result)) else { return };
        let is_apart = self.owners[&new].iter().any(|owner| self.owners[&old].contains(owner));
        if !is_apart && function.name(old) == function.name(new) {
            let owners = self.owners.remove(&new).into_iter().flatten();
            self.owners.entry(old).or_default().extend(owners);
            self.parents.insert(new, old);
        }
    }

    fn read(&mut self, value: Value, holding: &Holding) {
        if self.variable(value).is_some_and(|variable| holding.get(&variable) != Some(&value)) {
            self.saved.insert(value);
        }
    }

    fn assign(&self, values: &[Value], holding: &mut Holding) {
        holding.extend(values.iter().filter_map(|&value| Some((self.variable(value)?, value))));
    }

    /// Copies values to the variables of `nexts`, one after another.
    fn pass(&mut self, values: &[Value], nexts: &[Value], holding: &mut Holding) {
        for (&value, &next) in values.iter().zip(nexts) {
            self.read(value, holding);
            holding.extend(self.variable(next).map(|variable| (variable, value)));
        }
    }

    fn follow(&mut self, inlining: &Inlining, block: &Block, holding: &mut Holding) {
        for instr in &block.instrs {
            if inlining.is_expression(instr) || instr.blocks.is_empty() {
                let yields = instr.all_instrs().flat_map(|inner| &inner.blocks).flat_map(|arm| &arm.yields);
                instr
                    .all_instrs()
                    .flat_map(|inner| &inner.operands)
                    .chain(yields)
                    .for_each(|&value| self.read(value, holding));
            } else {
                self.follow_blocks(inlining, instr, holding);
            }
            self.assign(&instr.results, holding);
        }
    }

    fn follow_blocks(&mut self, inlining: &Inlining, instr: &Instr, holding: &mut Holding) {
        let results = instr.all_instrs().flat_map(|inner| &inner.results);
        let assigned: FxHashSet<_> = results.filter_map(|&result| self.variable(result)).collect();
        let is_branch = instr.blocks.len() > 1;
        if instr.op.is_loop() {
            self.pass(&instr.operands, &instr.results, holding);
        }
        let before: Vec<_> =
            assigned.iter().filter_map(|&variable| Some((variable, holding.remove(&variable)?))).collect();
        for block in &instr.blocks {
            holding.extend(before.iter().copied().filter(|_| is_branch));
            self.assign(&block.params, holding);
            // A branch's condition, or a loop's end, which is read before each trip.
            instr.operands.last().into_iter().for_each(|&last| self.read(last, holding));
            self.follow(inlining, block, holding);
            self.pass(&block.yields, &instr.results, holding);
            for variable in &assigned {
                holding.remove(variable);
            }
        }
    }
}

/// Whether `value` is an earlier value of the same variable as `later`, which nothing else needs.
fn is_earlier(function: &Function, inlining: &Inlining, value: Value, later: Value) -> bool {
    function.name(value) == function.name(later)
        && function.ty(value) == function.ty(later)
        && inlining.uses(value) == 1
}
