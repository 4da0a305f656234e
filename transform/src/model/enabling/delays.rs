//! Removes a variable that only delays a value, by computing that value again for the earlier iteration.
//!
//! ```text
//!    for i { y[i] = x[i] + last; last = x[i] }
//! => for i { y[i] = x[i] + (i > 0 ? x[i - 1] : last); next_last[i] = x[i]; if (i == n - 1) last = next_last[i] }
//! ```
//!
//! A delay may feed another, as the state of a filter does. Where the loop overwrites what the value came from, the
//! earlier iteration's temporary is read instead. An operation that is repeated raises no exception that is new.

use std::collections::{BTreeMap, BTreeSet};

use super::inner_loop::{InnerLoop, is_among, written};
use super::last_values::{continues, with_last_values};
use crate::geometry::{Affine, Polyhedron, Var};
use crate::model::{Action, ArrayId, Atom, Condition, Element, Elements, Index, Kernel, Op, Source, Value, Values};

/// The largest value that is computed again.
const LARGEST_VALUE: usize = 300;
/// The most iterations by which a value may be delayed.
const LONGEST_DELAY: i64 = 16;

/// Rewrites the last of `loops`. `None` if it has no delay.
pub fn recompute(kernel: &mut Kernel, loops: &[Var]) -> Option<()> {
    let mut body = InnerLoop::of(kernel, loops)?;
    let history = History { kernel, body: &body, results: Evaluator::new(kernel, &body).results() };
    let on_entry =
        history.results.keys().filter_map(|variable| Some((variable.clone(), history.on_entry(variable, 0)?)));
    let mut on_entry: BTreeMap<Element, Value> = on_entry.collect();
    let host = body.actions.iter().rposition(|action| action.writes().any(|target| on_entry.contains_key(target)))?;
    let facts = with_type_ranges(&body.domain.and(&kernel.context), kernel);

    let mut next = BTreeMap::new();
    for variable in on_entry.keys() {
        let name = format!("next_{}", kernel[variable.array].name);
        next.insert(variable.clone(), kernel.add_private_scalar(name, kernel[variable.array].element, loops));
    }
    for action in &mut body.actions {
        let current = |element: Element| next.get(&element).filter(|_| !on_entry.contains_key(&element)).cloned();
        let renamed = action.rewrite(&mut Elements(|element: Element| current(element.clone()).unwrap_or(element)));
        *action = renamed.rewrite(&mut Values(|value: Value| match &value.op {
            Op::Load(element) => {
                on_entry.get(element).cloned().or_else(|| split_load(element, &facts, kernel)).unwrap_or(value)
            }
            _ => value,
        }));
        if let Action::Assign(target, _) = action
            && on_entry.remove(target).is_some()
        {
            *target = next[target].clone();
        }
    }
    let pairs: Vec<_> = next.into_iter().map(<[Element; 2]>::from).collect();
    body.actions[host] = with_last_values(kernel, &body.actions[host], continues(&body.domain, body.counter), &pairs);
    body.store(kernel);
    Some(())
}

/// Runs one iteration on symbols.
struct Evaluator<'a> {
    kernel: &'a Kernel,
    body: &'a InnerLoop,
    written: BTreeSet<ArrayId>,
    /// The written arrays whose elements act as variables.
    variables: BTreeSet<ArrayId>,
}

/// The value of each variable that has been assigned, in terms of those on entry. `None` if it cannot be repeated.
type Bindings = BTreeMap<Element, Option<Value>>;

impl<'a> Evaluator<'a> {
    fn new(kernel: &'a Kernel, body: &'a InnerLoop) -> Self {
        let written = written(&body.actions);
        let mut variables = kernel.with_fixed_offsets(&body.actions);
        for target in body.actions.iter().flat_map(Action::writes) {
            if target.mentions(body.counter) && !kernel[target.array].is_local_scalar() {
                variables.remove(&target.array);
            }
        }
        Self { kernel, body, variables: &variables & &written, written }
    }

