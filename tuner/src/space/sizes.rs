//! Estimates of a region's parameters, and of how often its loops go round.

use nestune_transform::Region;
use nestune_transform::geometry::{Bound, Var};
use nestune_transform::model::{Array, Index, Kernel, Source};
use nestune_transform::schedule::{Hazard, Schedule, Site, sites};
use rand::{Rng as _, SeedableRng};

use crate::search::strategy::Rng;

/// For a parameter of which nothing is known.
const USUAL_SIZE: f64 = 1000.0;
/// Guesses can cancel, as in `height - k`, and the loop is then taken to be this long.
const SHORTEST_GUESS: f64 = 64.0;

const SAMPLES: usize = 200;

#[derive(Clone)]
pub(super) struct Sizes {
    values: Vec<f64>,
    are_guessed: bool,
    /// Of each statement.
    iterations: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Trips {
    pub mean: f64,
    /// If it is the same in every run.
    pub fixed: Option<u32>,
}

/// The parameters that `--size` names, by their numbers.
pub(crate) fn sizes_by_name(region: &Region, sizes: &[(String, i64)]) -> Vec<(usize, i64)> {
    let value = |name: &str| sizes.iter().rfind(|(known, _)| known == name).map(|(_, value)| *value);
    let params = region.kernel().params.iter().enumerate();
    params.filter_map(|(number, param)| Some((number, value(&param.name)?))).collect()
}

impl Sizes {
    pub(super) fn new(kernel: &Kernel, known: &[(usize, i64)]) -> Self {
        let mut sizes = Self { values: Vec::new(), are_guessed: known.is_empty(), iterations: Vec::new() };
        for (number, param) in kernel.params.iter().enumerate() {
            let given = known.iter().find(|(at, _)| *at == number).map(|(_, value)| *value).or(param.hint);
            let value = match (given, &param.source) {
                (Some(value), _) => value as f64,
                (None, Source::Product(product)) => sizes.of(product),
                // Most likely the length of a row.
                (None, _) => known.iter().map(|(_, value)| *value as f64).reduce(f64::max).unwrap_or(USUAL_SIZE),
            };
            sizes.values.push(value);
        }
        let source = Schedule::of(kernel);
        let count = |site: &Site| sizes.trips(site).iter().map(|trips| trips.mean).product();
        Self { iterations: sites(&source.body).iter().map(count).collect(), ..sizes }
    }

    /// Of each parameter.
    pub(super) fn values(&self) -> &[f64] {
        &self.values
    }

    /// The fraction of all iterations that are of these statements.
    pub(super) fn share_of(&self, statements: &[usize]) -> f64 {
        statements.iter().map(|&at| self.iterations[at]).sum::<f64>() / self.iterations.iter().sum::<f64>().max(1.0)
    }

    pub(super) fn iterations(&self, statement: usize) -> f64 {
        self.iterations[statement]
    }

    pub(super) fn most_iterations(&self) -> f64 {
        self.iterations.iter().copied().fold(0.0, f64::max)
    }

    /// Those that are used. Zero if that is not known.
    pub(super) fn elements(&self, array: &Array) -> f64 {
        let end = |bound: &Bound| bound.evaluate(&|var| self.param(var));
        let dims = array.dims.iter().filter(|dim| array.memory().is_some() || dim.range.is_some());
        dims.map(|dim| dim.range.as_ref().map_or(0.0, |range| end(&range.last) - end(&range.first) + 1.0)).product()
    }

    fn param(&self, var: Var) -> f64 {
        if let Var::Param(number) = var { self.values.get(number as usize).copied().unwrap_or(0.0) } else { 0.0 }
    }

    pub(super) fn of(&self, index: &Index) -> f64 {
        index.evaluate(&|var| self.param(var))
    }

    /// Of each loop around a statement, with the outer ones half way through.
    pub(super) fn trips(&self, site: &Site) -> Vec<Trips> {
        let ends = Ends::of(site);
        let each = self.iteration(&ends, &|_| 0.5).into_iter().zip(&ends).map(|(Counter { length, .. }, ends)| {
            let fixed = match (&ends.firsts[..], &ends.lasts[..]) {
                ([first], [last]) => fixed_length(first, last),
                _ => None,
            };
            let has_cancelled = self.are_guessed && fixed.is_none() && length < 3.0;
            Trips { mean: if has_cancelled { SHORTEST_GUESS } else { length.max(1.0) }, fixed }
        });
        each.collect()
    }

    /// The fraction of a statement's iterations that a later one in the same group would depend on.
    pub(super) fn hazardous_share(&self, site: &Site, hazards: &[Hazard]) -> f64 {
        let (ends, mut hazardous, mut all) = (Ends::of(site), 0.0, 0.0);
        let mut rng = Rng::seed_from_u64(0);
        for _ in 0..SAMPLES {
            let fractions: Vec<f64> = ends.iter().map(|_| rng.random()).collect();
            let counters = self.iteration(&ends, &|depth| fractions[depth]);
            let weight: f64 = counters.iter().map(|counter| counter.length.max(0.0)).product();
            let is_met = |hazard: &Hazard| {
                let depth = hazard.path.len() - 1;
                (1..site.loops[depth].unroll.width()).any(|distance| {
                    let later = counters[depth].value + f64::from(distance);
                    let value = |var| if var == Var::Query { later } else { self.value(var, &counters) };
                    hazard.pairs.constraints().iter().all(|constraint| constraint.evaluate(&value) >= 0.0)
                })
            };
            all += weight;
            if hazards.iter().filter(|hazard| site.path.starts_with(&hazard.path)).any(is_met) {
                hazardous += weight;
            }
        }
        if all > 0.0 { hazardous / all } else { 1.0 }
    }

    /// The iteration in which each loop, by its depth, is a given fraction of the way through.
    fn iteration(&self, loops: &[Ends], fraction: &dyn Fn(usize) -> f64) -> Vec<Counter> {
        let mut counters = Vec::new();
        for (depth, Ends { var, firsts, lasts }) in loops.iter().enumerate() {
            let evaluate = |bound: &Bound| bound.evaluate(&|var| self.value(var, &counters));
            let first = firsts.iter().map(evaluate).reduce(f64::max).unwrap_or(0.0);
            let length = lasts.iter().map(evaluate).reduce(f64::min).unwrap_or(first) - first + 1.0;
            counters.push(Counter { var: *var, value: (first + length * fraction(depth)).floor(), length });
        }
        counters
    }

    fn value(&self, var: Var, counters: &[Counter]) -> f64 {
        counters.iter().find(|counter| counter.var == var).map_or(self.param(var), |counter| counter.value)
    }
}

struct Counter {
    var: Var,
    value: f64,
    /// Of its loop.
    length: f64,
}

/// The bounds of one loop.
struct Ends {
    var: Var,
    firsts: Vec<Bound>,
    lasts: Vec<Bound>,
}

impl Ends {
    fn of(site: &Site) -> Vec<Self> {
        let (mut projection, mut all) = (site.leaf.domain.clone(), Vec::new());
        for var in site.loops.iter().rev().map(|head| head.var) {
            let firsts = projection.lower_bounds(var).map(|bound| Bound::least(bound, var)).collect();
            let lasts = projection.upper_bounds(var).map(|bound| Bound::greatest(bound, var)).collect();
            all.insert(0, Self { var, firsts, lasts });
            projection = projection.projection(&|other| other != var);
        }
        all
    }
}

fn fixed_length(first: &Bound, last: &Bound) -> Option<u32> {
    (last.as_affine()?.clone() - first.as_affine()?.clone() + 1).as_constant()?.try_into().ok()
}
