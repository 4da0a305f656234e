//! Reads an element early, where the next iteration overwrites it in an earlier statement.
//!
//! ```text
//!    for i { a[i] = b[i]; c[i] = a[i] + a[i + 1] }
//! => for i { { old_a[i] = a[i + 1]; a[i] = b[i] }; c[i] = a[i] + old_a[i] }
//! ```

use std::collections::BTreeMap;

use super::inner_loop::InnerLoop;
use crate::geometry::Var;
use crate::model::{Action, Dependence, DependenceKind, Element, Kernel, Op, Value, Values, conflicts};

/// Rewrites the last of `loops`. `None` if it has no such read.
pub fn read_early(kernel: &Kernel, dependences: &[Dependence], loops: &[Var]) -> Option<Kernel> {
    let body = InnerLoop::of(kernel, loops)?;
    // For each statement and element that it reads, the first statement that overwrites that.
    let mut hosts: BTreeMap<&(usize, Element), usize> = BTreeMap::new();
    for Dependence { kind, source, sink, carrier, .. } in dependences {
        if *kind == DependenceKind::Anti && *carrier == Some(body.counter) && sink.0 < source.0 {
            hosts.entry(source).and_modify(|host| *host = sink.0.min(*host)).or_insert(sink.0);
        }
    }
    let tied = Action::arrays_in_ties(&body.actions);
    hosts.retain(|(reader, read), host| !tied.contains(&read.array) && can_move(kernel, *reader, read, *host));
    hosts.first_key_value()?;

    let (mut split, mut early) = (kernel.clone(), BTreeMap::<usize, Vec<Action>>::new());
    for ((reader, read), host) in hosts {
        let array = &kernel[read.array];
        let old = split.add_private_scalar(format!("old_{}", array.name), array.element, loops);
        let (load, action) = (split.load(old.clone()), &mut split.statements[*reader].action);
        let is_read = |value: &Value| matches!(&value.op, Op::Load(element) if element == read);
        *action = action.rewrite(&mut Values(|value: Value| if is_read(&value) { load.clone() } else { value }));
        early.entry(host).or_default().push(Action::Assign(old, kernel.load(read.clone())));
    }
    for (host, mut actions) in early {
        actions.push(split.statements[host].action.clone());
        split.statements[host].action = Action::sequence(actions);
    }
    Some(split)
}

/// Whether each iteration makes a read, and would find the same value just before the statement `host`.
fn can_move(kernel: &Kernel, reader: usize, element: &Element, host: usize) -> bool {
    let statement = &kernel.statements[reader];
    let read = statement.accesses.iter().find(|it| it.certain && !it.writes && it.element == *element);
    let Some(read) = read.filter(|_| element.data().next().is_none()) else { return false };
    let mut writes = (host..reader)
        .flat_map(|at| kernel.statements[at].accesses.iter().filter(|it| it.writes).map(move |write| (at, write)));
    matches!(statement.action, Action::Assign(..))
        && writes.all(|write| conflicts(kernel, write, (reader, read)).iter().all(|(_, carrier)| carrier.is_some()))
}
