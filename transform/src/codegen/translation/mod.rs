//! Writes the schedule's tree in the IR: loops that have no bounds yet, around statements that have their domains.

mod actions;

use super::buffers::{Place as BufferPlace, Storage};
use super::lowering::{CopyNest, Lowering};
use crate::geometry::Var;
use crate::ir::{
    Array, Block, Builder, Function, Group, Loop, Member, Op, Param, Place, Role, Runtime, Source, Statement, Stride,
};
use crate::model::{self, Action, AliasClass, ArrayId, Index, Reduction};
use crate::print::Purpose;
use crate::schedule::{Node, Schedule, UnrollFactor, sites};
use crate::settings::Reordering;
use crate::types::Scalar;

pub fn translate(lowering: &Lowering) -> Function {
    let Lowering { kernel, schedule, buffers, .. } = lowering;
    let mut function = Function::new(lowering.settings.isa, kernel.model);
    function.context = kernel.context.clone();
    function.approximates =
        schedule.options.approximates && super::frame::freedom(lowering).reorders == Reordering::All;
    function.factor_limit = schedule.options.factor_limit;
    let passed = kernel.params.iter().map(|param| {
        let ty = if param.role == model::Role::Index { Scalar::Long } else { param.ty };
        Param { name: param.name.clone(), ty: ty.into(), derived: None }
    });
    let derived = buffers.derived.iter().map(|(_, value)| Index::from(value));
    let derived = derived.map(|value| Param { name: "extent".into(), ty: Scalar::Long.into(), derived: Some(value) });
    function.params = passed.chain(derived).collect();
    function.counters = vec!["unused".into(); schedule.loop_vars as usize];
    function.arrays =
        buffers.arrays.iter().zip(0..).map(|(storage, at)| array(lowering, ArrayId(at), storage)).collect();

    // A trial charges its time to the outermost nodes of the source.
    let source = Schedule::of(kernel);
    let parts: Vec<usize> = sites(&source.body).iter().map(|site| site.path[0]).collect();
    let has_laps = lowering.purpose == Purpose::Trial && !kernel.is_one_small_block();
    function.body = Builder::new(&mut function).body(|builder| {
        declare(lowering, builder, &[]);
        for (place, outermost) in schedule.body.iter().enumerate() {
            node(lowering, builder, outermost, &[place], None);
            let first = lowering.sites.iter().position(|site| site.path[0] == place);
            if let Some(statement) = first.filter(|_| has_laps) {
                builder.effect(Op::Runtime(Runtime::Lap(parts[statement])), &[]);
            }
        }
    });
    function
}

fn array(Lowering { kernel, .. }: &Lowering, id: ArrayId, storage: &Storage) -> Array {
    let modelled = kernel.arrays.get(id.0);
    let others = (0..kernel.arrays.len()).map(ArrayId).filter(|&other| modelled.is_some() && other != id);
    Array {
        name: storage.name.clone(),
        element: storage.element,
        strides: storage.dims.iter().map(|dim| Stride { length: dim.stride.clone(), is_table: dim.is_table }).collect(),
        place: match &storage.place {
            BufferPlace::Argument => Place::Argument { is_written: kernel[id].written },
            BufferPlace::Stack(length) => Place::Stack(*length),
            BufferPlace::Heap(extents) => Place::Heap { extents: extents.clone(), copies: 1 },
        },
        is_scalar: modelled.is_some_and(|array| array.memory().is_none() && array.is_local_scalar()),
        interval: kernel.intervals.get(&id).copied(),
        member: modelled.filter(|_| storage.place == BufferPlace::Argument).and_then(|array| {
            let memory = array.memory()?;
            Some(Member { family: memory.family, offset: memory.member_offset? })
        }),
        overlaps: others.filter(|&other| kernel.may_alias_unchecked(id, other)).collect(),
    }
}

fn with_observed_stores(builder: &mut Builder, block: Block) -> Block {
    builder.rebuilt(block, &mut |builder, outermost| {
        builder.rewrite(outermost, &mut |builder, instr| {
            instr.stored().into_iter().for_each(|value| builder.effect(Op::Observe, &[value]));
            builder.push(instr);
        });
    })
}

/// Whether a node has no loop but those that are unrolled, as a short one over an element's members is.
fn is_straight(node: &Node) -> bool {
    match node {
        Node::Leaf(_) => true,
        Node::Loop(head, nodes) => matches!(head.unroll, UnrollFactor::Unrolled(2..)) && nodes.iter().all(is_straight),
    }
}

fn declare(lowering: &Lowering, builder: &mut Builder, path: &[usize]) {
    lowering.locals.get(path).into_iter().flatten().for_each(|&array| builder.effect(Op::Declare(array), &[]));
}

