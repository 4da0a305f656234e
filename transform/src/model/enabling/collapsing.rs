//! Turns a loop that is unrolled by hand back into a plain one, whose name ends in `_lane`.
//!
//! ```text
//! for i (0, n) { y[2i] += x[2i]; y[2i + 1] += x[2i + 1] }  =>  for i_lane (0, 2n) { y[i_lane] += x[i_lane] }
//! ```
//!
//! The first statements do the work, in the source's order. The others stay, empty, to keep their numbers.

use super::inner_loop::InnerLoop;
use super::like_statements::{Run, RunFinder};
use crate::geometry::{Affine, Var};
use crate::model::{Action, Counter, Element, Elements, Index, Kernel, Nest};

/// The kernel with the last of `loops` collapsed, and the loops down to the new one.
pub fn collapse(kernel: &Kernel, loops: &[Var]) -> Option<(Kernel, Vec<Var>)> {
    let mut body = InnerLoop::of(kernel, loops)?;
    let (old, new) = (body.counter, Var::Loop(kernel.counters.len() as u32));
    let (actions, copies) = (RunFinder::new(kernel, &body).runs(0, new))
        .filter(|run| run.length() == body.actions.len())
        .find_map(|run| Some((collapsed(&run, old, new)?, run.groups as i64)))?;
    let scaled = |bound: &Affine| match bound.coefficient(old) {
        0 => Some(bound.clone()),
        1 => Some(bound.without(old) * copies + new),
        -1 => Some(bound.without(old) * copies + (copies - 1) - new),
        _ => None,
    };
    let domain = body.domain.constraints().iter().map(scaled).collect::<Option<_>>()?;

    let (mut kernel, statements) = (kernel.clone(), body.statements.clone());
    body.actions = actions;
    body.store(&mut kernel);
    let loops = [&loops[..loops.len() - 1], &[new]].concat();
    for statement in &mut kernel.statements[statements] {
        statement.loops.clone_from(&loops);
        statement.domain.clone_from(&domain);
    }
    let Var::Loop(number) = old else { unreachable!("a loop's variable is a counter") };
    let name = format!("{}_lane", kernel.counters[number as usize].name);
    kernel.counters.push(Counter { name, shown: new.into() });
    replace_counter(&mut kernel.body, old, new);
    Some((kernel, loops))
}

/// The run's actions in terms of `new` alone, if they depend on the two counters only through their combination.
fn collapsed(run: &Run, old: Var, new: Var) -> Option<Vec<Action>> {
    let combined = Index::from(old) * run.groups as i64 + new;
    let replaced = |action: &Action, var: Var, by: &Index| action.substitute(&|it| (it == var).then(|| by.clone()));
    // A temporary has an instance for each iteration, whichever loop that is of.
    let mut per_group = Elements(|element: Element| match run.temporaries.contains(&element.array) {
        true => element.substitute(&|var| (var == old).then(|| combined.clone())),
        false => element,
    });
    let actions = run.actions.iter().map(|action| {
        let action = action.rewrite(&mut per_group);
        let plain = replaced(&action, old, &Index::default());
        (replaced(&plain, new, &combined) == action).then_some(plain)
    });
    Some(run.padded(actions.collect::<Option<Vec<_>>>()?.into_iter()))
}

fn replace_counter(nests: &mut [Nest], old: Var, new: Var) {
    for nest in nests {
        match nest {
            Nest::Loop(counter, _) if *counter == old => *counter = new,
            Nest::Loop(_, body) => replace_counter(body, old, new),
            Nest::Statement(_) => {}
        }
    }
}
