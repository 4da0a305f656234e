//! Turns each `if` on a mask into straight-line code that is harmless in the lanes where the source does not run it.
//!
//! ```text
//!    if %m { %q = div(load a[i + lane], %b); store y[i + lane] (%q) }
//! => %q = div(load a[i + lane] (%m), select(%m, %b, 1)); store y[i + lane] (%q, %m)
//! ```
//!
//! A `repeat` goes on under a mask while any lane is active. In the idle lanes, floating-point operands are zero and divisors one. A result made of those is zero already, so only
//! the leaves pay. Signed arithmetic wraps. A byte that the source does not write is never written, unless it is private.

use rustc_hash::FxHashMap;

use super::speculation::{Existing, is_absolute, literal, may_raise, may_trap};
use crate::ast::{BinaryOp, UnaryOp};
use crate::ir::{Block, Builder, Function, Instr, LANE, Op, Value, Values};
use crate::types::Scalar;

/// Work of this weight repays a test of whether any lane needs it.
const WORTH_SKIPPING: usize = 8;

pub fn run(function: &mut Function) {
    let body = std::mem::take(&mut function.body);
    function.body = converted(&mut Builder::new(function), body);
}

fn converted(builder: &mut Builder, block: Block) -> Block {
    let mut stored = Vec::new();
    builder.rebuilt(block, &mut |builder, mut instr| {
        let Op::Statement(statement) = &instr.op else {
            instr.blocks = instr.blocks.into_iter().map(|inner| converted(builder, inner)).collect();
            return builder.push(instr);
        };
        let (live, mut block) = (instr.operands.pop(), instr.blocks.remove(0));
        let certain = block.instrs.iter().filter(|inner| matches!(inner.op, Op::Store(_)) && inner.data().is_empty());
        stored.extend(certain.map(|store| store.op.clone()));
        if live.is_some() || block.all_instrs().any(|inner| is_divergent(builder, inner)) {
            let masks = Masks {
                live,
                taken: None,
                active: live,
                existing: Existing::in_statement(statement).running(builder, &block),
            };
            let mut converter = Converter { stored: &stored, zero_outside: FxHashMap::default() };
            block = builder.rebuilt(block, &mut |builder, inner| converter.instr(builder, inner, &masks));
        }
        builder.push(Instr { blocks: vec![block], ..instr });
    })
}

fn is_divergent(function: &Function, instr: &Instr) -> bool {
    instr.op == Op::If && function.ty(instr.operands[0]).is_vector()
}

fn is_masked_loop(function: &Function, instr: &Instr) -> bool {
    instr.op == Op::Repeat && instr.blocks[0].instrs.last().is_some_and(|exit| is_divergent(function, exit))
}

/// Each mask is `None` if it would have every lane.
#[derive(Clone)]
struct Masks {
    /// The lanes that are iterations.
    live: Option<Value>,
    /// The lanes in which the conditions around this place hold.
    taken: Option<Value>,
    /// The lanes that are both, in which the source runs this place.
    active: Option<Value>,
    existing: Existing,
}

struct Converter<'a> {
    /// The stores that each iteration makes anyway.
    stored: &'a [Op],
    /// Values that are zero outside a mask, and that mask.
    zero_outside: FxHashMap<Value, Value>,
}

