//! Proves that a small function of one integer clamps it, by running the function on intervals.

use rustc_hash::FxHashMap;

use crate::ast::{BinaryOp, UnaryOp};
use crate::codegen::ranges::Ranges;
use crate::ir::{Builder, Function, Op, Value};
use crate::model::Interval;
use crate::types::Scalar;

/// The most operations on the way from a clamp's argument to its result.
const DEEPEST: usize = 10;

#[derive(Default)]
pub struct Clamps {
    /// For each value, the nearest one of which it is a function, and whether it uses that along several ways.
    arguments: FxHashMap<Value, Option<(Value, bool)>>,
}

/// What a value is while the argument is within one interval.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Argument,
    Within(Interval),
}

impl Clamps {
    /// The clamp that a value is, in the type of its argument.
    pub fn lifted(&mut self, builder: &mut Builder, value: Value, ranges: &mut Ranges) -> Option<Value> {
        let arguments = self.arguments(builder, value, DEEPEST).into_iter().skip_while(|&(_, is_shared)| !is_shared);
        let (argument, known, ends) = arguments.take(3).find_map(|(argument, _)| {
            let known = ranges.of(builder, argument).filter(|_| builder.ty(argument).is_integer())?;
            Some((argument, known, ends_of_clamp(builder, value, argument, known)?))
        })?;
        let limits = [(Op::Max, ends.least(), known.least()), (Op::Min, ends.greatest(), known.greatest())];
        Some(limits.into_iter().filter(|(_, end, own)| end != own).fold(argument, |clamped, (op, end, _)| {
            let end = builder.int(builder.ty(argument), end);
            builder.same(op, &[clamped, end])
        }))
    }

    /// The values of which this one is a function, nearest first.
    fn arguments(&mut self, function: &Function, mut value: Value, most: usize) -> Vec<(Value, bool)> {
        let mut all = Vec::new();
        while all.len() < most
            && let Some(next) = self.argument(function, value)
        {
            all.push(next);
            value = next.0;
        }
        all
    }

    fn argument(&mut self, function: &Function, value: Value) -> Option<(Value, bool)> {
        if let Some(&known) = self.arguments.get(&value) {
            return known;
        }
        let operands = match function.parts(value) {
            Some((Op::Binary(BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem), _)) => &[],
            Some((
                Op::Convert | Op::Assume(_) | Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Min | Op::Max,
                all,
            )) => all,
            _ => &[],
        };
        let varying = operands.iter().filter(|&&operand| function.constant(operand).is_none());
        let chain = |&operand: &Value| {
            let further = self.arguments(function, operand, DEEPEST).into_iter().map(|(argument, _)| argument);
            Vec::from_iter([operand].into_iter().chain(further))
        };
        let chains: Vec<_> = varying.map(chain).collect();
        let common =
            chains.first().and_then(|first| first.iter().find(|it| chains.iter().all(|each| each.contains(it))));
        let found = common.filter(|_| !function.ty(value).is_float()).map(|&common| (common, chains.len() > 1));
        self.arguments.insert(value, found);
        found
    }
}

/// The ends to which `value` clamps `argument`, if that is all that it does within `known`.
fn ends_of_clamp(function: &Function, value: Value, argument: Value, known: Interval) -> Option<Interval> {
    let run = |least: i128, greatest: i128| {
        let piece = Interval::new(least, greatest);
        let mut evaluation = Evaluation { function, piece, forms: FxHashMap::from_iter([(argument, Form::Argument)]) };
        evaluation.form(value).map(|form| (form, evaluation.interval(form)))
    };
    let at = |point: i128| run(point, point)?.1.as_constant();
    let (least, greatest) = (at(known.least())?, at(known.greatest())?);
    let gives =
        |from: i128, to: i128, end: i128| from > to || run(from, to).is_some_and(|it| it.1.as_constant() == Some(end));
    // A cast to an unsigned type parts the negative numbers from the others.
    let keeps = |from: i128, to: i128| from > to || run(from, to).is_some_and(|it| it.0 == Form::Argument);
    let is_clamp = least + 2 < greatest
        && Interval::new(least, greatest).is_within(known.ends())
        && keeps(least + 1, (greatest - 1).min(-1))
        && keeps((least + 1).max(0), greatest - 1)
        && gives(known.least(), least - 1, least)
        && gives(greatest + 1, known.greatest(), greatest)
        && [least, greatest].into_iter().all(|end| at(end) == Some(end));
    is_clamp.then(|| Interval::new(least, greatest))
}

