//! Lets a loop that searches skip the iterations that do nothing but step its counters, a vector at a time.
//!
//! ```text
//!    repeat { if ge(%i, %n) { break }; if gt(load x[%i], %t) { break }; i = %i + 1 }
//! => repeat { repeat { if ge(%i + 7, %n) { break }; %m = gt(load x[%i + lane], %t); i += first_set(%m); if any(%m) { break } }; .. }
//! ```
//!
//! The source's own body still runs each iteration that does more, and each of which the vector is not sure. A load
//! may reach past the end of its array, but only within the page of an element that the source reads.

use rustc_hash::FxHashMap;

use super::if_conversion::wrapping;
use super::remarks::Obstacle;
use super::speculation::{is_absolute, may_raise, may_trap};
use super::{Error, Remarks};
use crate::ast::{BinaryOp, UnaryOp};
use crate::geometry::{Affine, Var};
use crate::ir::{Access, Block, Builder, Function, Instr, LANE, Op, Source, Type, Value, Values};
use crate::model::Element;
use crate::types::Scalar;

/// The registers and the lanes that a long search tests at once.
const REGISTERS: u32 = 4;
const MOST_LANES: u32 = 64;

pub fn run(function: &mut Function, remarks: &mut Remarks) -> Result<(), Error> {
    if function.body.all_instrs().any(|instr| matches!(&instr.op, Op::Statement(statement) if statement.skips_ahead)) {
        function.rebuild(|builder, instr| visit(builder, instr, None, remarks));
    }
    Ok(())
}

/// `source` is the statement around the instruction, if its loops are to skip ahead.
fn visit(builder: &mut Builder, instr: Instr, source: Option<Source>, remarks: &mut Remarks) {
    let source = if let Op::Statement(it) = &instr.op { it.source.filter(|_| it.skips_ahead) } else { source };
    let mut instr = builder.descended(instr, &mut |builder, inner| visit(builder, inner, source, remarks));
    if instr.op == Op::Repeat && source.is_some() {
        match skipping_loop(builder, &instr.blocks[0]) {
            Some(skipping) => {
                remarks.vectorised(source);
                instr.blocks[0].instrs.insert(0, skipping);
            }
            None => remarks.scalar(source, Obstacle::NoSearch),
        }
    }
    builder.push(instr);
}

fn skipping_loop(builder: &mut Builder, body: &Block) -> Option<Instr> {
    let loads = body.all_instrs().filter(|instr| matches!(instr.op, Op::Load(_)) && !instr.data().is_empty());
    let (target, bytes) = (builder.target(), loads.map(|load| builder.lane_bytes(load.result())).max()?);
    let lanes = target.register_bytes / bytes;
    let mut skipping = at_width(builder, body, lanes, true)?;
    // Once a vector has found nothing, the search is likely to be long.
    let most = (REGISTERS * lanes).min(MOST_LANES).min(target.readable_block / bytes);
    skipping.blocks[0].instrs.extend((most > lanes).then(|| at_width(builder, body, most, false)).flatten());
    Some(skipping)
}

/// A loop that skips so many iterations at a time. Unless it `finds` the first lane that stops, it leaves them all.
fn at_width(builder: &mut Builder, body: &Block, lanes: u32, finds: bool) -> Option<Instr> {
    let counters = counters(builder, body)?;
    let mut search = Search { lanes, counters, forms: FxHashMap::default(), stops: None, unchecked: None };
    let mut is_built = None;
    let block =
        builder.body(|builder| is_built = search.block(builder, body).and_then(|()| search.advance(builder, finds)));
    is_built.map(|()| Instr { results: Values::new(), op: Op::Repeat, operands: Values::new(), blocks: vec![block] })
}

/// A variable that each iteration steps by a constant.
struct Counter {
    element: Element,
    step: i128,
    /// Its value in the first lane, once the body has stepped it.
    stepped: Option<Value>,
}

/// `None` if the body surely stores anything else.
fn counters(function: &Function, body: &Block) -> Option<Vec<Counter>> {
    let mut counters: Vec<Counter> = Vec::new();
    for store in body.instrs.iter().filter(|instr| instr.op.writes()) {
        let element =
            store.op.element().filter(|_| store.data().is_empty() && function.ty(store.accessed()).is_integer())?;
        let (&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub)), &[old, step]) =
            function.parts(function.uncast(store.accessed()))?
        else {
            return None;
        };
        let step = function.model.wrapped(function.constant(step)?, function.ty(step).bits(&function.model).scalar);
        let is_stepped = function.parts(function.uncast(old))?.0.element() == Some(element);
        let is_alone =
            function[element.array].overlaps.is_empty() && counters.iter().all(|it| it.element.array != element.array);
        (is_stepped && is_alone && (1..=1 << 16).contains(&step.abs())).then_some(())?;
        counters.push(Counter {
            element: element.clone(),
            step: if op == BinaryOp::Add { step } else { -step },
            stepped: None,
        });
    }
    Some(counters)
}

