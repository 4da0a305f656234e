//! The model in the user's words, for `explain` and refusals.

use super::{Expression, Formulas, Support, list};
use crate::geometry::{Affine, Bound, Polyhedron, Range, Var};
use crate::model::{
    Action, AliasClass, ArrayId, Atom, CallValues, Dependence, DependenceKind, Element, FailedTest, Index, Kernel,
    Nest, Op, Rewrite, Value,
};
use crate::settings::{Fp, Isa, Settings};
use crate::types::Scalar;

fn write(name: &dyn Fn(Var) -> String, formula: impl FnOnce(Formulas) -> Expression) -> String {
    let text = formula(Formulas::new(&Support::new("", Settings { isa: Isa::Portable, fp: Fp::Exact }), name));
    text.to_string().replace("__builtin_", "")
}

impl Index {
    pub fn describe(&self, name: &dyn Fn(Var) -> String) -> String {
        write(name, |formulas| formulas.index(self))
    }
}

/// Turns loads, inputs and indices into plain text, which spares them the casts that real C needs.
struct AsPlainText<'a>(&'a Kernel);

impl Rewrite for AsPlainText<'_> {
    fn value(&mut self, value: Value) -> Value {
        let text = match &value.op {
            Op::Load(element) => self.0.describe_element(element).replace(' ', ""),
            Op::Input(param) => self.0.name(Var::Param(*param)),
            Op::Index(index) => self.0.describe_index(index),
            Op::Convert(inner) if inner.ty.is_float() == value.ty.is_float() => {
                return Value { ty: value.ty, op: inner.op.clone() };
            }
            _ => return value,
        };
        Value::new(value.ty, Op::Float(text.into()))
    }
}

impl Kernel {
    fn name(&self, var: Var) -> String {
        match var {
            Var::Loop(counter) => self.counters[counter as usize].name.clone(),
            Var::Param(param) => self.params[param as usize].name.clone(),
            _ => "?".into(),
        }
    }

    fn write(&self, formula: impl FnOnce(Formulas) -> Expression) -> String {
        write(&|var| self.name(var), formula)
    }

    pub(crate) fn describe_index(&self, index: &Index) -> String {
        let named = index.map_atoms(&mut |atom| match atom {
            Atom::Data(value) => Atom::Data(value.rewrite(&mut AsPlainText(self)).into()).into(),
            _ => atom.clone().into(),
        });
        named.describe(&|var| self.name(var)).replace("(long)", "")
    }

    fn describe_value(&self, value: &Value) -> String {
        self.write(|formulas| formulas.value(&value.rewrite(&mut AsPlainText(self))))
    }

    fn describe_set(&self, set: &Polyhedron) -> String {
        self.write(|formulas| formulas.polyhedron(set))
    }

    pub(crate) fn describe_element(&self, element: &Element) -> String {
        let subscripts = element.subscripts.iter().map(|at| format!("[{}]", self.describe_index(at)));
        self[element.array].name.clone() + &subscripts.collect::<String>()
    }

    pub(crate) fn describe_iteration(&self, statement: usize, value: &dyn Fn(Var) -> i64) -> String {
        let each = self.statements[statement]
            .loops
            .iter()
            .map(|&var| format!(" {}={}", self.describe_index(&var.into()), value(var)));
        format!("S{} at{}", statement + 1, each.collect::<Vec<_>>().join(","))
    }

    fn describe_action(&self, action: &Action) -> String {
        let block = |actions: &[Action]| match actions {
            [only @ (Action::Assign(..) | Action::Break)] => self.describe_action(only),
            _ => format!(
                "{{ {} }}",
                actions.iter().map(|action| self.describe_action(action)).collect::<Vec<_>>().join(" ")
            ),
        };
        match action {
            Action::Assign(target, value) => {
                format!("{} = {};", self.describe_element(target).replace(' ', ""), self.describe_value(value))
            }
            Action::If(condition, then, otherwise) => {
                let otherwise =
                    if otherwise.is_empty() { String::new() } else { format!(" else {}", block(otherwise)) };
                format!("if ({}) {}{otherwise}", self.describe_value(condition), block(then))
            }
            Action::Repeat(body) => format!("repeat {}", block(body)),
            Action::Break => "break;".into(),
        }
    }

