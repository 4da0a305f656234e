//! Skips a loop that the source's `if` would skip.
//!
//! ```text
//! range l { if %taken[j] { S } }  =>  if any(%taken[j]) { range l { if %taken[j] { S } } }
//! ```
//!
//! The model puts the condition on each statement, so that the loops can be reordered.

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{Context, moving_vars, statements};
use super::scalar_replacement::unless_empty;
use super::speculation::may_trap;
use crate::ir::{Array, Block, Builder, Function, Instr, Op, Range, Type};
use crate::model::Element;
use crate::types::Scalar;

/// The operations of a condition, each with the types of its results and the places of its operands among them.
/// Conditions of one shape compute the same.
type Shape = Vec<(Op, Vec<Type>, Vec<usize>)>;

pub fn run(function: &mut Function) {
    let context = Context::of(function);
    function.rebuild(|builder, instr| visit(builder, instr, &context, &[]));
}

/// `tested` are the conditions that a test around the instruction has found to hold in some iteration under way.
fn visit(builder: &mut Builder, instr: Instr, context: &Context, tested: &[Shape]) {
    let conditions = matches!(instr.op, Op::Range(_)).then(|| conditions(builder, &instr, context)).flatten();
    let Some(conditions) = conditions.filter(|conditions| conditions.iter().any(|(shape, _)| !tested.contains(shape)))
    else {
        return context.descend(builder, instr, &mut |builder, inner, context| visit(builder, inner, context, tested));
    };
    unless_empty(builder, instr, |builder, range| {
        let flag = Element::scalar(builder.add_array(Array::local("is_taken", Scalar::Bool, &[])));
        let set = |builder: &mut Builder, value: bool| {
            let value = builder.int(Scalar::Bool, value.into());
            builder.store(flag.clone(), value);
        };
        builder.effect(Op::Declare(flag.array), &[]);
        set(builder, false);
        for (_, condition) in &conditions {
            builder.statement(|builder| {
                let copy = builder.copy(condition, &[]);
                let holds = builder.splice(copy)[0];
                builder.when(holds, |builder| set(builder, true));
            });
        }
        let tested: Vec<_> = tested.iter().cloned().chain(conditions.into_iter().map(|(shape, _)| shape)).collect();
        let is_taken = builder.load(flag, 1);
        builder.when(is_taken, |builder| {
            context.descend(builder, range, &mut |builder, inner, context| visit(builder, inner, context, &tested));
        });
    });
}

/// Conditions without which a range does nothing, each as a block that yields it. They do not change while it runs.
fn conditions(function: &Function, range: &Instr, outside: &Context) -> Option<Vec<(Shape, Block)>> {
    let Op::Range(attributes) = &range.op else { return None };
    let mut conditions: Vec<(Shape, Block)> = Vec::new();
    let mut owners = Vec::new();
    for (statement, instr) in statements(range.all_instrs()) {
        let (last, before) = instr.blocks[0].instrs.split_last()?;
        if last.op != Op::If || !last.blocks[1].instrs.is_empty() {
            return None;
        }
        let block = Block { instrs: before.to_vec(), yields: last.operands.clone(), ..Block::default() };
        let shape = shape(function, &block);
        if conditions.iter().all(|(known, _)| *known != shape) {
            conditions.push((shape, block));
            owners.push(statement);
        }
    }
    let (moving, Range { counter, .. }) = (moving_vars(range), &**attributes);
    let written: FxHashSet<_> =
        range.all_instrs().filter(|it| it.op.writes()).filter_map(|it| Some(it.op.element()?.array)).collect();
    let is_fixed = |instr: &Instr| {
        let is_settled = |element: &Element| function[element.array].is_scalar && !written.contains(&element.array);
        !instr.op.any_var(&|var| var == *counter || moving.contains(&var))
            && instr.op.element().is_none_or(is_settled)
            && !instr.op.has_effect()
            && !may_trap(function, instr)
    };
    let is_testable = conditions.iter().all(|(_, block)| block.all_instrs().all(is_fixed)) && {
        let inside = outside.inside(&range.op);
        owners.iter().all(|statement| inside.always_runs(statement))
    };
    is_testable.then_some(conditions)
}

fn shape(function: &Function, block: &Block) -> Shape {
    let results = block.all_instrs().flat_map(|instr| &instr.results);
    let places: FxHashMap<_, _> = results.zip(0..).collect();
    let used = |instr: &Instr| {
        let yields = instr.blocks.iter().flat_map(|arm| &arm.yields);
        (
            instr.op.clone(),
            instr.results.iter().map(|&result| function.ty(result)).collect(),
            instr.operands.iter().chain(yields).map(|value| places[value]).collect(),
        )
    };
    block.all_instrs().map(used).chain([(Op::If, Vec::new(), vec![places[&block.yields[0]]])]).collect()
}
