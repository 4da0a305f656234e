//! Gives each iteration its own copy of a small array in memory that it writes before it reads.
//!
//! ```text
//!    for i { t[0] = x[i]; t[1] = -x[i]; y[i] = t[0] * t[1] }
//! => for i { p[i][0] = x[i]; p[i][1] = -x[i]; if (i == n - 1) { t[0] = p[i][0]; t[1] = p[i][1] }; y[i] = .. }
//! ```
//!
//! One iteration is run element by element, so the subscripts and the inner loops around them must be constants.
//! A local array that nothing else uses needs no last values.

use std::collections::{BTreeMap, BTreeSet};

use super::last_values::{continues, with_last_values};
use crate::geometry::{Affine, Polyhedron, Range, Var};
use crate::model::{Action, ArrayId, Condition, Element, Elements, Index, Kernel, Nest, Statement};

/// The most statements and loops to run for one array.
const MOST_STEPS: usize = 4_096;
const MOST_ELEMENTS: i64 = 1_024;

/// Rewrites the last of `loops`. `None` if it has no such array.
pub fn privatise(kernel: &mut Kernel, loops: &[Var]) -> Option<()> {
    let inside = || kernel.statements.iter().filter(|statement| statement.loops.starts_with(loops));
    let written: BTreeSet<ArrayId> = inside().flat_map(|it| it.action.writes()).map(|target| target.array).collect();
    let tied = Action::arrays_in_ties(inside().map(|statement| &statement.action));
    let candidates = written.into_iter().filter(|array| !(kernel[*array].dims.is_empty() && tied.contains(array)));
    let found: Vec<_> = candidates.filter_map(|array| Some((array, used_ranges(kernel, loops, array)?))).collect();
    let arrays: BTreeSet<ArrayId> = found.iter().map(|(array, _)| *array).collect();
    arrays.first()?;

    let mut temporaries = BTreeMap::new();
    for (array, ranges) in found {
        let name = format!("private_{}", kernel[array].name);
        temporaries.insert(array, kernel.add_temporary(name, kernel[array].element, loops, ranges));
    }
    let private = |element: Element| match temporaries.get(&element.array) {
        Some(&array) => {
            Element { array, subscripts: loops.iter().map(|&var| var.into()).chain(element.subscripts).collect() }
        }
        None => element,
    };
    let is_dead = |array: &ArrayId| {
        let mut outside = kernel.statements.iter().filter(|it| !it.loops.starts_with(loops));
        kernel[*array].memory().is_some_and(|memory| memory.is_scratch)
            && !outside.any(|it| it.action.elements().any(|element| element.array == *array))
    };
    let arrays = arrays.iter().copied().filter(|array| !is_dead(array)).collect();
    let hosts = hosts(kernel, loops, &arrays);
    let tests: Vec<_> = hosts.iter().map(|&(host, _)| later_writes(kernel, host, loops, &arrays)).collect();
    for statement in kernel.statements.iter_mut().filter(|statement| statement.loops.starts_with(loops)) {
        statement.action = statement.action.rewrite(&mut Elements(&private));
    }
    for ((host, targets), test) in hosts.into_iter().zip(tests) {
        let pairs: Vec<_> = targets.into_iter().map(|target| [target.clone(), private(target)]).collect();
        kernel.statements[host].action = with_last_values(kernel, &kernel.statements[host].action, test, &pairs);
    }
    Some(())
}

/// The last statement of each loop body that writes the arrays, with all the elements of them that the body writes.
fn hosts(kernel: &Kernel, loops: &[Var], arrays: &BTreeSet<ArrayId>) -> Vec<(usize, BTreeSet<Element>)> {
    let mut hosts: Vec<(usize, BTreeSet<Element>)> = Vec::new();
    for (at, statement) in kernel.statements.iter().enumerate().filter(|(_, it)| it.loops.starts_with(loops)) {
        let mut targets: BTreeSet<_> =
            statement.action.writes().filter(|it| arrays.contains(&it.array)).cloned().collect();
        if targets.is_empty() {
            continue;
        }
        let is_beside = |other: &Statement| other.loops == statement.loops && other.domain == statement.domain;
        if let Some(earlier) = hosts.iter().position(|(host, _)| is_beside(&kernel.statements[*host])) {
            targets.extend(hosts.remove(earlier).1);
        }
        hosts.push((at, targets));
    }
    hosts
}

/// A condition under which a later iteration writes again what a statement does, before anything else uses it.
fn later_writes(kernel: &Kernel, statement: usize, loops: &[Var], arrays: &BTreeSet<ArrayId>) -> Condition {
    let domain = &kernel.statements[statement].domain;
    let repeats_alike = |var: Var| {
        let is_visible = |it: &Statement| {
            it.loops.contains(&var)
                && !it.loops.starts_with(loops)
                && it.action.elements().any(|element| arrays.contains(&element.array))
        };
        let mut bounds = domain.constraints().iter().filter(|bound| bound.mentions(var));
        bounds.all(|bound| bound.without(var).vars().all(Var::is_param)) && !kernel.statements.iter().any(is_visible)
    };
    let free = loops.iter().rev().enumerate().take_while(|&(height, &var)| height == 0 || repeats_alike(var));
    Condition::Any(free.map(|(_, &var)| continues(domain, var)).collect())
}

