//! Proposes what to assume of a region's calls, from a sample of them: constants that make better code, and the truth
//! where a test of the guard fails.

use std::collections::{BTreeMap, BTreeSet};

use super::{ArrayId, CallValues, Dependence, Dim, FailedTest, Kernel, Object, Op, Param, Role, Source, Value};
use crate::ast::BinaryOp;
use crate::geometry::{Affine, Var};
use crate::recipe::{Assumption, SizeRange, array_word};

/// The fraction of the calls that must agree for a value to count as constant.
const USUAL: f64 = 0.85;
/// The fraction of the calls that must walk the arrays in one direction for that to get a model.
const LEAST_DIRECTION: f64 = 0.15;
/// A length is worth a version up to this size, and a divisor up to the next.
const SHORT: i64 = 16;
const LARGEST_DIVISOR: i64 = 1 << 16;
/// A distance beyond this leaves room for any group of vectors.
const AMPLE_DISTANCE: i64 = 256;
/// The most members of a pixel or a frame.
const WIDEST_RECORD: i64 = 8;

/// The value that nearly all calls have.
fn usual(values: &[Option<i64>]) -> Option<i64> {
    let is_usual = |value: &&Option<i64>| {
        values.iter().filter(|other| other == value).count() as f64 >= USUAL * values.len() as f64
    };
    values.iter().find(is_usual).copied().flatten()
}

/// A range that has all the values and is as far from zero as is useful, if they have one sign.
fn away_from_zero(name: String, values: &[Option<i64>]) -> Option<SizeRange> {
    let values = values.iter().copied().collect::<Option<Vec<_>>>()?;
    let nearest = values.iter().map(|value| value.unsigned_abs()).min().filter(|&it| it > SHORT.unsigned_abs())?;
    let distance = 1 << nearest.min(AMPLE_DISTANCE.unsigned_abs()).ilog2();
    match values.iter().filter(|&&value| value > 0).count() {
        0 => Some(SizeRange { size: name, first: None, last: Some(-distance) }),
        positive => (positive == values.len()).then_some(SizeRange { size: name, first: Some(distance), last: None }),
    }
}

impl Kernel {
    /// The integers that an `assume` clause can name.
    fn assumable(&self) -> impl Iterator<Item = (Var, &Param)> {
        let is_named = |param: &Param| matches!(&param.source, Source::Text(text) if *text == param.name && !text.starts_with('('));
        let params = (0..).map(Var::Param).zip(&self.params);
        params.filter(move |(_, it)| it.role != Role::Unused && !it.ty.is_float() && it.hint.is_none() && is_named(it))
    }

    fn values_of(&self, var: Var, calls: &[CallValues]) -> Vec<Option<i64>> {
        calls.iter().map(|call| self.param_in(var, call)).collect()
    }

    /// Assumptions that hold in nearly all the calls, and that let better code be made.
    pub fn useful_assumptions(&self, dependences: &[Dependence], calls: &[CallValues]) -> Vec<Assumption> {
        let (divisors, modes, shapes) = (self.divisors(), self.modes(), self.inner_shapes());
        let (strides, distances) = (self.strides(), self.distances(dependences));
        let of_value = |(var, param): (Var, &Param)| {
            let (values, name) = (self.values_of(var, calls), array_word(&param.name));
            let is_useful = |value: &i64| match value.abs() {
                ..=WIDEST_RECORD if strides.contains(&var) => true,
                ..=SHORT if shapes.contains(&var) || modes.contains(&var) || distances.contains(&var) => true,
                size => size <= LARGEST_DIVISOR && divisors.contains(&var),
            };
            let constant = usual(&values).filter(|&value| value > i64::MIN).filter(is_useful);
            let range = || away_from_zero(name.clone(), &values).filter(|_| distances.contains(&var));
            constant.map(|value| SizeRange::of(&name, value)).or_else(range).map(Assumption::Value)
        };
        self.assumable().filter_map(of_value).chain(self.usual_targets(calls)).collect()
    }