    /// What an iteration leaves in each variable that could be a delay.
    fn results(&self) -> BTreeMap<Element, Value> {
        let actions = &self.body.actions;
        let mut writers: BTreeMap<&Element, [usize; 2]> = BTreeMap::new();
        for (at, action) in actions.iter().enumerate() {
            action.writes().for_each(|target| writers.entry(target).or_insert([at; 2])[1] = at);
        }
        let mut bindings = Bindings::new();
        for (at, action) in actions.iter().enumerate() {
            self.run(action, &mut bindings);
            // A temporary that has its final value can stand for it.
            for target in action.writes().filter(|it| it.mentions(self.body.counter) && writers[it][1] == at) {
                if let Some(unknown @ None) = bindings.get_mut(target) {
                    *unknown = Some(self.kernel.load(target.clone()));
                }
            }
        }
        let tied = Action::arrays_in_ties(actions);
        let is_candidate = |variable: &Element| {
            // A variable that may have no value is passed by its address, once it is only read under a condition.
            let lacks_address =
                self.kernel[variable.array].memory().is_some_and(|it| it.is_register && it.may_be_unset);
            !variable.mentions(self.body.counter)
                && matches!(actions[writers[variable][0]], Action::Assign(..))
                && !tied.contains(&variable.array)
                && !lacks_address
        };
        bindings.into_iter().filter(|(it, _)| is_candidate(it)).filter_map(|(it, value)| Some((it, value?))).collect()
    }

    fn run(&self, action: &Action, bindings: &mut Bindings) {
        match action {
            Action::Assign(target, value) if self.variables.contains(&target.array) => {
                let value = self.value(value, bindings).map(|it| it.converted(self.kernel[target.array].element));
                bindings.insert(target.clone(), value);
            }
            Action::If(condition, then, otherwise) => {
                let condition = self.value(condition, bindings);
                let arms = [then, otherwise].map(|arm| {
                    let mut own = bindings.clone();
                    arm.iter().for_each(|action| self.run(action, &mut own));
                    own
                });
                for target in action.writes().filter(|target| self.variables.contains(&target.array)) {
                    let [then, otherwise] = arms.each_ref().map(|arm| self.loaded(target, arm));
                    let merged = || Some(Value::select(condition.clone()?, then?, otherwise?));
                    bindings.insert(target.clone(), merged().filter(|value| value.size() <= LARGEST_VALUE));
                }
            }
            Action::Repeat(_) => {
                let targets = action.writes().filter(|target| self.variables.contains(&target.array));
                bindings.extend(targets.map(|target| (target.clone(), None)));
            }
            Action::Assign(..) | Action::Break => {}
        }
    }

    fn loaded(&self, element: &Element, bindings: &Bindings) -> Option<Value> {
        if let Some(known) = bindings.get(element) {
            return known.clone();
        }
        let is_known = match self.variables.contains(&element.array) {
            true => !element.mentions(self.body.counter),
            false => !is_among(element.array, &self.written, self.kernel),
        };
        is_known.then(|| self.kernel.load(element.clone()))
    }

    fn value(&self, value: &Value, bindings: &Bindings) -> Option<Value> {
        let mut is_repeatable = true;
        let value = value.rewrite(&mut Values(|part: Value| {
            let known = match &part.op {
                Op::Load(element) => self.loaded(element, bindings),
                // Any other call may set `errno`, or give a result that depends on how its operands are spelt.
                Op::Call("abs" | "labs" | "llabs" | "fabs" | "fabsf", _) => return part,
                Op::Call(..) => None,
                _ => return part,
            };
            is_repeatable &= known.is_some();
            known.unwrap_or(part)
        }));
        (is_repeatable && value.size() <= LARGEST_VALUE).then_some(value)
    }
}

/// Gives the values that variables had in earlier iterations.
struct History<'a> {
    kernel: &'a Kernel,
    body: &'a InnerLoop,
    /// See [`Evaluator::results`].
    results: BTreeMap<Element, Value>,
}