struct Evaluation<'a> {
    function: &'a Function,
    /// Where the argument is.
    piece: Interval,
    forms: FxHashMap<Value, Form>,
}

impl Evaluation<'_> {
    fn interval(&self, form: Form) -> Interval {
        if let Form::Within(interval) = form { interval } else { self.piece }
    }

    fn form(&mut self, value: Value) -> Option<Form> {
        if let Some(&known) = self.forms.get(&value) {
            return Some(known);
        }
        let (scalar, model) = (Some(self.function.ty(value).scalar).filter(|ty| !ty.is_float())?, &self.function.model);
        let form = self.unwrapped(value, scalar)?;
        let form = match self.interval(form) {
            interval if interval.is_within(model.range(scalar)) => form,
            interval => Form::Within(interval.wrapped(scalar, model)?),
        };
        self.forms.insert(value, form);
        Some(form)
    }

    fn unwrapped(&mut self, value: Value, ty: Scalar) -> Option<Form> {
        let point = |number: i128| Form::Within(Interval::new(number, number));
        if let Some(number) = self.function.constant(value) {
            return Some(point(number));
        }
        match self.function.parts(value)? {
            (Op::Convert | Op::Assume(_), &[operand]) => self.form(operand),
            (Op::Select, &[condition, then, otherwise]) => {
                let condition = self.form(condition)?;
                self.form(if self.interval(condition).as_constant()? != 0 { then } else { otherwise })
            }
            (&Op::Unary(op), &[operand]) => {
                let from = point(
                    [(UnaryOp::Complement, -1), (UnaryOp::Not, 1)].iter().find(|it| it.0 == op).map_or(0, |it| it.1),
                );
                let operand = self.form(operand)?;
                self.binary(BinaryOp::Sub, [from, operand], ty)
            }
            (op @ (Op::Min | Op::Max), &[left, right]) => {
                let pair = [self.form(left)?, self.form(right)?];
                let [left, right] = pair.map(|form| self.interval(form));
                let less =
                    [left.greatest() <= right.least(), right.greatest() <= left.least()].iter().position(|&is| is)?;
                Some(pair[if *op == Op::Min { less } else { 1 - less }])
            }
            (&Op::Binary(op), &[left, right]) => {
                let pair = [self.form(left)?, self.form(right)?];
                self.binary(op, pair, ty)
            }
            _ => None,
        }
    }

    fn binary(&self, op: BinaryOp, pair: [Form; 2], ty: Scalar) -> Option<Form> {
        use BinaryOp::{And, BitAnd, BitOr, BitXor, Or};
        let [left, right] = pair.map(|form| self.interval(form));
        let point = |number: i128| Form::Within(Interval::new(number, number));
        if op.is_comparison() {
            return left.compared(op, right).map(|holds| point(holds.into()));
        }
        if !matches!(op, And | Or | BitAnd | BitOr | BitXor) {
            return Interval::binary(op, left, right).map(Form::Within);
        }
        let (mask, other) =
            right.as_constant().map(|mask| (mask, pair[0])).or(left.as_constant().map(|mask| (mask, pair[1])))?;
        let (interval, ones) = (self.interval(other), self.function.model.wrapped(-1, ty));
        let is_low_bits = |mask: i128| mask >= 0 && mask & (mask + 1) == 0;
        Some(match (op, interval.as_constant()) {
            (And | BitAnd, Some(number)) => point(number & mask),
            (Or | BitOr, Some(number)) => point(number | mask),
            (_, Some(number)) => point(number ^ mask),
            (BitOr | BitXor, _) if mask == 0 => other,
            (BitOr, _) if mask == ones => point(ones),
            (BitAnd, _) if mask == 0 => point(0),
            (BitAnd, _) if mask == ones || is_low_bits(mask) && interval.is_within((0, mask)) => other,
            // Clearing the low bits keeps the order.
            (BitAnd, _) if is_low_bits(mask ^ ones) && (mask < 0 || interval.least() >= 0) => {
                Form::Within(Interval::new(interval.least() & mask, interval.greatest() & mask))
            }
            _ => return None,
        })
    }
}
