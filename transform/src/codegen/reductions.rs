//! Lets each lane keep a part of a sum that may be reordered, and folds the parts in after the loop.
//!
//! ```text
//!    for i' step=8 { accumulate add s[] (%t: float8) }
//! => partial[lane] = -0.0; for i' step=8 { partial[lane] += %t }; s[] += reduce add(partial[lane])
//! ```
//!
//! Integer terms that are wider than a register are first added to their neighbours. A scalar accumulation becomes
//! the plain update that it stands for.

use super::context::place_in;
use super::hoisting::has_a_trip;
use super::speculation::is_absolute;
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Array, Block, Builder, Definition, ForKind, Function, Group, Instr, LANE, Op, Type, Value};
use crate::model::{ArrayId, Element, Index, ReductionOp};
use crate::targets::NARROWEST_REGISTER;
use crate::types::Scalar;

pub fn run(function: &mut Function) {
    if function.body.all_instrs().any(|instr| matches!(instr.op, Op::Accumulate(..))) {
        function.rebuild(|builder, instr| visit(builder, instr, &[], &[]));
    }
}

/// The vectors that hold the parts of one reduction: one for each copy of the statement.
#[derive(Clone)]
struct Partial {
    target: Element,
    fold: ReductionOp,
    array: ArrayId,
    ty: Type,
    /// The groups around the statement, with the vector's last.
    groups: Vec<Group>,
}

impl Partial {
    fn serves(&self, target: ArrayId, group: Option<&Group>) -> bool {
        self.target.array == target && self.groups.last() == group
    }

    /// The vector that starts so many iterations into the vector loop's group.
    fn element(&self, first: Index) -> Element {
        let outer = self.groups[..self.groups.len() - 1].iter().map(place_in);
        Element { array: self.array, subscripts: outer.chain([first + LANE]).collect() }
    }

    /// The vector of each copy.
    fn elements(&self) -> impl Iterator<Item = Element> {
        let Group { copies, lanes, .. } = self.groups[self.groups.len() - 1];
        (0..copies).map(move |copy| self.element(i64::from(copy * lanes).into()))
    }
}

fn visit(builder: &mut Builder, instr: Instr, groups: &[Group], partials: &[Partial]) {
    let mut groups = groups.to_vec();
    match &instr.op {
        Op::Accumulate(access, fold) if builder.ty(instr.accessed()).is_vector() => {
            let vector = groups.iter().find(|group| group.lanes > 1);
            let partial = partials.iter().find(|partial| partial.serves(access.element.array, vector));
            return accumulate(builder, partial.expect("its loop has made one"), *fold, instr.accessed(), instr.mask());
        }
        Op::Accumulate(access, fold) => return update(builder, &access.element, *fold, instr.accessed()),
        Op::Group(group) => groups.push(*group),
        Op::For(this) => {
            groups.retain(|group| group.counter != this.counter);
            let own = partials_of(builder, &instr, &groups, partials);
            if !own.is_empty() {
                return with_partials(builder, instr, &groups, &own, partials);
            }
        }
        _ if instr.blocks.is_empty() => return builder.push(instr),
        _ => {}
    }
    builder.descend(instr, &mut |builder, inner| visit(builder, inner, &groups, partials));
}

/// The parts of a sum can overflow where the whole does not.
fn working_type(fold: ReductionOp, ty: Scalar) -> Scalar {
    if matches!(fold, ReductionOp::Operator(_)) { ty.unsigned() } else { ty }
}

/// The vector groups of a loop, and those of the loops of a fixed length inside it, each with whether it is its own.
fn vector_groups(counted: &Instr) -> impl Iterator<Item = (Group, &Instr, bool)> {
    let loops = counted.all_instrs().filter_map(move |instr| match &instr.op {
        Op::For(this) => {
            Some((instr, std::ptr::eq(instr, counted))).filter(|(_, is_own)| *is_own || this.trips.is_some())
        }
        _ => None,
    });
    let instrs = loops.flat_map(|(instr, is_own)| instr.blocks[0].instrs.iter().map(move |inner| (inner, is_own)));
    instrs.filter_map(|(instr, is_own)| match instr.op {
        Op::Group(group @ Group { lanes: 2.., .. }) => Some((group, instr, is_own)),
        _ => None,
    })
}