    /// The loops and the numbered statements, a line each.
    pub fn outline(&self) -> Vec<String> {
        self.body.iter().flat_map(|nest| self.outline_of(nest, &self.context)).collect()
    }

    fn outline_of(&self, nest: &Nest, known: &Polyhedron) -> Vec<String> {
        match nest {
            Nest::Statement(number) => {
                let statement = &self.statements[*number];
                let only = statement.domain.gist(known);
                let only = if only.constraints().is_empty() {
                    String::new()
                } else {
                    format!("where {}: ", self.describe_set(&only))
                };
                vec![format!(
                    "S{}: {only}{} // line {}",
                    number + 1,
                    self.describe_action(&statement.action),
                    statement.line
                )]
            }
            Nest::Loop(counter, body) => {
                let bounds = self.bounds_of(*counter, nest, known);
                let first =
                    Bound::max(bounds.lower_bounds(*counter).map(|c| Bound::least(c, *counter)).collect(), known);
                let last =
                    Bound::min(bounds.upper_bounds(*counter).map(|c| Bound::greatest(c, *counter)).collect(), known);
                let [first, last] =
                    [first, last].map(|end| end.map_or("?".into(), |end| self.write(|formulas| formulas.bound(&end))));
                let mut head = format!("for {} from {first} to {last}", self.name(*counter));
                if let Var::Loop(number) = *counter
                    && self.counters[number as usize].shown != (*counter).into()
                {
                    head +=
                        &format!(" (in the source: {})", self.describe_index(&self.counters[number as usize].shown));
                }
                let inside = known.and(&bounds);
                let lines = body.iter().flat_map(|nest| self.outline_of(nest, &inside)).map(|line| format!("  {line}"));
                std::iter::once(head).chain(lines).collect()
            }
        }
    }

    /// The constraints on a counter, in terms of the outer ones, that all the statements of its loop obey.
    fn bounds_of(&self, counter: Var, nest: &Nest, known: &Polyhedron) -> Polyhedron {
        let own = |number: usize| {
            let statement = &self.statements[number];
            let inner: Vec<_> = statement.loops.iter().skip_while(|&&var| var != counter).skip(1).collect();
            let is_own = |bound: &&Affine| bound.mentions(counter) && !inner.iter().any(|&&var| bound.mentions(var));
            statement.domain.constraints().iter().filter(is_own).cloned().collect()
        };
        Polyhedron::hull(&nest.statements().into_iter().map(own).collect::<Vec<_>>(), known)
    }

    pub(crate) fn describe_dependence(&self, dependence: &Dependence) -> String {
        let kind = match dependence.kind {
            DependenceKind::Flow => "flow",
            DependenceKind::Anti => "anti",
            DependenceKind::Output => "output",
        };
        let (source, sink) = (dependence.source.0, dependence.sink.0);
        if dependence.source.1.array != dependence.sink.1.array {
            let mut names = [&dependence.source.1, &dependence.sink.1].map(|element| &self[element.array].name);
            names.sort();
            return format!("assumed: {} may overlap {}; if they never do, `restrict` says so", names[0], names[1]);
        }
        let loops = self.statements[source].loops.iter().zip(&self.statements[sink].loops);
        let distances = list(loops.take_while(|(a, b)| a == b).map(|(&var, _)| distance(&dependence.pairs, var)));
        let carrier = dependence.carrier.map(|var| format!(", carried by {}, distance ({distances})", self.name(var)));
        format!(
            "{kind} on {}: S{} to S{}{}",
            self[dependence.array()].name,
            source + 1,
            sink + 1,
            carrier.unwrap_or_default()
        )
    }