impl History<'_> {
    /// A variable's value on entry to the iteration `distance` before this one. `None` if it depends on a recurrence.
    fn on_entry(&self, variable: &Element, distance: i64) -> Option<Value> {
        let (result, counter) = (self.results.get(variable).filter(|_| distance < LONGEST_DELAY)?, self.body.counter);
        let mut earlier = BTreeMap::new();
        for carried in self.carried_into(result) {
            earlier.insert(carried, self.on_entry(carried, distance + 1)?);
        }
        let shifted = result.substitute(&|var| (var == counter).then(|| Index::from(counter) - (distance + 1)));
        let recomputed = shifted.rewrite(&mut Values(|value: Value| match &value.op {
            Op::Load(element) => earlier.get(element).cloned().unwrap_or(value),
            _ => value,
        }));
        let value = Value::select(self.body.has_run(distance + 1), recomputed, self.kernel.load(variable.clone()));
        (value.size() <= LARGEST_VALUE).then_some(value)
    }

    /// The variables that a value takes from the iteration before.
    fn carried_into(&self, value: &Value) -> BTreeSet<&Element> {
        let targets = self.body.actions.iter().flat_map(Action::writes).filter(|it| !it.mentions(self.body.counter));
        targets.filter(|&target| value.any(&|part| matches!(&part.op, Op::Load(it) if it == target))).collect()
    }
}

/// The set, with the ranges that their types give to its parameters.
fn with_type_ranges(set: &Polyhedron, kernel: &Kernel) -> Polyhedron {
    let ranges = set.vars().into_iter().filter_map(|var| {
        let Var::Param(number) = var else { return None };
        let param = &kernel.params[number as usize];
        let (least, greatest) = kernel.model.range(param.ty);
        (matches!(param.source, Source::Text(_)) && kernel.model.bytes(param.ty) <= 4)
            .then(|| [Affine::from(var) - least as i64, -Affine::from(var) + greatest as i64])
    });
    set.with_all(ranges.flatten())
}

/// Turns a load with a delayed counter for a subscript into a choice of loads, one of which has an affine subscript:
/// `x[i > 0 ? i - 1 : k]` becomes `i > 0 ? x[i - 1] : x[k]`.
fn split_load(element: &Element, facts: &Polyhedron, kernel: &Kernel) -> Option<Value> {
    let mut data = element.data();
    let (Some(subscript), None) = (data.next(), data.next()) else { return None };
    subscripted_by(element, subscript, &[], facts, kernel)
}

/// The load of `element` with `subscript` for its data, where the `path` holds. `None` unless that gains an affine one.
fn subscripted_by(
    element: &Element,
    subscript: &Value,
    path: &[Condition],
    facts: &Polyhedron,
    kernel: &Kernel,
) -> Option<Value> {
    let load = |index: Index| {
        let mut replace = |atom: &Atom| if let Atom::Data(_) = atom { index.clone() } else { atom.clone().into() };
        let subscripts = element.subscripts.iter().map(|subscript| subscript.map_atoms(&mut replace)).collect();
        kernel.load(Element { array: element.array, subscripts })
    };
    match &subscript.op {
        Op::Select(condition, then, otherwise) => {
            let Op::Test(test) = &condition.op else { return None };
            let then = subscripted_by(element, then, &[path, std::slice::from_ref(test)].concat(), facts, kernel)?;
            Some(Value::select((**condition).clone(), then, load(Atom::Data(otherwise.clone()).into())))
        }
        Op::Index(index) if index.as_affine().is_some() => {
            let (least, greatest) = kernel.model.range(subscript.ty);
            let wraps = || {
                let below = Condition::at_least((least as i64 - 1).into(), index.clone());
                let outside =
                    Condition::Any(vec![below, Condition::at_least(index.clone(), (greatest as i64 + 1).into())]);
                Condition::All([path, &[outside]].concat()).decided(facts, &kernel.model) != Some(false)
            };
            // An address has 64 bits too, so it wraps with a subscript of that size.
            (kernel.model.bytes(subscript.ty) == 8 || !wraps()).then(|| load(index.clone()))
        }
        _ => None,
    }
}