/// How one of the body's values differs between the iterations of a vector.
#[derive(Clone, Copy)]
enum Form {
    /// Its value in the first, and its step. With a step of zero it may have any type.
    Linear(Value, i128),
    Vector(Value),
}

/// Writes one trip of the skipping loop. Each method gives `None` where the body is no search.
struct Search {
    lanes: u32,
    counters: Vec<Counter>,
    forms: FxHashMap<Value, Form>,
    /// The lanes that the source's body must run.
    stops: Option<Value>,
    /// The lanes that may not come to the current place, unless the first is known to.
    unchecked: Option<Value>,
}

/// Leaves the iteration to the source's body if a condition holds.
fn give_up_if(builder: &mut Builder, condition: Value) {
    builder.when(condition, |builder| builder.effect(Op::Break, &[]));
}

fn either(builder: &mut Builder, known: Option<Value>, more: Value) -> Value {
    known.map_or(more, |known| builder.binary(BinaryOp::Or, known, more))
}

impl Search {
    fn form(&self, value: Value) -> Form {
        *self.forms.get(&value).unwrap_or(&Form::Linear(value, 0))
    }

    fn vector(&self, builder: &mut Builder, value: Value) -> Option<Value> {
        match self.form(value) {
            Form::Vector(vector) => Some(vector),
            Form::Linear(scalar, step) => (step == 0).then(|| builder.splat(scalar, self.lanes)),
        }
    }

    /// Makes sure that the source comes to the current place in the first lane.
    fn check_first_lane(&mut self, builder: &mut Builder) {
        if let Some(unchecked) = self.unchecked.take() {
            let is_first_out = builder.extract(unchecked, 0);
            give_up_if(builder, is_first_out);
        }
    }

    fn block(&mut self, builder: &mut Builder, block: &Block) -> Option<()> {
        for instr in &block.instrs {
            let form = match (&instr.op, &instr.results[..]) {
                (Op::If, []) => {
                    self.conditional_effect(builder, instr)?;
                    continue;
                }
                (Op::Store(access), _) => {
                    let Form::Linear(first, _) = self.form(instr.accessed()) else { return None };
                    self.counters.iter_mut().find(|it| it.element == *access.element)?.stepped = Some(first);
                    continue;
                }
                (op, _) if op.has_effect() => return None,
                (Op::If, [_]) => self.choice(builder, instr)?,
                (Op::Load(access), _) => self.load(builder, instr, access)?,
                _ => self.arithmetic(builder, instr)?,
            };
            self.forms.insert(instr.result(), form);
        }
        Some(())
    }

    /// The lanes that take one arm of a branch. If all lanes agree, it gives up where they take it.
    fn taking(&self, builder: &mut Builder, branch: &Instr, arm: usize) -> Option<Value> {
        let (Form::Linear(holds, _) | Form::Vector(holds)) = self.form(branch.operands[0]);
        let takes = if arm == 0 { holds } else { builder.unary(UnaryOp::Not, holds) };
        if builder.ty(takes).is_vector() {
            return Some(takes);
        }
        give_up_if(builder, takes);
        None
    }

    fn conditional_effect(&mut self, builder: &mut Builder, branch: &Instr) -> Option<()> {
        let idle = branch.blocks.iter().position(|arm| arm.instrs.is_empty())?;
        if let Some(takes) = self.taking(builder, branch, 1 - idle) {
            (self.stops, self.unchecked) =
                (Some(either(builder, self.stops, takes)), Some(either(builder, self.unchecked, takes)));
        }
        Some(())
    }

    /// `&&`, `||` or `?:`, of which one side is only constants.
    fn choice(&mut self, builder: &mut Builder, branch: &Instr) -> Option<Form> {
        let plain =
            branch.blocks.iter().rposition(|arm| arm.instrs.iter().all(|instr| matches!(instr.op, Op::Int(_))))?;
        let (skips, busy) = (self.taking(builder, branch, plain), &branch.blocks[1 - plain]);
        let Some(skips) = skips else { return self.block(builder, busy).map(|()| self.form(busy.yields[0])) };
        let outer = self.unchecked;
        self.unchecked = Some(either(builder, outer, skips));
        self.block(builder, busy).and(self.block(builder, &branch.blocks[plain]))?;
        self.unchecked = self.unchecked.and(outer);
        let [skipped, computed] = [&branch.blocks[plain], busy].map(|arm| self.vector(builder, arm.yields[0]));
        Some(Form::Vector(builder.select(skips, skipped?, computed?)))
    }