impl Converter<'_> {
    fn instr(&mut self, builder: &mut Builder, mut instr: Instr, masks: &Masks) {
        if is_divergent(builder, &instr) {
            return self.branch(builder, instr, masks);
        }
        if is_masked_loop(builder, &instr) {
            return self.masked_loop(builder, instr.blocks.remove(0), masks);
        }
        if !instr.blocks.is_empty() {
            for arm in &mut instr.blocks {
                let existing =
                    if masks.taken.is_none() { masks.existing.running(builder, arm) } else { masks.existing.clone() };
                let masks = Masks { existing, ..*masks };
                *arm = builder.rebuilt(std::mem::take(arm), &mut |builder, inner| self.instr(builder, inner, &masks));
            }
            return builder.push(instr);
        }
        // A scalar is computed for a live lane, if no condition stands around it.
        let is_vector = instr.results.iter().chain(&instr.operands).any(|&value| builder.ty(value).is_vector());
        let Some(active) = masks.active.filter(|_| is_vector || masks.taken.is_some()) else {
            return builder.push(instr);
        };
        match instr.op {
            Op::Load(_) if is_vector => self.load(builder, instr, masks),
            Op::Store(_) if is_vector => {
                let is_written_anyway = self.stored.contains(&instr.op);
                store(builder, instr, masks, is_written_anyway);
            }
            Op::Accumulate(..) => {
                instr.operands.push(active);
                builder.push(instr);
            }
            Op::Select => select(builder, instr, masks.active),
            _ if is_vector && may_raise(builder, &instr) => self.floating(builder, instr, active),
            _ => {
                if instr.op == Op::Unary(UnaryOp::Negate) && self.zero_outside.get(&instr.operands[0]) == Some(&active)
                {
                    self.zero_outside.insert(instr.result(), active);
                }
                wrapping(builder, instr);
            }
        }
    }

    fn branch(&mut self, builder: &mut Builder, instr: Instr, outer: &Masks) {
        let (condition, mut sides) = (instr.operands[0], Vec::new());
        // The more lanes there are, the less often all are idle.
        let worth_skipping = WORTH_SKIPPING * (builder.ty(condition).lanes as usize / 8).max(1);
        for (arm, holds) in instr.blocks.into_iter().zip([true, false]) {
            let own = if holds { condition } else { builder.unary(UnaryOp::Not, condition) };
            let mut within =
                |outer: Option<Value>| outer.map_or(own, |outer| builder.binary(BinaryOp::And, outer, own));
            let taken = within(outer.taken);
            let active = if outer.live.is_some() { within(outer.active) } else { taken };
            let masks = Masks { taken: Some(taken), active: Some(active), ..outer.clone() };
            let is_tested = weight(builder, &arm) >= worth_skipping || needs_a_lane(builder, &arm, &outer.existing);
            let arm = builder.rebuilt(arm, &mut |builder, inner| self.instr(builder, inner, &masks));
            sides.push(if is_tested {
                let zeros =
                    builder.block(|builder| arm.yields.iter().map(|&it| builder.int(builder.ty(it), 0)).collect());
                let is_rare = holds && needs_a_nan(builder, condition);
                let any = if is_rare { builder.rarely_any(active) } else { builder.any(active) };
                builder.branch(any, arm, zeros)
            } else {
                builder.splice(arm)
            });
        }
        for (at, &result) in instr.results.iter().enumerate() {
            let operands = Values::from_slice(&[condition, sides[0][at], sides[1][at]]);
            select(
                builder,
                Instr { results: [result][..].into(), op: Op::Select, operands, blocks: Vec::new() },
                outer.active,
            );
        }
    }

    /// Goes round while any lane is still running. The loop's counter says whether none is.
    fn masked_loop(&mut self, builder: &mut Builder, mut body: Block, outer: &Masks) {
        body.yields = body.instrs.pop().expect("the loop has one exit, at its end").operands;
        let (ty, [start, end]) = (builder.ty(body.yields[0]), [0, 1].map(|end| builder.int(Scalar::Long, end)));
        let first = outer.active.unwrap_or_else(|| builder.int(ty, 1));
        let params = Values::from_slice(&[builder.new_value(Scalar::Long.into()), builder.new_value(ty)]);
        params.iter().zip(["is_done", "running"]).for_each(|(&param, name)| builder.set_name(param, name));
        let masks = Masks { taken: Some(params[1]), active: Some(params[1]), ..outer.clone() };
        let block = builder.block(|builder| {
            let stops = builder.inline(body, &mut |builder, inner| self.instr(builder, inner, &masks))[0];
            let goes_on = builder.unary(UnaryOp::Not, stops);
            let running = builder.binary(BinaryOp::And, params[1], goes_on);
            let any = builder.any(running);
            let is_done = builder.unary(UnaryOp::Not, any);
            Values::from_slice(&[builder.convert(is_done, Scalar::Long), running])
        });
        let (results, operands) = (builder.values_like(&params), Values::from_slice(&[start, first, end]));
        builder.push(Instr { results, op: Op::While, operands, blocks: vec![Block { params, ..block }] });
    }

    fn load(&mut self, builder: &mut Builder, mut instr: Instr, masks: &Masks) {
        let mask = if masks.existing.includes(builder, &instr) {
            existing_lanes(builder, &instr, masks)
        } else {
            masks.active
        };
        self.zero_outside.extend(mask.map(|mask| (instr.result(), mask)));
        instr.operands.extend(mask);
        builder.push(instr);
    }

    fn floating(&mut self, builder: &mut Builder, mut instr: Instr, active: Value) {
        // Zero times a literal is zero, as long as the other factor is not a literal too.
        let is_product = instr.op == Op::Binary(BinaryOp::Mul);
        let literal_factor = instr.operands.iter().position(|&it| is_product && literal(builder, it).is_some());
        for (at, operand) in instr.operands.iter_mut().enumerate() {
            let constant = literal(builder, *operand);
            *operand = match () {
                _ if at == 1 && instr.op == Op::Binary(BinaryOp::Div) => match constant {
                    Some(divisor) if divisor != 0.0 => *operand,
                    _ => {
                        let one = builder.int(builder.ty(*operand), 1);
                        builder.select(active, *operand, one)
                    }
                },
                _ if constant == Some(0.0) || literal_factor == Some(at) => *operand,
                _ if self.zero_outside.get(operand) == Some(&active) => *operand,
                _ => builder.zeroed(active, *operand),
            };
        }
        self.zero_outside.insert(instr.result(), active);
        builder.push(instr);
    }
}