/// `vector` is the counter of the loop that holds the node, if that is a vector loop with a straight body.
fn node(lowering: &Lowering, builder: &mut Builder, this: &Node, path: &[usize], vector: Option<Var>) {
    lowering.before.get(path).into_iter().flatten().for_each(|copy| copy_nest(builder, copy, 0));
    match this {
        Node::Leaf(leaf) if !lowering.runs(leaf.statement) => {}
        Node::Leaf(leaf) => {
            let action = &lowering.actions[leaf.statement];
            let block = match vector.and_then(|counter| reorderable(lowering, action, counter)) {
                Some(reduction) => actions::accumulation(builder, &reduction),
                None => actions::action(
                    builder,
                    vector.and_then(|it| as_test_and_update(action, it)).as_ref().unwrap_or(action),
                ),
            };
            let modelled = &lowering.kernel.statements[leaf.statement];
            let is_observed = modelled.is_overwritten && super::frame::freedom(lowering).reorders != Reordering::All;
            let block = if is_observed { with_observed_stores(builder, block) } else { block };
            let source = Source { statement: leaf.statement, line: modelled.line };
            let is_scalar = || lowering.sites[leaf.statement].loops.iter().all(|head| !head.unroll.is_vector());
            let skips_ahead = lowering.schedule.options.vectorizes_searches && is_scalar();
            let statement =
                Statement { source: Some(source), domain: leaf.domain.clone(), skips_ahead, is_guarded: false };
            builder.region(Op::Statement(statement.into()), &[], block);
        }
        Node::Loop(head, nodes) => {
            let vector = Some(head.var).filter(|_| head.unroll.is_vector() && nodes.iter().all(is_straight));
            let body = builder.body(|builder| {
                declare(lowering, builder, path);
                for (place, inner) in nodes.iter().enumerate() {
                    node(lowering, builder, inner, &[path, &[place]].concat(), vector);
                }
            });
            let hazards = lowering.schedule.hazards.iter().filter(|hazard| hazard.path == path);
            let this = Loop {
                threads: head.threads,
                is_aligned: head.is_aligned,
                prefetch: head.prefetch,
                hazards: hazards.map(|hazard| hazard.pairs.clone()).collect(),
                ..plain_loop(builder, head.var, &head.name.to_string(), head.unroll)
            };
            builder.region(Op::Loop(this.into()), &[], body);
        }
    }
    lowering.after.get(path).into_iter().flatten().for_each(|copy| copy_nest(builder, copy, 0));
}

/// The action as a reduction whose terms the loop over `counter` may take in any order.
fn reorderable<'a>(lowering: &Lowering, action: &'a Action, counter: Var) -> Option<Reduction<'a>> {
    let reduction = action.as_reduction()?;
    // A variable can be written even in a call where the source's condition never holds.
    let is_variable = lowering.kernel.arrays.get(reduction.target.array.0).is_some_and(|array| {
        array.is_local_scalar() && array.memory().is_none_or(|memory| memory.identity == AliasClass::Hidden)
    });
    let is_touched = is_variable || action.certain_elements().any(|(element, _)| element == reduction.target);
    let is_free = reduction.may_reorder(super::frame::freedom(lowering)) && reduction.term.ty != Scalar::LongDouble;
    (is_touched && is_free && !reduction.target.mentions(counter)).then_some(reduction)
}

/// `if (x > m) m = x` for `m = x > m ? x : m`, which a vector of `counter` can then test for all its lanes at once.
fn as_test_and_update(action: &Action, counter: Var) -> Option<Action> {
    let Action::Assign(target, model::Value { op: model::Op::Select(condition, term, kept), .. }) = action else {
        return None;
    };
    let is_kept = matches!(&kept.op, model::Op::Load(element) if element == target) && !target.mentions(counter);
    let update = || vec![Action::Assign(target.clone(), model::Value::clone(term))];
    is_kept.then(|| Action::If(model::Value::clone(condition), update(), Vec::new()))
}

/// The loops of a copy from this depth inwards.
fn copy_nest(builder: &mut Builder, copy: &CopyNest, depth: usize) {
    let Some((counter, name, unroll)) = copy.loops.get(depth) else {
        let block = actions::action(builder, &copy.action);
        let statement = Statement { domain: copy.domain.clone(), ..Statement::default() };
        return builder.region(Op::Statement(statement.into()), &[], block);
    };
    let role = if depth == 0 { copy.role } else { Role::Main };
    let this = Loop { role, ..plain_loop(builder, *counter, name, *unroll) };
    let body = builder.body(|builder| copy_nest(builder, copy, depth + 1));
    builder.region(Op::Loop(this.into()), &[], body);
}

fn plain_loop(function: &mut Function, counter: Var, name: &str, unroll: UnrollFactor) -> Loop {
    let Var::Loop(number) = counter else { unreachable!("{counter:?} counts a loop") };
    let count = function.counters.len().max(number as usize + 1);
    function.counters.resize(count, "unused".into());
    function.counters[number as usize] =
        name.strip_suffix(".1").map_or(name.replace('.', "_tile"), |name| format!("{name}_tile"));
    let group = match unroll {
        UnrollFactor::Unrolled(copies) => Group { counter, copies, lanes: 1, is_lockstep: false },
        UnrollFactor::Lockstep { copies, lanes } => Group { counter, copies, lanes, is_lockstep: true },
    };
    let (bounds, facts, needs, hazards) = Default::default();
    Loop {
        counter,
        group,
        role: Role::Main,
        threads: 1,
        is_shared: false,
        is_aligned: false,
        prefetch: None,
        bounds,
        facts,
        needs,
        hazards,
    }
}