/// The range of the subscripts in each dimension, if every iteration writes the same elements before it reads them.
fn used_ranges(kernel: &Kernel, loops: &[Var], array: ArrayId) -> Option<Vec<Range>> {
    kernel[array].memory()?;
    if kernel[array].is_local_scalar() || kernel[array].has_table() || kernel.may_be_aliased(array) {
        return None;
    }
    let (mut users, mut shared) = (BTreeMap::new(), None);
    for (at, statement) in kernel.statements.iter().enumerate() {
        if statement.loops.starts_with(loops) && statement.action.elements().any(|element| element.array == array) {
            let is_inner = |var: Var| statement.loops[loops.len()..].contains(&var);
            let (inner, outer): (Vec<_>, Vec<_>) =
                statement.domain.constraints().iter().cloned().partition(|bound| bound.vars().any(is_inner));
            if *shared.get_or_insert_with(|| outer.clone()) != outer
                || !inner.iter().flat_map(Affine::vars).all(is_inner)
            {
                return None;
            }
            users.insert(at, inner.into_iter().collect());
        }
    }
    let mut run = Run { kernel, array, users, point: BTreeMap::new(), steps_left: MOST_STEPS };
    let mut filled = Filled::new();
    run.block(body_of(&kernel.body, loops)?, &mut filled)?;
    let ends = (0..kernel[array].dims.len()).map(|dim| {
        let used = || filled.iter().map(|subscripts| subscripts[dim]);
        used().min().zip(used().max())
    });
    let ends: Vec<_> = ends.collect::<Option<_>>()?;
    let size = ends.iter().fold(1, |size: i64, (first, last)| size.saturating_mul(last - first + 1));
    let range =
        |(first, last): (i64, i64)| Range { first: Affine::from(first).into(), last: Affine::from(last).into() };
    (size <= MOST_ELEMENTS).then(|| ends.into_iter().map(range).collect())
}

fn body_of<'a>(nests: &'a [Nest], loops: &[Var]) -> Option<&'a [Nest]> {
    loops.iter().try_fold(nests, |nests, counter| {
        nests.iter().find_map(|nest| match nest {
            Nest::Loop(var, body) if var == counter => Some(body.as_slice()),
            _ => None,
        })
    })
}

/// The subscripts of the elements that have been written.
type Filled = BTreeSet<Vec<i64>>;

/// One iteration's accesses to an array. Each method gives `None` at one that may see another iteration's value.
struct Run<'a> {
    kernel: &'a Kernel,
    array: ArrayId,
    /// The statements that use the array, each with the iterations of its inner loops.
    users: BTreeMap<usize, Polyhedron>,
    /// The values of the inner counters.
    point: BTreeMap<Var, i64>,
    steps_left: usize,
}

impl Run<'_> {
    fn block(&mut self, nests: &[Nest], filled: &mut Filled) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(1 + nests.len())?;
        for nest in nests {
            match nest {
                Nest::Statement(number) => {
                    let holds = |bound: &Affine| self.value(&bound.into()).is_some_and(|value| value >= 0);
                    if self.users.get(number).is_some_and(|set| set.constraints().iter().all(holds)) {
                        self.action(&self.kernel.statements[*number].action, filled)?;
                    }
                }
                Nest::Loop(var, body) => {
                    let sets: Vec<_> = nest.statements().iter().filter_map(|number| self.users.get(number)).collect();
                    if sets.is_empty() {
                        continue;
                    }
                    let counter = Affine::from(*var);
                    let range = Range::of(sets.into_iter().map(|set| (&counter, set)), &Polyhedron::default())?;
                    for value in self.value(&(&range.first).into())?..=self.value(&(&range.last).into())? {
                        self.point.insert(*var, value);
                        self.block(body, filled)?;
                    }
                }
            }
        }
        Some(())
    }

    fn action(&self, action: &Action, filled: &mut Filled) -> Option<()> {
        let after = |actions: &[Action]| {
            let mut own = filled.clone();
            actions.iter().try_for_each(|action| self.action(action, &mut own)).map(|()| own)
        };
        let finds_values = |action: &Action| {
            let mut reads = action.reads().filter(|read| read.array == self.array);
            reads.all(|read| self.place(read).is_some_and(|place| filled.contains(&place))).then_some(())
        };
        match action {
            Action::Assign(target, _) => {
                finds_values(action)?;
                if target.array == self.array {
                    filled.insert(self.place(target)?);
                }
            }
            // An element that only some iterations write would need a last value of its own.
            Action::If(condition, then, otherwise) => {
                finds_values(&Action::If(condition.clone(), Vec::new(), Vec::new()))?;
                let (then, otherwise) = (after(then)?, after(otherwise)?);
                *filled = (then == otherwise).then_some(then)?;
            }
            Action::Repeat(body) => (after(body)? == *filled).then_some(())?,
            Action::Break => {}
        }
        Some(())
    }

    fn place(&self, element: &Element) -> Option<Vec<i64>> {
        element.subscripts.iter().map(|subscript| self.value(subscript)).collect()
    }

    fn value(&self, index: &Index) -> Option<i64> {
        index.substitute(&|var| self.point.get(&var).map(|&value| value.into())).as_constant()
    }
}