    fn load(&mut self, builder: &mut Builder, load: &Instr, access: &Access) -> Option<Form> {
        let (ty, mut data, mut moved) = (builder.ty(load.result()), Values::new(), Vec::new());
        if let Some(counter) = self.counters.iter().find(|counter| counter.element.array == access.element.array) {
            let first = counter.stepped.unwrap_or_else(|| builder.load(counter.element.clone(), 1));
            return (counter.element == *access.element).then_some(Form::Linear(first, counter.step));
        }
        for (&operand, number) in load.operands.iter().zip(0..) {
            let Form::Linear(first, step) = self.form(operand) else { return None };
            data.push(first);
            moved.push((Var::Local(number), Affine::from(LANE) * i64::try_from(step).ok()? + Var::Local(number)));
        }
        self.check_first_lane(builder);
        let Op::Load(lanes) = load.op.substitute(&moved) else { unreachable!("it is a load") };
        let step = builder.step(&lanes.element, LANE)?.as_constant().filter(|step| step.abs() <= 1)?;
        if step == 0 {
            return Some(Form::Linear(builder.op(load.op.clone(), ty, &data), 0));
        }
        let (vector, block) = (ty.with_lanes(self.lanes), i128::from(builder.target().readable_block));
        let rule = builder.target().rule("load_ahead", &[vector], vector, &builder.model);
        (rule.is_some() && !matches!(ty.scalar, Scalar::Bool | Scalar::LongDouble)).then_some(())?;
        let address = builder.op(Op::Address(access.clone()), Scalar::ULong, &data);
        let (within, bytes) =
            (builder.binary_with(BinaryOp::BitAnd, address, block - 1), i128::from(vector.bytes(&builder.model)));
        let crosses = match step {
            1 => builder.binary_with(BinaryOp::Gt, within, block - bytes),
            _ => builder.binary_with(BinaryOp::Lt, within, bytes - i128::from(ty.bytes(&builder.model))),
        };
        give_up_if(builder, crosses);
        let loaded = builder.op(Op::Load(Access { rule, ..lanes }), vector, &data);
        Some(Form::Vector(if ty.is_float() { self.without_nans(builder, loaded) } else { loaded }))
    }

    /// A NaN is left to the source's body, which raises its exception only if it comes to it.
    fn without_nans(&mut self, builder: &mut Builder, loaded: Value) -> Value {
        let bits = builder.ty(loaded).bits(&builder.model);
        let (largest, infinity) = (
            builder.model.range(bits.scalar).1,
            if builder.lane_bytes(loaded) == 4 { 0xff << 23 } else { 0x7ff << 52 },
        );
        let whole = builder.op(Op::Bitcast, bits, &[loaded]);
        let magnitude = builder.binary_with(BinaryOp::BitAnd, whole, largest);
        let is_nan = builder.binary_with(BinaryOp::Gt, magnitude, infinity);
        self.stops = Some(either(builder, self.stops, is_nan));
        let is_number = builder.unary(UnaryOp::Not, is_nan);
        builder.zeroed(is_number, loaded)
    }