    /// A failed test, with the values that fail it: "`pitch >= 4` is false, with pitch = 3".
    pub fn describe_failure(&self, test: &FailedTest, call: &CallValues) -> String {
        let with = |vars: Vec<Var>| {
            let value = |var| Some(format!("{} = {}", self.name(var), self.param_in(var, call)?));
            list(self.sources_of(vars).into_iter().filter_map(value))
        };
        if let FailedTest::Excluded(set) = test
            && let [only] = set.constraints()
            && let Some([pointer, functions]) = self.call_targets(&only.negated())
        {
            return format!("`{pointer}` points to none of the functions that can be inlined there: {functions}");
        }
        match test {
            FailedTest::Excluded(set) => match set.constraints() {
                [only] => format!(
                    "`{}` is false, with {}",
                    self.describe_set(&[only.negated()].into_iter().collect()),
                    with(set.vars())
                ),
                _ => format!("`{}` is true, with {}", self.describe_set(set), with(set.vars())),
            },
            FailedTest::Overflow(vars) => {
                format!("a subscript may overflow, with {}", with(vars.iter().copied().collect()))
            }
            FailedTest::Overlap(pair) => {
                let [first, second] = pair.map(|object| object.name(self));
                let [from, to] = pair.map(|object| self.address_in(object, call).unwrap_or(0));
                match to.wrapping_sub(from) {
                    0 => format!("`{first}` and `{second}` overlap, since they start at the same address"),
                    bytes => format!("`{first}` and `{second}` overlap, starting {} bytes apart", bytes.unsigned_abs()),
                }
            }
        }
    }

    /// A pointer and a list of functions, if the constraint says that it points to one of those.
    fn call_targets(&self, constraint: &Affine) -> Option<[String; 2]> {
        let target = |&(var, factor): &(Var, i64)| {
            let Var::Param(number) = var else { return None };
            self.params[number as usize].call_target().filter(|_| factor == 1 && constraint.constant == -1)
        };
        let targets: Vec<_> = constraint.terms().iter().map(target).collect::<Option<_>>()?;
        Some([targets.first()?.0.into(), list(targets.iter().map(|(_, function)| function))])
    }

    /// What the guard tests at run time, a phrase each.
    pub fn assumptions(&self) -> Vec<String> {
        let constraints = self.context.constraints();
        let describe = |(at, constraint): (usize, &Affine)| {
            if let Some([pointer, functions]) = self.call_targets(constraint) {
                return Some(format!("{pointer} is one of {functions}"));
            }
            let text = self.describe_set(&[constraint.clone()].into_iter().collect());
            match constraints.iter().position(|other| *other == -constraint.clone()) {
                Some(opposite) => (at < opposite).then(|| text.replacen(" >= ", " == ", 1)),
                None => Some(text),
            }
        };
        let bounds_a_truth = |constraint: &Affine| match constraint.terms() {
            &[(Var::Param(number), factor)] if self.params[number as usize].ty == Scalar::Bool => {
                constraint.constant >= 0 && constraint.constant + factor >= 0
            }
            _ => false,
        };
        let telling = constraints.iter().enumerate().filter(|(_, constraint)| !bounds_a_truth(constraint));
        let mut all: Vec<_> = telling.filter_map(describe).collect();
        all.extend(self.guard.excluded.iter().map(|set| format!("not ({})", self.describe_set(set))));
        all.extend((!self.guard.limits.is_empty()).then(|| "no subscript overflows".into()));
        let conditions = self.guard.checks.iter().filter_map(|check| check.action.values().first().copied());
        all.extend(conditions.map(|fails| format!("never {}", self.describe_value(fails))));
        let is_exposed =
            |array: &ArrayId| self[*array].memory().is_some_and(|memory| memory.identity != AliasClass::Hidden);
        let exposed: Vec<_> =
            (0..self.arrays.len()).map(ArrayId).filter(is_exposed).map(|array| &self[array]).collect();
        let has_pointers =
            exposed.iter().filter_map(|array| array.memory()).any(|memory| memory.identity == AliasClass::Pointed);
        for array in exposed.iter().filter(|array| array.written && array.is_bounded() && has_pointers) {
            let rows = if array.has_table() { "each row of " } else { "" };
            all.push(format!("{rows}{} overlaps nothing else that the loops use", array.name));
        }
        all
    }
}

/// A dependence's distance in one loop: a number if it is constant, or else a sign.
fn distance(pairs: &Polyhedron, counter: Var) -> String {
    let distance = Affine::from(counter.other()) - counter;
    let range = Range::of([(&distance, pairs)], &Polyhedron::default()).filter(|range| range.first == range.last);
    match range.and_then(|range| range.first.as_affine()?.as_constant()) {
        Some(constant) => constant.to_string(),
        None if pairs.implies(&(distance.clone() - 1)) => "+".into(),
        None if pairs.implies(&(-distance - 1)) => "-".into(),
        None => "*".into(),
    }
}