/// Whether all of a loop does nothing with an element's array but accumulate into that element.
fn only_accumulates(counted: &Instr, accumulation: &Op) -> bool {
    let array = accumulation.element().map(|element| element.array);
    counted.all_instrs().all(|instr| match &instr.op {
        Op::For(this) => this.kind != ForKind::Shared && !accumulation.mentions(this.counter),
        Op::Group(group) => !accumulation.mentions(group.counter),
        Op::Declare(declared) => Some(*declared) != array,
        Op::Parallel(_) => false,
        op => op == accumulation || op.element().map(|element| element.array) != array,
    })
}

/// Makes the partial results that a loop holds, beside those that are `known`. The integer sums of short rows stay in
/// their vectors from one row to the next.
fn partials_of(function: &mut Function, counted: &Instr, outer: &[Group], known: &[Partial]) -> Vec<Partial> {
    let mut partials: Vec<Partial> = Vec::new();
    for (group, instr, is_own) in vector_groups(counted) {
        for inner in instr.all_instrs() {
            let Op::Accumulate(access, fold) = &inner.op else { continue };
            let term = function.ty(inner.accessed());
            let is_made = known.iter().chain(&partials).any(|it| it.serves(access.element.array, Some(&group)));
            if !term.is_vector() || is_made || !(is_own || term.is_integer() && only_accumulates(counted, &inner.op)) {
                continue;
            }
            let is_sum = term.is_integer() && matches!(fold, ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub));
            let registers = term.bytes(&function.model) / register_for(function, counted, instr, term);
            let lanes = if is_sum { term.lanes / registers.max(1) } else { term.lanes };
            let ty = Type { scalar: working_type(*fold, term.scalar), lanes };
            let groups = [outer, &[group]].concat();
            let array = Array::local("partial", ty.scalar, &Vec::from_iter(groups.iter().map(Group::width)));
            let (target, array) = (Element::clone(&access.element), function.add_array(array));
            partials.push(Partial { target, fold: *fold, array, ty, groups });
        }
    }
    partials
}

/// The size of the vector for a group's sums. Bytes and shorts that fill only the narrowest register are summed in that,
/// except for a long run of products, whose factors are first widened.
fn register_for(function: &Function, counted: &Instr, group: &Instr, term: Type) -> u32 {
    let is_product = |instr: &Instr| instr.op == Op::Binary(BinaryOp::Mul) && function.ty(instr.result()).is_vector();
    let is_short = matches!(&counted.op, Op::For(this) if this.trips.is_some_and(|trips| trips <= 2));
    let is_input = |load: &&Instr| matches!(&load.op, Op::Load(it) if !function[it.element.array].is_private());
    let widest = group.all_instrs().filter(is_input).map(|load| function.bytes(load.result())).max();
    let is_narrow = function.model.bytes(term.scalar) == 4 && widest == Some(NARROWEST_REGISTER);
    if is_narrow && (is_short || !group.all_instrs().any(is_product)) {
        NARROWEST_REGISTER
    } else {
        function.target().register_bytes
    }
}

fn with_partials(builder: &mut Builder, counted: Instr, groups: &[Group], partials: &[Partial], outer: &[Partial]) {
    let (Op::For(head), &[start, end], after) = (counted.op.clone(), &counted.operands[..], counted.result()) else {
        unreachable!("no loop carries a value before promotion")
    };
    let whole = builder.block(|builder| {
        for partial in partials {
            builder.effect(Op::Declare(partial.array), &[]);
            builder.statement(|builder| start_partial(builder, partial));
        }
        let all = [outer, partials].concat();
        builder.descend(counted, &mut |builder, inner| visit(builder, inner, groups, &all));
        partials.iter().for_each(|partial| builder.statement(|builder| finish_partial(builder, partial)));
        [after][..].into()
    });
    if head.trips.is_some() {
        builder.splice(whole);
        return;
    }
    // A loop that has no trip pays for no fold.
    let runs = if head.kind == ForKind::Masked {
        builder.binary(BinaryOp::Lt, start, end)
    } else {
        has_a_trip(builder, [start, end], head.step.into())
    };
    let merged = builder.branch(runs, whole, Block { yields: [start][..].into(), ..Block::default() });
    builder.replace(after, merged[0]);
}

fn start_partial(builder: &mut Builder, partial: &Partial) {
    let scalar = partial.ty.scalar;
    let neutral = match partial.fold {
        ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub) if scalar.is_float() => {
            let zero = builder.int(scalar, 0);
            builder.unary(UnaryOp::Negate, zero)
        }
        ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub | BinaryOp::BitXor) => builder.int(scalar, 0),
        ReductionOp::Operator(BinaryOp::Mul) => builder.int(scalar, 1),
        // Folding the target into itself again changes nothing.
        _ => {
            let old = builder.load(partial.target.clone(), 1);
            builder.convert(old, scalar)
        }
    };
    let neutral = builder.splat(neutral, partial.ty.lanes);
    partial.elements().for_each(|element| builder.store(element, neutral));
}

