//! Removes what nothing uses: instructions, the values that loops carry, and local arrays that are never read.
//!
//! ```text
//! %0 = load x[i]; %1 = add(%0, %0); store y[i] (%0)  =>  %0 = load x[i]; store y[i] (%0)
//! ```

use rustc_hash::FxHashSet;

use super::speculation::may_raise;
use crate::ir::{Block, Function, Instr, Op, Value, Values};
use crate::model::ErrnoSet;

/// A call that may set `errno` stays, with a `keep` if nothing uses its result.
pub fn run(function: &mut Function) {
    remove(function, &|_, _| false);
}

/// The same, but what may raise an exception stays too. Dropping it is then up to the compiler, as it is in the source.
pub fn keeping_exceptions(function: &mut Function) {
    let extremes = function.body.all_instrs().filter(|instr| matches!(instr.op, Op::Min | Op::Max));
    let pairs: FxHashSet<_> = extremes.map(|instr| (instr.operands[0], instr.operands[1])).collect();
    // A minimum or a maximum raises what the comparison that it came from does.
    let is_replaced = |instr: &Instr| match (&instr.op, &instr.operands[..]) {
        (Op::Binary(op), &[left, right]) => {
            op.is_comparison() && (pairs.contains(&(left, right)) || pairs.contains(&(right, left)))
        }
        _ => false,
    };
    remove(function, &|function, instr| may_raise(function, instr) && !is_replaced(instr));
}

fn remove(function: &mut Function, is_kept: &dyn Fn(&Function, &Instr) -> bool) {
    let mut body = std::mem::take(&mut function.body);
    let (values, arrays) = (vec![false; function.value_count()], vec![false; function.arrays.len()]);
    let mut liveness = Liveness { function, is_kept, values, arrays, has_grown: true };
    while std::mem::take(&mut liveness.has_grown) {
        liveness.mark(&body);
    }
    liveness.sweep(&mut body);
    function.body = body;
}

struct Liveness<'a> {
    function: &'a Function,
    is_kept: &'a dyn Fn(&Function, &Instr) -> bool,
    /// Whether each value is used.
    values: Vec<bool>,
    /// Whether each array is read.
    arrays: Vec<bool>,
    /// Something has become live that a walk backwards has passed already.
    has_grown: bool,
}

impl Liveness<'_> {
    fn is_used(&self, value: Value) -> bool {
        self.values[value.number()]
    }

    fn needs_keep(&self, instr: &Instr) -> bool {
        let sets_errno = || matches!(&instr.op, Op::Call(call) if ErrnoSet::of_function(call.name).any());
        sets_errno() || (self.is_kept)(self.function, instr)
    }

    /// Whether an instruction is needed, whatever its blocks hold.
    fn is_needed(&self, instr: &Instr) -> bool {
        let is_read = |array: crate::model::ArrayId| self.arrays[array.0] || !self.function[array].is_private();
        match &instr.op {
            Op::Declare(array) => is_read(*array),
            Op::Store(access) => is_read(access.element.array),
            op => op.has_effect() || instr.results.iter().any(|&result| self.is_used(result)) || self.needs_keep(instr),
        }
    }

    /// Whether the result with this number stays. A loop's counter always does.
    fn is_carried(&self, instr: &Instr, at: usize) -> bool {
        self.is_used(instr.results[at]) || instr.op.is_loop() && (at == 0 || self.is_used(instr.blocks[0].params[at]))
    }

    /// Marks what the needed instructions of a block use, and says whether it has any.
    fn mark(&mut self, block: &Block) -> bool {
        let mut is_any_needed = false;
        for instr in block.instrs.iter().rev() {
            let is_needed = match instr.blocks[..] {
                [] => self.is_needed(instr),
                _ => self.mark_blocks(instr),
            };
            if !is_needed {
                continue;
            }
            is_any_needed = true;
            for (at, operand) in instr.operands.iter().enumerate() {
                if !instr.op.is_loop() || at == instr.results.len() || self.is_carried(instr, at) {
                    self.values[operand.number()] = true;
                }
            }
            if let Op::Load(access) = &instr.op
                && self.function[access.element.array].is_private()
            {
                self.has_grown |= !std::mem::replace(&mut self.arrays[access.element.array.0], true);
            }
        }
        is_any_needed
    }

    fn mark_blocks(&mut self, instr: &Instr) -> bool {
        let mut is_needed = self.is_needed(instr);
        for block in &instr.blocks {
            // A loop's own counter does not make it needed.
            let is_wanted =
                |this: &Self, at: usize, is_needed: bool| this.is_carried(instr, at) && (at > 0 || is_needed);
            let unmarked = |this: &Self, is_needed: bool| -> Values {
                let wanted = block.yields.iter().enumerate().filter(|&(at, _)| is_wanted(this, at, is_needed));
                wanted.map(|(_, &value)| value).filter(|&value| !this.is_used(value)).collect()
            };
            unmarked(self, is_needed).into_iter().for_each(|value| self.values[value.number()] = true);
            is_needed |= self.mark(block);
            for value in unmarked(self, is_needed) {
                self.values[value.number()] = true;
                self.has_grown |= block.params.first() != Some(&value);
            }
        }
        is_needed
    }

    fn sweep(&self, block: &mut Block) {
        for mut instr in std::mem::take(&mut block.instrs) {
            instr.blocks.iter_mut().for_each(|inner| self.sweep(inner));
            if !self.is_needed(&instr) && instr.blocks.iter().all(|inner| inner.instrs.is_empty()) {
                continue;
            }
            if !instr.blocks.is_empty() {
                self.drop_unused_results(&mut instr);
            }
            let kept =
                instr.results.first().copied().filter(|&result| !self.is_used(result) && instr.blocks.is_empty());
            block.instrs.push(instr);
            block.instrs.extend(kept.map(|kept| Instr {
                results: Values::new(),
                op: Op::Keep,
                operands: [kept][..].into(),
                blocks: Vec::new(),
            }));
        }
    }

    fn drop_unused_results(&self, instr: &mut Instr) {
        let stays: Vec<bool> = (0..instr.results.len()).map(|at| self.is_carried(instr, at)).collect();
        let filter = |values: &mut Values| {
            let mut stays = stays.iter();
            values.retain(|_| stays.next().is_none_or(|stays| *stays));
        };
        filter(&mut instr.results);
        if instr.op.is_loop() {
            filter(&mut instr.operands);
        }
        instr.blocks.iter_mut().flat_map(|block| [&mut block.params, &mut block.yields]).for_each(filter);
    }
}
