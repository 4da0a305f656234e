//! Rolls a run of like statements, whose subscripts move by constants, into a loop named `lane`.
//!
//! ```text
//!    for i { y[i][0] = k * x[i][0]; y[i][1] = k * x[i][1]; y[i][2] = k * x[i][2]; y[i][3] = k * x[i][3] }
//! => for i { for lane (0, 4) { y[i][lane] = k * x[i][lane] } }
//! ```
//!
//! The first statements of the run do the work, in the source's order. The others stay, empty, to keep their numbers.

use super::inner_loop::InnerLoop;
use super::like_statements::{Run, RunFinder};
use crate::geometry::{Affine, Var};
use crate::model::{Action, Counter, Dim, Element, Elements, Index, Kernel, Nest};

/// Fewer groups would not fill the narrowest vector of floats.
const FEWEST_GROUPS: usize = 4;
/// Up to this stride, in elements, vectors along the source's own loop are the better choice where they are legal.
const LONGEST_DENSE_STRIDE: i64 = 8;

/// The kernel with the runs in the last of `loops` rolled up, if it has any. `is_serial` says that no vector can run
/// along that loop.
pub fn reroll(kernel: &Kernel, loops: &[Var], is_serial: bool) -> Option<Kernel> {
    let mut body = InnerLoop::of(kernel, loops)?;
    let (finder, mut runs, mut start) = (RunFinder::new(kernel, &body), Vec::new(), 0);
    while start < body.actions.len() {
        let lane = Var::Loop((kernel.counters.len() + runs.len()) as u32);
        let is_worthwhile = |run: &Run| {
            run.groups >= FEWEST_GROUPS
                && results(run).next().is_some()
                && results(run).all(|target| is_contiguous(target, lane))
                && (is_serial || !results(run).any(|target| is_dense(target, body.counter, kernel)))
        };
        let run = finder.runs(start, lane).find(is_worthwhile);
        let length = run.as_ref().map_or(1, Run::length);
        runs.extend(run.map(|run| (lane, start, run)));
        start += length;
    }
    runs.first()?;

    let mut kernel = kernel.clone();
    for (lane, start, run) in runs {
        let mut per_lane = Elements(|mut element: Element| {
            element.subscripts.extend(run.temporaries.contains(&element.array).then(|| lane.into()));
            element
        });
        let actions = run.padded(run.actions.iter().map(|action| action.rewrite(&mut per_lane)));
        body.actions[start..][..run.length()].clone_from_slice(&actions);
        for array in &run.temporaries {
            kernel.arrays[array.0].dims.push(Dim { stride: 1.into(), is_table: false, range: None });
        }
        let first = body.statements.start + start;
        for statement in &mut kernel.statements[first..][..run.length()] {
            statement.loops.push(lane);
            statement.domain = statement.domain.with_all([lane.into(), -Affine::from(lane) + (run.groups as i64 - 1)]);
        }
        kernel.counters.push(Counter { name: "lane".into(), shown: lane.into() });
        enclose(&mut kernel.body, lane, first, run.length());
    }
    body.store(&mut kernel);
    Some(kernel)
}

/// What a run writes, apart from its own temporaries.
fn results(run: &Run) -> impl Iterator<Item = &Element> {
    run.actions.iter().flat_map(Action::writes).filter(|target| !run.temporaries.contains(&target.array))
}

fn is_contiguous(element: &Element, lane: Var) -> bool {
    element.subscripts.split_last().is_some_and(|(column, rows)| {
        let step = column.slope(lane).and_then(|slope| slope.as_constant());
        matches!(step, Some(1 | -1)) && !rows.iter().any(|row| row.mentions(lane))
    })
}

/// Whether an element is private, or moves by only a few places in each iteration of a loop.
fn is_dense(element: &Element, counter: Var, kernel: &Kernel) -> bool {
    let terms = element.subscripts.iter().zip(&kernel[element.array].dims);
    let offset = terms.fold(Index::default(), |sum, (subscript, dim)| sum + subscript.clone() * dim.stride.clone());
    let stride = offset.slope(counter).and_then(|slope| slope.as_constant());
    kernel[element.array].memory().is_none() || stride.is_some_and(|stride| stride.abs() <= LONGEST_DENSE_STRIDE)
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
