//! Puts a sum of the running sums of integers in closed form, so that both are plain reductions.
//!
//! ```text
//!    for i { a += x[i]; b += a }
//! => for i { b += (n - i) * x[i] + (i > 0 ? 0 : n * a); a += x[i] }
//! ```
//!
//! The two agree modulo a power of two. The new arithmetic is unsigned, since its parts may overflow where the
//! original's do not. A body that is unrolled by hand has its updates gathered in one of each.

use std::sync::Arc;

use super::inner_loop::{InnerLoop, reads_any, written};
use crate::ast::BinaryOp;
use crate::geometry::{Bound, Var};
use crate::model::{Action, Element, Index, Kernel, Op, ReductionOp, Value};
use crate::types::Scalar;

/// A statement that adds to an integer that stands still in the loop.
struct Update {
    /// The statement's place in the loop's body.
    place: usize,
    target: Element,
    sign: i64,
    term: Value,
}

/// Rewrites the last of `loops`. `None` if it has no such sums.
pub fn put_in_closed_form(kernel: &mut Kernel, loops: &[Var]) -> Option<()> {
    let mut body = InnerLoop::of(kernel, loops)?;
    let mut pairs: Vec<_> =
        updates(&body).into_iter().filter_map(|it| Some([loaded(&it.term)?.clone(), it.target])).collect();
    pairs.sort();
    pairs.dedup();
    let rewritten = pairs.iter().filter_map(|[sum, total]| rewrite(kernel, loops, &mut body, sum, total)).count();
    (rewritten > 0).then(|| body.store(kernel))
}

fn updates(body: &InnerLoop) -> Vec<Update> {
    let update = |(place, action): (usize, &Action)| {
        let reduction =
            action.as_reduction().filter(|it| !it.term.ty.is_float() && !it.target.mentions(body.counter))?;
        let sign = match reduction.fold {
            ReductionOp::Operator(BinaryOp::Add) => 1,
            ReductionOp::Operator(BinaryOp::Sub) => -1,
            _ => return None,
        };
        Some(Update { place, target: reduction.target.clone(), sign, term: reduction.term })
    };
    body.actions.iter().enumerate().filter_map(update).collect()
}

/// The element that a term is, in whatever integer type.
fn loaded(term: &Value) -> Option<&Element> {
    let plain = if let Op::Convert(operand) = &term.op { operand } else { term };
    if let Op::Load(element) = &plain.op { Some(element) } else { None }
}

fn rewrite(kernel: &Kernel, loops: &[Var], body: &mut InnerLoop, sum: &Element, total: &Element) -> Option<()> {
    let all = updates(body);
    let of_sum: Vec<_> = all.iter().filter(|it| it.target == *sum).collect();
    let of_total: Vec<_> = all.iter().filter(|it| it.target == *total && loaded(&it.term) == Some(sum)).collect();
    let places: Vec<_> = of_sum.iter().chain(&of_total).map(|update| update.place).collect();
    let (first, last) = (*places.iter().min()?, *places.iter().max()?);

    let is_either = |element: &Element| element.array == sum.array || element.array == total.array;
    let mut others = body.actions.iter().enumerate().filter(|(place, _)| !places.contains(place));
    let between = written(&body.actions[first..=last]);
    let can_move = |update: &&Update| !reads_any(&update.term, &between, kernel) && !update.term.may_set_errno();
    // Several updates become one that always stores, which the source must do too.
    let always_stores = of_sum.iter().any(|update| matches!(body.actions[update.place], Action::Assign(..)));
    // A wider total would see the sum wrap.
    let [sum_bytes, total_bytes] = [sum, total].map(|element| kernel.model.bytes(kernel[element.array].element));
    let is_closed = sum.array != total.array
        && total_bytes <= sum_bytes
        && (always_stores || of_sum.len() == 1)
        && !(of_sum.is_empty() || of_total.is_empty())
        && !(kernel.may_be_aliased(sum.array) || kernel.may_be_aliased(total.array))
        && others.all(|(_, action)| !action.elements().any(is_either))
        && of_sum.iter().all(can_move);
    is_closed.then_some(())?;

    let ends = body.domain.upper_bounds(body.counter).map(|bound| Bound::greatest(bound, body.counter));
    let later_iterations = Index::from(&Bound::min(ends.collect(), &kernel.context)?) - body.counter;
    let times_added = |from: usize| of_total.iter().filter(|it| it.place >= from).map(|it| it.sign).sum::<i64>();
    let weight = |from: usize| later_iterations.clone() * times_added(0) + times_added(from);

    let wrapping = Wrapping::of(kernel, total);
    let mut terms: Vec<_> = of_sum.iter().map(|it| wrapping.times(weight(it.place) * it.sign, &it.term)).collect();
    match first_value(kernel, loops, body, sum) {
        Some(Value { op: Op::Int(0), .. }) => {}
        Some(constant) => terms.push(wrapping.times(times_added(0).into(), constant)),
        None => {
            let carried_in = wrapping.times(weight(0), &kernel.load(sum.clone()));
            terms.push(Value::select(body.has_run(1), Value::new(wrapping.0, Op::Int(0)), carried_in));
        }
    }
    let new_total = wrapping.update(kernel, total, terms);
    let new_sum = match of_sum[..] {
        [only] => body.actions[only.place].clone(),
        _ => {
            let wrapping = Wrapping::of(kernel, sum);
            wrapping.update(kernel, sum, of_sum.iter().map(|it| wrapping.times(it.sign.into(), &it.term)).collect())
        }
    };
    places.into_iter().for_each(|place| body.actions[place] = Action::sequence(Vec::new()));
    // The total goes first, so that it reads the sum before any lane has added to it.
    (body.actions[first], body.actions[last]) = (new_total, new_sum);
    Some(())
}

/// The constant that the sum is set to before each run of the loop, if it is.
fn first_value<'a>(kernel: &'a Kernel, loops: &[Var], body: &InnerLoop, sum: &Element) -> Option<&'a Value> {
    let earlier = &kernel.statements[..body.statements.start];
    let writer = earlier.iter().rfind(|it| it.action.writes().any(|target| target.array == sum.array))?;
    let Action::Assign(target, value) = &writer.action else { return None };
    let always_precedes = writer.loops == loops[..loops.len() - 1] && body.domain.implies_all(&writer.domain);
    (target == sum && matches!(value.op, Op::Int(_)) && always_precedes).then_some(value)
}

/// Arithmetic in an unsigned type that C does not promote.
struct Wrapping(Scalar);

impl Wrapping {
    fn of(kernel: &Kernel, target: &Element) -> Self {
        Self(kernel[target.array].element.wrapping())
    }

    fn binary(&self, op: BinaryOp, left: Value, right: Value) -> Value {
        Value::new(self.0, Op::Binary(op, Arc::new(left.converted(self.0)), Arc::new(right.converted(self.0))))
    }

    fn times(&self, factor: Index, term: &Value) -> Value {
        match factor.as_constant() {
            Some(1) => term.clone().converted(self.0),
            _ => self.binary(BinaryOp::Mul, Value::new(self.0, Op::Index(factor)), term.clone()),
        }
    }

    fn update(&self, kernel: &Kernel, target: &Element, terms: Vec<Value>) -> Action {
        let add = |left, right| self.binary(BinaryOp::Add, left, right);
        let term = terms.into_iter().reduce(add).expect("the running sum has an update");
        Action::Assign(target.clone(), add(kernel.load(target.clone()), term).converted(kernel[target.array].element))
    }
}