    fn arithmetic(&mut self, builder: &mut Builder, instr: &Instr) -> Option<Form> {
        let (ty, forms) = (builder.ty(instr.result()), Vec::from_iter(instr.operands.iter().map(|&it| self.form(it))));
        let linear: Option<Vec<_>> = forms
            .iter()
            .map(|&it| if let Form::Linear(first, step) = it { Some((first, step)) } else { None })
            .collect();
        if may_trap(builder, instr) || may_raise(builder, instr) {
            self.check_first_lane(builder);
        }
        let wrapped = |builder: &mut Builder, ty: Type, operands: Values| {
            let result = builder.value_like(instr.result(), ty);
            wrapping(builder, Instr { results: [result][..].into(), operands, ..instr.clone() });
            result
        };
        let Some(linear) = linear else {
            let is_exact = match &instr.op {
                Op::Call(call) => is_absolute(call.name) || matches!(call.name, "fabs" | "fabsf"),
                Op::Binary(op) if op.is_comparison() => true,
                Op::Convert if ty.scalar == Scalar::Double => true,
                _ => !may_trap(builder, instr) && !may_raise(builder, instr),
            };
            let mut operands: Values =
                instr.operands.iter().map(|&it| self.vector(builder, it)).collect::<Option<_>>()?;
            if let Op::Binary(BinaryOp::Shl | BinaryOp::Shr) = instr.op {
                operands[1] = builder.convert(operands[1], ty.scalar);
            }
            let is_exact = is_exact && ty.scalar != Scalar::LongDouble && !matches!(instr.op, Op::Opaque | Op::Known);
            return is_exact.then(|| Form::Vector(wrapped(builder, ty.with_lanes(self.lanes), operands)));
        };
        let step = match (&instr.op, &linear[..]) {
            _ if linear.iter().all(|(_, step)| *step == 0) => 0,
            (Op::Binary(BinaryOp::Add), [left, right]) => left.1 + right.1,
            (Op::Binary(BinaryOp::Sub), [left, right]) => left.1 - right.1,
            (Op::Unary(UnaryOp::Negate), [only]) => -only.1,
            (Op::Binary(BinaryOp::Mul), &[(factor, 0), (_, step)] | &[(_, step), (factor, 0)]) => {
                step.checked_mul(builder.constant(factor)?)?
            }
            (Op::Convert, &[(first, step)]) if ty.is_integer() => {
                if builder.model.bytes(ty.scalar) > builder.lane_bytes(first) {
                    self.require_no_wrap(builder, first, step)?;
                }
                step
            }
            (&Op::Binary(op), &[left, right]) if op.is_comparison() => {
                return self.comparison(builder, op, [left, right]);
            }
            _ => return None,
        };
        (step.abs() < 1 << 24).then(|| Form::Linear(wrapped(builder, ty, linear.iter().map(|it| it.0).collect()), step))
    }

    /// Gives the value in the last lane.
    fn require_no_wrap(&self, builder: &mut Builder, first: Value, step: i128) -> Option<Value> {
        let (span, (least, greatest)) =
            (step * i128::from(self.lanes - 1), builder.model.range(builder.ty(first).scalar));
        if step == 0 || span.abs() > greatest {
            return (step == 0).then_some(first);
        }
        let wraps = if step > 0 { (BinaryOp::Gt, greatest - span) } else { (BinaryOp::Lt, least - span) };
        let wraps = builder.binary_with(wraps.0, first, wraps.1);
        give_up_if(builder, wraps);
        Some(builder.binary_with(if step > 0 { BinaryOp::Add } else { BinaryOp::Sub }, first, span.abs()))
    }

    /// A comparison of counters, where all the lanes agree on it.
    fn comparison(&self, builder: &mut Builder, op: BinaryOp, pair: [(Value, i128); 2]) -> Option<Form> {
        let firsts = pair.map(|(first, _)| first);
        let [left, right] = pair.map(|(first, step)| self.require_no_wrap(builder, first, step));
        let orders = if matches!(op, BinaryOp::Eq | BinaryOp::Ne) { &[BinaryOp::Lt, BinaryOp::Gt][..] } else { &[op] };
        for &order in orders {
            let ends = [firsts, [left?, right?]].map(|[left, right]| builder.binary(order, left, right));
            let differ = builder.binary(BinaryOp::Ne, ends[0], ends[1]);
            give_up_if(builder, differ);
        }
        Some(Form::Linear(builder.binary(op, firsts[0], firsts[1]), 0))
    }

    /// Steps the counters past all the lanes if none stops, and otherwise, if it `finds` that, to the first that does.
    fn advance(&self, builder: &mut Builder, finds: bool) -> Option<()> {
        let (stops, all) = (self.stops?, builder.int(Scalar::Long, self.lanes.into()));
        let step_by = |builder: &mut Builder, count: Value| {
            for Counter { element, step, .. } in &self.counters {
                let (old, ty) = (builder.load(element.clone(), 1), builder[element.array].element);
                let [old, count] = [old, count].map(|value| builder.convert(value, ty.unsigned()));
                let distance =
                    if step.abs() == 1 { count } else { builder.binary_with(BinaryOp::Mul, count, step.abs()) };
                let new = builder.binary(if *step > 0 { BinaryOp::Add } else { BinaryOp::Sub }, old, distance);
                let new = builder.convert(new, ty);
                builder.store(element.clone(), new);
            }
        };
        let any = builder.any(stops);
        builder.when(any, |builder| {
            if finds {
                let first = builder.op(Op::FirstSet, Scalar::Long, &[stops]);
                step_by(builder, first);
            }
            builder.effect(Op::Break, &[]);
        });
        step_by(builder, all);
        Some(())
    }
}
