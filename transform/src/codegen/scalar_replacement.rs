//! Keeps an element that stands still in a loop in a local variable while the loop runs.
//!
//! ```text
//!    group j { range k { c[j] += a[k] * b[k][j] } }
//! => group j { declare c.2; c.2[j - j'] = c[j]; range k { c.2[j - j'] += a[k] * b[k][j] }; c[j] = c.2[j - j'] }
//! ```
//!
//! It runs while a group's iterations share one copy of each statement, so one question to the model covers them all.
//! Promotion later turns the variable into values.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::context::{Context, moving_vars, place_in, statements};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Polyhedron, Var};
use crate::ir::{Array, Builder, ForKind, Function, Group, Instr, Op, Range, Statement};
use crate::model::{Element, ReductionOp};

/// Past this many variables for one loop, the compiler would only spill them.
const MOST_VARIABLES: u32 = 64;

pub fn run(function: &mut Function) {
    let (context, originals) = (Context::of(function), function.arrays.len());
    function.rebuild(|builder, instr| visit(builder, instr, &context, originals));
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Written {
    Surely,
    Perhaps,
    Never,
}

/// One statement's way of touching an element.
struct Use<'a> {
    element: &'a Element,
    /// For a write, whether it happens each time that the statement runs.
    written: Option<bool>,
    /// No condition in the statement stands around it.
    is_certain: bool,
    statement: &'a Statement,
}

/// The arrays from number `originals` on are this pass's own variables.
fn visit(builder: &mut Builder, instr: Instr, context: &Context, originals: usize) {
    let descend = |builder: &mut Builder, instr: Instr| {
        context.descend(builder, instr, &mut |builder, inner, context| visit(builder, inner, context, originals));
    };
    let chosen = match instr.op {
        Op::Range(_) => worth_replacing(builder, &instr, &context.inside(&instr.op), originals),
        _ => Vec::new(),
    };
    if chosen.is_empty() {
        return descend(builder, instr);
    }
    let variables: FxHashMap<_, _> =
        chosen.iter().map(|(it, _)| (it.clone(), Arc::new(variable(builder, it, context)))).collect();
    let around = |builder: &mut Builder, range: Instr| {
        chosen.iter().for_each(|(element, _)| builder.effect(Op::Declare(variables[element].array), &[]));
        chosen.iter().for_each(|(element, _)| copy(builder, element, &variables[element], false));
        let range = builder.descended(range, &mut |builder, inner| redirect(builder, inner, &variables));
        descend(builder, range);
        for (element, written) in chosen.iter().filter(|(_, written)| *written != Written::Never) {
            // What the original leaves alone may be read-only, or be read by another thread.
            let only_if_changed = *written == Written::Perhaps && !builder[element.array].is_private();
            copy(builder, &variables[element], element, only_if_changed);
        }
    };
    if chosen.iter().all(|(element, _)| builder.is_group_local(element)) {
        around(builder, instr);
    } else {
        unless_empty(builder, instr, around);
    }
}

/// Builds only where a range has iterations. `build` gets the range, which then knows that.
pub fn unless_empty(builder: &mut Builder, instr: Instr, build: impl FnOnce(&mut Builder, Instr)) {
    match &instr.op {
        Op::Range(range) if range.may_be_empty => {
            let op = Op::Range(Range { may_be_empty: false, ..Range::clone(range) }.into());
            let runs = builder.binary(BinaryOp::Lt, instr.operands[0], instr.operands[1]);
            builder.when(runs, |builder| build(builder, Instr { op, ..instr }));
        }
        _ => build(builder, instr),
    }
}

fn groups_of<'a>(element: &'a Element, context: &'a Context) -> impl Iterator<Item = &'a Group> {
    context.lockstep().filter(|group| element.mentions(group.counter))
}

/// A new variable, with an element for each iteration under way that has its own. The lanes are next to each other.
fn variable(function: &mut Function, element: &Element, context: &Context) -> Element {
    let mut groups: Vec<_> = groups_of(element, context).collect();
    groups.sort_by_key(|group| group.lanes > 1);
    let (old, extents) = (&function[element.array], Vec::from_iter(groups.iter().map(|group| group.width())));
    let array = Array { interval: old.interval, ..Array::local(&old.name, old.element, &extents) };
    Element { array: function.add_array(array), subscripts: groups.into_iter().map(place_in).collect() }
}

fn redirect(builder: &mut Builder, mut instr: Instr, variables: &FxHashMap<Element, Arc<Element>>) {
    if let Some(access) = instr.op.access_mut()
        && let Some(variable) = variables.get(&*access.element)
    {
        access.element = variable.clone();
    }
    builder.descend(instr, &mut |builder, inner| redirect(builder, inner, variables));
}

