//! Rolls a run of like statements, whose subscripts move by constants, into a loop named `lane`.
//!
//! ```text
//!    for i { y[i][0] = k * x[i][0]; y[i][1] = k * x[i][1]; y[i][2] = k * x[i][2]; y[i][3] = k * x[i][3] }
//! => for i { for lane (0, 4) { y[i][lane] = k * x[i][lane] } }
//! ```
//!
//! The first statement of the run does the work, in the source's order. The others stay, empty, to keep their numbers.

use super::inner_loop::InnerLoop;
use crate::geometry::{Affine, Var};
use crate::model::{Action, Counter, Element, Elements, Index, Kernel, Nest};

/// A shorter run would not fill the narrowest vector of floats.
const SHORTEST_RUN: usize = 4;
/// Up to this stride, in elements, vectors along the source's own loop are the better choice where they are legal.
const LONGEST_DENSE_STRIDE: i64 = 8;

/// The kernel with the runs in the last of `loops` rolled up, if it has any. `is_serial` says that no vector can run
/// along that loop.
pub fn reroll(kernel: &Kernel, loops: &[Var], is_serial: bool) -> Option<Kernel> {
    let mut body = InnerLoop::of(kernel, loops)?;
    let (mut runs, mut start) = (Vec::new(), 0);
    while start < body.actions.len() {
        let lane = Var::Loop((kernel.counters.len() + runs.len()) as u32);
        let run = rolled(&body.actions[start..], lane);
        let Some((action, length)) = run.filter(|(action, _)| is_serial || !is_dense(action, body.counter, kernel)) else {
            start += 1;
            continue;
        };
        body.actions[start..start + length].fill(Action::sequence(Vec::new()));
        body.actions[start] = action;
        runs.push((lane, body.statements.start + start, length));
        start += length;
    }
    runs.first()?;
    let mut kernel = kernel.clone();
    body.store(&mut kernel);
    for (lane, first, length) in runs {
        kernel.counters.push(Counter { name: "lane".into(), shown: lane.into() });
        for statement in &mut kernel.statements[first..first + length] {
            statement.loops.push(lane);
            statement.domain = statement.domain.with_all([lane.into(), -Affine::from(lane) + (length as i64 - 1)]);
        }
        enclose(&mut kernel.body, lane, first, length);
    }
    Some(kernel)
}

/// The assignment in terms of `lane` that the first actions are instances of, and how many of them are. Its lanes store
/// to neighbouring elements.
fn rolled(actions: &[Action], lane: Var) -> Option<(Action, usize)> {
    let [first @ Action::Assign(..), second, ..] = actions else { return None };
    let mut steps = offsets(second).into_iter().zip(offsets(first)).map(|(second, first)| second.saturating_sub(first));
    let action = first.rewrite(&mut Elements(|Element { array, subscripts }| {
        let moved = subscripts.into_iter().map(|subscript| subscript + Index::from(lane) * steps.next().unwrap_or(0));
        Element { array, subscripts: moved.collect() }
    }));
    let instance = |at: usize| action.substitute(&|var| (var == lane).then(|| Index::from(at as i64)));
    let length = actions.iter().enumerate().take_while(|&(at, written)| instance(at) == *written).count();
    let (column, rows) = action.writes().next()?.subscripts.split_last()?;
    let is_contiguous = column.slope(lane)?.as_constant()?.abs() == 1 && !rows.iter().any(|row| row.mentions(lane));
    (is_contiguous && length >= SHORTEST_RUN).then_some((action, length))
}

/// The constant term of each subscript, in the order in which a rewrite meets them.
fn offsets(action: &Action) -> Vec<i64> {
    let mut offsets = Vec::new();
    action.rewrite(&mut Elements(|element: Element| {
        offsets.extend(element.subscripts.iter().map(Index::constant_term));
        element
    }));
    offsets
}

/// Whether the action's target is private, or moves by only a few elements in each iteration of the loop.
fn is_dense(action: &Action, counter: Var, kernel: &Kernel) -> bool {
    action.writes().all(|target| {
        let terms = target.subscripts.iter().zip(&kernel[target.array].dims);
        let offset = terms.fold(Index::default(), |sum, (subscript, dim)| sum + subscript.clone() * dim.stride.clone());
        let stride = offset.slope(counter).and_then(|slope| slope.as_constant());
        kernel[target.array].memory().is_none() || stride.is_some_and(|it| it.abs() <= LONGEST_DENSE_STRIDE)
    })
}

/// Puts a loop around `length` neighbouring statements, from the one numbered `first`.
fn enclose(nests: &mut Vec<Nest>, lane: Var, first: usize, length: usize) {
    if let Some(at) = nests.iter().position(|nest| matches!(nest, Nest::Statement(number) if *number == first)) {
        let run = nests.drain(at..at + length).collect();
        return nests.insert(at, Nest::Loop(lane, run));
    }
    for nest in nests {
        if let Nest::Loop(_, body) = nest {
            enclose(body, lane, first, length);
        }
    }
}