    /// Groups the calls by which of their steps through the arrays are 1, the largest group first. Each comes with what
    /// tells it from the others. There are none unless nearly every call falls in one of several such groups.
    pub fn calls_by_unit_steps(&self, calls: &[CallValues]) -> Vec<(Vec<Assumption>, Vec<CallValues>)> {
        let (strides, offsets) = (self.strides(), self.offsets());
        let is_unit = |var: Var, call: &CallValues| self.param_in(var, call) == Some(1);
        let is_far = |var: Var, call: &CallValues| self.param_in(var, call).is_some_and(|it| it > SHORT);
        let varies = |var: Var| {
            let units = calls.iter().filter(|call| is_unit(var, call)).count();
            (1..calls.len()).contains(&units) && calls.iter().all(|call| is_unit(var, call) || is_far(var, call))
        };
        let is_step = |var: &Var| strides.contains(var) || offsets.contains(var);
        let steps: Vec<_> = self.assumable().filter(|(var, _)| is_step(var) && varies(*var)).collect();
        let mut groups = BTreeMap::<Vec<bool>, Vec<CallValues>>::new();
        for call in calls {
            groups.entry(steps.iter().map(|(var, _)| is_unit(*var, call)).collect()).or_default().push(call.clone());
        }
        let mut groups = Vec::from_iter(groups.into_values());
        groups.retain(|group| group.len() as f64 >= LEAST_DIRECTION * calls.len() as f64);
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        if groups.len() < 2 || (groups.iter().map(Vec::len).sum::<usize>() as f64) < USUAL * calls.len() as f64 {
            return Vec::new();
        }
        let with_assumptions = |group: Vec<CallValues>| {
            let of_step = |&(var, param): &(Var, &Param)| match array_word(&param.name) {
                name if is_unit(var, &group[0]) => Some(SizeRange::of(&name, 1)),
                name => away_from_zero(name, &self.values_of(var, &group)),
            };
            (steps.iter().filter_map(of_step).map(Assumption::Value).collect(), group)
        };
        groups.into_iter().map(with_assumptions).collect()
    }

    /// The parameters in subscripts, such as `d` in `a[i - 2 * d]`.
    fn offsets(&self) -> BTreeSet<Var> {
        let subscripts = self.statements.iter().flat_map(|statement| statement.action.indices());
        self.sources_of(subscripts.flat_map(|index| index.vars()))
    }