fn copy(builder: &mut Builder, from: &Element, to: &Element, only_if_changed: bool) {
    builder.statement(|builder| {
        let new = builder.load(from.clone(), 1);
        if !only_if_changed {
            return builder.store(to.clone(), new);
        }
        let old = builder.load(to.clone(), 1);
        let (ty, bits) = (builder.ty(new), builder.ty(new).bits(&builder.model));
        let [old_bits, new_bits] =
            [old, new].map(|it| if ty.is_float() { builder.op(Op::Bitcast, bits, &[it]) } else { it });
        let has_changed = builder.binary(BinaryOp::Ne, old_bits, new_bits);
        builder.when(has_changed, |builder| builder.store(to.clone(), new));
    });
}

fn uses(range: &Instr) -> Vec<Use<'_>> {
    let (mut all, mut seen) = (Vec::new(), FxHashSet::default());
    for (statement, instr) in statements(range.all_instrs()) {
        // The copies of a source statement in one range are all alike, until this pass has been through that range.
        if statement.source.is_some_and(|source| !seen.insert(source)) {
            continue;
        }
        for outermost in &instr.blocks[0].instrs {
            for access in outermost.all_instrs() {
                let Some(element) = access.op.element() else { continue };
                let is_conditional = matches!(access.op, Op::Accumulate(_, ReductionOp::Least | ReductionOp::Greatest));
                let is_certain = std::ptr::eq(access, outermost);
                all.push(Use {
                    element,
                    written: access.op.writes().then_some(is_certain && !is_conditional),
                    is_certain,
                    statement,
                });
            }
        }
    }
    all
}

/// The elements to replace, the written ones first. `context` is inside the range.
fn worth_replacing(function: &Function, range: &Instr, context: &Context, originals: usize) -> Vec<(Element, Written)> {
    let mut declared = FxHashSet::default();
    for instr in range.all_instrs() {
        match &instr.op {
            Op::Parallel(_) => return Vec::new(),
            Op::For(this) if this.kind == ForKind::Shared => return Vec::new(),
            Op::Declare(array) => drop(declared.insert(*array)),
            _ => {}
        }
    }
    let (moving, uses) = (moving_vars(range), uses(range));
    let stands_still = |element: &Element| {
        let array = &function[element.array];
        let moves = |var: Var| moving.contains(&var) || matches!(var, Var::Local(_));
        element.array.0 < originals
            && !array.is_variable()
            && array.element != crate::types::Scalar::LongDouble
            && !declared.contains(&element.array)
            && element.subscripts.iter().all(|subscript| !subscript.any_var(&moves) && !subscript.has_choice())
    };
    let mut candidates: BTreeMap<&Element, Written> = BTreeMap::new();
    let mut always_runs = FxHashMap::default();
    // A statement of the back end's may lie in a branch or an inner loop that its domain does not show.
    let shows_existence = |used: &&Use| used.is_certain && used.statement.source.is_some();
    for used in uses.iter().filter(shows_existence).filter(|used| stands_still(used.element)) {
        if *always_runs.entry(&used.statement.domain).or_insert_with(|| context.always_runs(used.statement)) {
            let written = candidates.entry(used.element).or_insert(Written::Never);
            *written = if used.written == Some(true) { Written::Surely } else { *written };
        }
    }
    for used in uses.iter().filter(|used| used.written.is_some()) {
        candidates.entry(used.element).and_modify(|written| *written = Written::Perhaps.min(*written));
    }
    let mut candidates: Vec<_> = candidates.into_iter().collect();
    candidates.sort_by_key(|(_, written)| *written);
    let mut count = 0;
    candidates.retain(|&(element, written)| {
        let is_written = written != Written::Never;
        let is_chosen =
            (is_written || count < MOST_VARIABLES) && is_alone(function, element, is_written, &uses, context);
        count += if is_chosen { groups_of(element, context).map(|group| group.copies).product() } else { 0 };
        is_chosen
    });
    candidates.into_iter().map(|(element, written)| (element.clone(), written)).collect()
}

/// Whether no other spelling reaches the element, in any iteration under way, with one of the two a write.
fn is_alone(function: &Function, element: &Element, is_written: bool, uses: &[Use], context: &Context) -> bool {
    let peers: Vec<_> = context.lockstep().zip((0..).map(Var::OtherLocal)).collect();
    let peer = |var: Var| peers.iter().find(|(group, _)| group.counter == var).map(|(_, peer)| Affine::from(*peer));
    let in_peer = |value: &Affine| value.substitute(&peer);
    let both: Polyhedron = context.facts.with_all(peers.iter().flat_map(|(group, peer)| group.holds(*peer)));
    let meeting = |other: &Element| element.alias_set(other, &in_peer, &both);
    let is_shared = |group: &Group| !meeting(element).implies(&(in_peer(&group.counter.into()) - group.counter));
    let is_apart = |other: &Use| match other.element.array == element.array {
        true => other.element == element || meeting(other.element).and(&other.statement.domain.map(in_peer)).is_empty(),
        false => !function.may_overlap(element.array, other.element.array),
    };
    !(is_written && groups_of(element, context).any(is_shared))
        && uses.iter().filter(|other| is_written || other.written.is_some()).all(is_apart)
}
