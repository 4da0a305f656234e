//! Makes each run of statements in a long loop body one statement, so that later work is linear in its length.
//!
//! ```text
//!    for s { S1: m[s][1] *= f; S2: m[s][2] -= m[s][1]; S3: m[s][1] += 1 }
//! => for s { S1: { a = m[s][1] * f; b = m[s][2] - a; a += 1; m[s][1] = a; m[s][2] = b } }
//! ```
//!
//! An element that the run assigns is held in a temporary and stored once, at the end. Across the lanes of a vector
//! such elements are far apart, so each access to one is dear.

use std::collections::BTreeMap;

use crate::geometry::Var;
use crate::model::{Action, Element, Elements, Kernel, Nest, Statement};
use crate::normalise::function_summary::RegionSite;
use crate::normalise::syntax::{is_loop, loop_depth, walk};

/// The statements in the innermost loop of the region's own text, if its loops are one chain. Helpers may have others.
///
/// Only such a body is merged. Beside it, another loop might be within the limits as it stands, and that loop is tuned
/// with more freedom as a region of its own.
pub fn only_body<'a>(statements: &'a [Statement], site: &RegionSite) -> Option<&'a [Statement]> {
    let mut own_loops = 0;
    site.statements.iter().for_each(|code| walk(code, &mut |inner| own_loops += usize::from(is_loop(inner))));
    let depth = site.statements.iter().map(loop_depth).max().filter(|&depth| depth == own_loops)?;
    let runs = statements.chunk_by(|a, b| a.loops.get(..depth) == b.loops.get(..depth));
    let mut bodies = runs.filter(|run| run[0].loops.len() >= depth);
    bodies.next().filter(|_| bodies.next().is_none())
}

pub fn merge(kernel: &mut Kernel) {
    let (statements, body) = (std::mem::take(&mut kernel.statements), std::mem::take(&mut kernel.body));
    kernel.body = merged(&body, &statements, kernel);
    kernel.has_long_body = true;
}

/// Adds the merged statements to the kernel, and gives their nests.
fn merged(nests: &[Nest], statements: &[Statement], kernel: &mut Kernel) -> Vec<Nest> {
    let joinable = |nest: &Nest| match nest {
        Nest::Statement(number) => Some(&statements[*number]).filter(|statement| !stands_alone(statement)),
        Nest::Loop(..) => None,
    };
    let mut result = Vec::new();
    for run in nests.chunk_by(|a, b| joinable(a).zip(joinable(b)).is_some_and(|(a, b)| a.domain == b.domain)) {
        let statement = match run {
            [Nest::Loop(counter, body)] => {
                result.push(Nest::Loop(*counter, merged(body, statements, kernel)));
                continue;
            }
            [Nest::Statement(number)] => statements[*number].clone(),
            _ => {
                let run: Vec<_> = run.iter().filter_map(joinable).collect();
                let actions = run.iter().map(|statement| statement.action.clone()).collect();
                let action = Action::sequence(with_stores_last(actions, &run[0].loops, kernel));
                Statement { accesses: action.accesses(&run[0].domain, &kernel.model), action, ..run[0].clone() }
            }
        };
        result.push(Nest::Statement(kernel.statements.len()));
        kernel.statements.push(statement);
    }
    result
}

/// Whether a statement would keep a whole run from being vectorized, as a sum or an irregular loop does.
fn stands_alone(statement: &Statement) -> bool {
    let moves = |target: &Element| statement.loops.last().is_some_and(|&counter| target.mentions(counter));
    !statement.action.writes().all(|target| moves(target) && target.data().next().is_none())
        || statement.action.flattened().iter().any(|action| matches!(action, Action::Repeat(_)))
}

fn with_stores_last(actions: Vec<Action>, loops: &[Var], kernel: &mut Kernel) -> Vec<Action> {
    let mut arrays = &kernel.with_fixed_offsets(&actions) - &Action::arrays_in_ties(&actions);
    arrays.retain(|&array| kernel[array].memory().is_some());
    let mut held: BTreeMap<Element, Element> = BTreeMap::new();
    let mut result = Vec::new();
    for action in actions {
        let mut action =
            action.rewrite(&mut Elements(|element: Element| held.get(&element).cloned().unwrap_or(element)));
        if let Action::Assign(target, _) = &mut action
            && arrays.contains(&target.array)
        {
            let array = &kernel[target.array];
            let temporary = kernel.add_private_scalar(format!("{}_{}", array.name, held.len()), array.element, loops);
            held.insert(std::mem::replace(target, temporary.clone()), temporary);
        }
        result.push(action);
    }
    result.extend(held.into_iter().map(|(element, temporary)| Action::Assign(element, kernel.load(temporary))));
    result
}