/// The lanes in which an element exists, given that it does in each iteration.
fn existing_lanes(function: &Function, access: &Instr, masks: &Masks) -> Option<Value> {
    masks.live.filter(|_| !access.op.element().is_some_and(|element| function.is_group_local(element)))
}

fn store(builder: &mut Builder, mut instr: Instr, masks: &Masks, is_written_anyway: bool) {
    let (Op::Store(access), value) = (instr.op.clone(), instr.accessed()) else { unreachable!("it is a store") };
    let (ty, data, existing_lanes) = (builder.ty(value), instr.data().len(), existing_lanes(builder, &instr, masks));
    let masked = |builder: &mut Builder, mut instr: Instr, mask: Option<Value>| {
        instr.operands.extend(mask);
        builder.push(instr);
    };
    let (Some(taken), Some(active)) = (masks.taken, masks.active) else {
        return masked(builder, instr, existing_lanes);
    };
    if is_written_anyway || builder[access.element.array].is_private() && masks.existing.includes(builder, &instr) {
        let old = builder.op(Op::Load(access), ty, &[instr.data(), existing_lanes.as_slice()].concat());
        let (result, operands) = (builder.new_value(ty), Values::from_slice(&[taken, value, old]));
        select(
            builder,
            Instr { results: [result][..].into(), op: Op::Select, operands, blocks: Vec::new() },
            masks.live,
        );
        instr.operands[data] = result;
        return masked(builder, instr, existing_lanes);
    }
    let is_cheap = builder.target().masks_cheaply() && builder.is_contiguous(&access.element, LANE);
    if is_cheap || masks.live.is_some() || instr.data().iter().any(|&value| builder.ty(value).is_vector()) {
        return masked(builder, instr, Some(active));
    }
    // A masked store is slow, and most masks are full or empty.
    let idle = builder.unary(UnaryOp::Not, active);
    let any_idle = builder.any(idle);
    let is_full = builder.unary(UnaryOp::Not, any_idle);
    let whole = builder.body(|builder| builder.push(instr.clone()));
    let part = builder.body(|builder| {
        let any = builder.any(active);
        builder.when(any, |builder| masked(builder, instr, Some(active)));
    });
    builder.branch(is_full, whole, part);
}