    /// The parameters in divisors, in the counts of shifts, and in the steps of loops.
    fn divisors(&self) -> BTreeSet<Var> {
        let mut vars = Vec::new();
        for value in self.values().filter(|value| !value.ty.is_float()) {
            if let Op::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shl | BinaryOp::Shr, _, right) = &value.op {
                vars.extend(params_in(right));
            }
        }
        let steps = (0..).map(Var::Loop).zip(&self.counters).filter_map(|(var, counter)| counter.shown.slope(var));
        self.sources_of(vars.into_iter().chain(steps.flat_map(|step| step.vars())))
    }

    /// The parameters in tests that have no counter, and those that decide whether a statement runs at all.
    fn modes(&self) -> BTreeSet<Var> {
        let is_fixed = |value: &&Value| matches!(value.op, Op::Test(_)) && !value.any_var(&|var| !var.is_param());
        let constraints = self.statements.iter().flat_map(|statement| statement.domain.constraints());
        let in_domains = constraints.filter(|it| it.vars().all(Var::is_param)).flat_map(Affine::vars);
        self.sources_of(self.values().filter(is_fixed).flat_map(params_in).chain(in_domains))
    }

    /// The parameters in strides. A constant repays the calls that it turns away only if it allows dense accesses.
    fn strides(&self) -> BTreeSet<Var> {
        self.sources_of(self.arrays.iter().flat_map(|array| &array.dims).flat_map(|dim| dim.stride.vars()))
    }

    /// The parameters in the lengths of inner loops, and in tests on counters.
    fn inner_shapes(&self) -> BTreeSet<Var> {
        let tests = self.values().filter(|value| matches!(value.op, Op::Test(_))).flat_map(params_in);
        let inner_bounds = self.statements.iter().flat_map(|statement| {
            let is_inner = |bound: &&Affine| statement.loops.iter().skip(1).any(|&counter| bound.mentions(counter));
            statement.domain.constraints().iter().filter(is_inner).flat_map(Affine::vars)
        });
        let subscripts = self.statements.iter().flat_map(|statement| statement.action.indices());
        let factors = subscripts.flat_map(|index| index.partition(|term| term.len() > 1).0.vars());
        self.sources_of(tests.chain(inner_bounds).chain(factors))
    }

    /// The parameters by which two elements of a dependence are apart, as `m` is in `a[i] = a[i + m]`.
    fn distances(&self, dependences: &[Dependence]) -> BTreeSet<Var> {
        let carried = dependences.iter().filter(|it| it.carrier.is_some() && it.source.1.array == it.sink.1.array);
        let differences = carried.flat_map(|it| it.source.1.subscripts.iter().zip(&it.sink.1.subscripts));
        let differences = differences.filter_map(|(from, to)| (from.clone() - to.clone()).as_affine());
        differences
            .filter_map(|it| if let [(var @ Var::Param(_), 1 | -1)] = it.terms() { Some(*var) } else { None })
            .collect()
    }

    fn usual_targets(&self, calls: &[CallValues]) -> Vec<Assumption> {
        let target = |(var, param): (Var, &Param)| {
            let (pointer, function) = param.call_target()?;
            let is_usual = usual(&self.values_of(var, calls)) == Some(1);
            is_usual.then(|| Assumption::Target { pointer: array_word(pointer), function: function.into() })
        };
        (0..).map(Var::Param).zip(&self.params).filter_map(target).collect()
    }

    /// What to assume in place of a test that the calls fail. The weakest choice comes first.
    pub fn in_place_of(&self, test: &FailedTest, calls: &[CallValues]) -> Vec<Vec<Assumption>> {
        let vars = match test {
            FailedTest::Excluded(set) => self.sources_of(set.vars()),
            FailedTest::Overflow(vars) => self.sources_of(vars.iter().copied()),
            FailedTest::Overlap(pair) => {
                return self.distances_between(*pair, calls).into_iter().map(|it| vec![it]).collect();
            }
        };
        let constant = |(var, param): (Var, &Param)| {
            Some(Assumption::Value(SizeRange::of(&array_word(&param.name), usual(&self.values_of(var, calls))?)))
        };
        let all: Vec<_> = self.assumable().filter(|(var, _)| vars.contains(var)).filter_map(constant).collect();
        let named: Vec<_> = self.assumable().filter(|(var, _)| vars.contains(var)).collect();
        let are_equal = |[a, b]: [Var; 2]| {
            calls.iter().all(|call| self.param_in(a, call).is_some_and(|it| Some(it) == self.param_in(b, call)))
        };
        let pairs = named
            .iter()
            .flat_map(|first| named.iter().filter(|second| first.0 < second.0).map(move |second| [first, second]));
        let equalities = pairs.filter(|pair| are_equal(pair.map(|it| it.0))).map(|pair| equality(pair.map(|it| it.1)));
        equalities.chain(all.clone()).map(|only| vec![only]).chain((all.len() > 1).then(|| all.clone())).collect()
    }

    fn distances_between(&self, pair: [Object; 2], calls: &[CallValues]) -> Vec<Assumption> {
        let [Object::Array(base), Object::Array(pointer)] = pair else { return Vec::new() };
        let Some([base_word, word]) = self.pointer_words([base, pointer]) else { return Vec::new() };
        // For members of arrays of structs, only equal pointers are known to be a whole number of structs apart.
        let is_plain = self[base].memory().is_some_and(|memory| self.address_text(pair[0]) == memory.origin);
        let size = i64::from(self.model.bytes(self[base].element));
        let elements = |call: &CallValues| {
            let bytes = self.address_in(pair[1], call)?.checked_sub(self.address_in(pair[0], call)?)?;
            (bytes == 0 || is_plain && bytes % size == 0).then_some(bytes / size)
        };
        let values: Vec<_> = calls.iter().map(elements).collect();
        let exact = usual(&values).map(|value| SizeRange::of(&word, value));
        let ranges = away_from_zero(word, &values).into_iter().chain(exact);
        ranges.map(|range| Assumption::Distance { base: base_word.clone(), range }).collect()
    }

    /// The words of the pointers to two arrays, if those have elements of one type.
    fn pointer_words(&self, [first, second]: [ArrayId; 2]) -> Option<[String; 2]> {
        let word =
            |array: ArrayId| self[array].memory().map(|memory| array_word(&memory.origin)).filter(|it| !it.is_empty());
        (self[first].element == self[second].element).then_some([word(first)?, word(second)?])
    }

    /// That two strides of a written array are equal, if no subscript uses both. They are then two names for the length of its rows.
    pub(crate) fn equal_strides(&self) -> Option<Assumption> {
        (0..).map(ArrayId).zip(&self.arrays).filter(|(_, array)| array.written).find_map(|(id, array)| {
            let [first, second] = [0, 1].map(|dim| {
                self.assumable().find(|(var, _)| array.dims.get(dim).is_some_and(|it| it.stride == (*var).into()))
            });
            let mut elements = self.statements.iter().flat_map(|it| it.action.elements()).filter(|it| it.array == id);
            let pair = [first?.1, second?.1];
            elements.all(|it| it.subscripts[0].is_zero() || it.subscripts[1].is_zero()).then(|| equality(pair))
        })
    }

    /// Versions for calls that are common in practice: in place, with unit steps, or with records that overlap by one.
    pub fn common_assumptions(&self) -> Vec<Assumption> {
        let elements =
            |array| self.statements.iter().flat_map(|it| it.action.elements()).filter(move |it| it.array == array);
        let walk = |array| {
            let strides: Vec<_> = self[array].dims.iter().map(|dim| &dim.stride).collect();
            (strides, elements(array).map(|element| &element.subscripts).collect::<BTreeSet<_>>())
        };
        let in_place = self.testable_pairs().find_map(|pair| match pair {
            [Object::Array(a), Object::Array(b)] if self[a].written != self[b].written && walk(a) == walk(b) => {
                let [base, word] = self.pointer_words([a, b])?;
                Some(Assumption::Distance { base, range: SizeRange::of(&word, 0) })
            }
            _ => None,
        });
        let step = |(var, param): (Var, &Param)| {
            let is_stride = |dim: &Dim| dim.stride == var.into();
            let is_last = self.arrays.iter().any(|array| array.written && array.dims.last().is_some_and(is_stride));
            let least = self.context.lower_bounds(var).filter(|it| it.terms().len() == 1).map(|it| -it.constant).max();
            let is_pitch = |least: &i64| {
                (2..=WIDEST_RECORD).contains(least) && self.arrays.iter().flat_map(|it| &it.dims).any(is_stride)
            };
            let value = if is_last { 1 } else { least.filter(is_pitch)? - 1 };
            Some(Assumption::Value(SizeRange::of(&array_word(&param.name), value)))
        };
        in_place.into_iter().chain(self.assumable().find_map(step)).collect()
    }
}

fn equality([first, second]: [&Param; 2]) -> Assumption {
    Assumption::Distance { base: array_word(&first.name), range: SizeRange::of(&array_word(&second.name), 0) }
}

fn params_in(value: &Value) -> Vec<Var> {
    let mut vars = Vec::new();
    value.walk(&mut |part| {
        vars.extend(if let Op::Input(number) = part.op { Some(Var::Param(number)) } else { None });
        vars.extend(part.indices().into_iter().flat_map(|index| index.vars()));
    });
    vars
}