fn finish_partial(builder: &mut Builder, partial: &Partial) {
    let fold = if partial.fold == ReductionOp::Operator(BinaryOp::Sub) {
        ReductionOp::Operator(BinaryOp::Add)
    } else {
        partial.fold
    };
    for element in partial.elements() {
        let parts = builder.load(element, partial.ty.lanes);
        let terms = match fold {
            ReductionOp::Function(_) => (0..partial.ty.lanes).map(|lane| builder.extract(parts, lane)).collect(),
            _ => vec![builder.op(Op::Reduce(fold), partial.ty.scalar, &[parts])],
        };
        terms.into_iter().for_each(|term| update(builder, &partial.target, fold, term));
    }
}

/// An old value with a term folded into it. Both have the working type.
pub fn folded(builder: &mut Builder, fold: ReductionOp, old: Value, term: Value) -> Value {
    match fold {
        ReductionOp::Operator(op) => builder.binary(op, old, term),
        ReductionOp::Function(name) => builder.same(Op::call(name), &[old, term]),
        ReductionOp::Least => builder.same(Op::Min, &[term, old]),
        ReductionOp::Greatest => builder.same(Op::Max, &[term, old]),
    }
}

/// Folds a scalar into an element.
fn update(builder: &mut Builder, target: &Element, fold: ReductionOp, term: Value) {
    let (old, ty) = (builder.load(target.clone(), 1), builder[target.array].element);
    if matches!(fold, ReductionOp::Least | ReductionOp::Greatest) && !builder[target.array].is_private() {
        let wins = builder.binary(if fold == ReductionOp::Least { BinaryOp::Lt } else { BinaryOp::Gt }, term, old);
        return builder.when(wins, |builder| builder.store(target.clone(), term));
    }
    let [old, term] = [old, term].map(|value| builder.convert(value, working_type(fold, ty)));
    let new = folded(builder, fold, old, term);
    let new = builder.convert(new, ty);
    builder.store(target.clone(), new);
}

fn accumulate(builder: &mut Builder, partial: &Partial, fold: ReductionOp, term: Value, mask: Option<Value>) {
    let element = partial.element(place_in(&partial.groups[partial.groups.len() - 1]));
    let old = builder.load(element.clone(), partial.ty.lanes);
    let is_sum = partial.ty.is_integer() && matches!(fold, ReductionOp::Operator(BinaryOp::Add | BinaryOp::Sub));
    let term = mask.filter(|_| is_sum).map_or(term, |mask| zeroed_term(builder, term, mask));
    let term = builder.convert(term, partial.ty.scalar);
    let new = match (mask.filter(|_| !is_sum), builder.ty(term).lanes / partial.ty.lanes) {
        (None, _) if !is_sum => folded(builder, fold, old, term),
        (None, count) => {
            let sums = builder.op(Op::PartialSum(count), partial.ty, &[term]);
            folded(builder, fold, old, sums)
        }
        (Some(mask), _) => {
            // Idle lanes must raise no exception.
            let [quiet_old, term] =
                [old, term].map(|it| if partial.ty.is_float() { builder.zeroed(mask, it) } else { it });
            let new = folded(builder, fold, quiet_old, term);
            builder.select(mask, new, old)
        }
    };
    builder.store(element, new);
}

/// An integer term that is zero outside a mask. The zeros go in at its narrow operands, which keeps its pattern whole.
fn zeroed_term(builder: &mut Builder, term: Value, mask: Value) -> Value {
    let Some(Definition { op, mut operands }) = builder.definition(term).cloned() else {
        return builder.zeroed(mask, term);
    };
    let count = match &op {
        Op::Load(access) if operands.get(access.data) == Some(&mask) => return term,
        Op::Convert if builder.ty(operands[0]).is_integer() && builder.bytes(operands[0]) <= builder.bytes(term) => 1,
        Op::Binary(BinaryOp::Mul) => 1,
        Op::Call(call) if is_absolute(call.name) => 1,
        Op::Binary(BinaryOp::Add | BinaryOp::Sub) => 2,
        _ => return builder.zeroed(mask, term),
    };
    operands[..count].iter_mut().for_each(|operand| *operand = zeroed_term(builder, *operand, mask));
    builder.op(op, builder.ty(term), &operands)
}