/// Pushes a `select` that matters only in the `active` lanes. Its sides become the zeroed operands of its comparison
/// where they are the same there, so that a minimum still looks like one.
fn select(builder: &mut Builder, mut instr: Instr, active: Option<Value>) {
    if let Some((Op::Binary(op), compared)) = builder.parts(instr.operands[0])
        && op.is_comparison()
    {
        for side in &mut instr.operands[1..] {
            let is_same = |value: &&Value| matches!(builder.parts(**value), Some((Op::Select, &[mask, original, _])) if Some(mask) == active && original == *side);
            *side = compared.iter().find(is_same).copied().unwrap_or(*side);
        }
    }
    builder.push(instr);
}

/// Pushes integer arithmetic in a form that is defined for any operands.
pub fn wrapping(builder: &mut Builder, mut instr: Instr) {
    use BinaryOp::{Add, Mul, Shl, Shr, Sub};
    let (Op::Binary(Add | Sub | Mul | Shl | Shr) | Op::Unary(UnaryOp::Negate)) = instr.op else {
        return builder.push(instr);
    };
    let (ty, is_shift) = (builder.ty(instr.result()), matches!(instr.op, Op::Binary(Shl | Shr)));
    if is_shift && builder.constant(instr.operands[1]).is_none() {
        let greatest = 8 * i128::from(builder.model.bytes(ty.scalar)) - 1;
        let count =
            if let Some((Op::Splat, &[count])) = builder.parts(instr.operands[1]) { count } else { instr.operands[1] };
        let count = builder.binary_with(BinaryOp::BitAnd, count, greatest);
        instr.operands[1] = builder.splat(count, ty.lanes);
    }
    if ty.scalar.unsigned() == ty.scalar || instr.op == Op::Binary(Shr) {
        return builder.push(instr);
    }
    let operands: Values =
        instr.operands.iter().map(|&operand| builder.convert(operand, ty.scalar.unsigned())).collect();
    let wrapped = builder.same(instr.op.clone(), &operands);
    builder.push(Instr { op: Op::Convert, operands: [wrapped][..].into(), ..instr });
}

/// Whether a condition holds only for a NaN.
fn needs_a_nan(function: &Function, condition: Value) -> bool {
    match function.parts(condition) {
        Some((Op::Binary(BinaryOp::Ne), &[left, right])) => left == right,
        Some((Op::Select, &[first, _, otherwise])) => {
            function.constant(otherwise) == Some(0) && needs_a_nan(function, first)
        }
        _ => false,
    }
}

/// Roughly the cycles that a block's arithmetic takes.
fn weight(function: &Function, block: &Block) -> usize {
    let of = |instr: &Instr| match instr.op {
        Op::Binary(BinaryOp::Div | BinaryOp::Rem) | Op::Call(_) => 5,
        Op::Convert => usize::from(function.uncast(instr.result()) == instr.result()),
        Op::Binary(_) | Op::Select | Op::AbsDiff => 1,
        _ => instr.results.len().min(instr.blocks.len()),
    };
    block.all_instrs().map(of).sum()
}

/// Whether a block is safe only if some lane runs it, as is a load of one element for all lanes, or of a row's address.
fn needs_a_lane(function: &Function, block: &Block, existing: &Existing) -> bool {
    block.instrs.iter().any(|instr| match (&instr.op, instr.op.element()) {
        (Op::If, _) => {
            !is_divergent(function, instr) && instr.blocks.iter().any(|arm| needs_a_lane(function, arm, existing))
        }
        (Op::Accumulate(..), _) => false,
        (Op::Repeat, _) => true,
        (_, Some(element)) if function.ty(instr.accessed()).is_vector() => {
            (function[element.array].has_table() || !instr.data().is_empty()) && !existing.includes(function, instr)
        }
        (_, Some(_)) => instr.op.writes() || !existing.includes(function, instr),
        (Op::Call(call), _) if is_absolute(call.name) => !function.ty(instr.result()).is_vector(),
        _ => may_trap(function, instr),
    })
}
