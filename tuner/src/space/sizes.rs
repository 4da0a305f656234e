//! Estimates of a region's parameters, and of how often its loops go round.

use nestune_transform::Region;
use nestune_transform::geometry::{Bound, Polyhedron, Var};
use nestune_transform::model::{Index, Kernel, Source};
use nestune_transform::schedule::Site;

/// For a parameter of which nothing is known.
const USUAL_SIZE: f64 = 1000.0;
/// Guesses can cancel, as in `height - k`, so a loop whose length is guessed is taken to be at least this long.
const SHORTEST_GUESS: f64 = 64.0;

pub(super) struct Sizes {
    values: Vec<f64>,
    are_guessed: bool,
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
        let mut sizes = Self { values: Vec::new(), are_guessed: known.is_empty() };
        for (number, param) in kernel.params.iter().enumerate() {
            let given = known.iter().find(|(at, _)| *at == number).map(|(_, value)| *value).or(param.hint);
            let value = match (given, &param.source) {
                (Some(value), _) => value as f64,
                (None, Source::Product(product)) => sizes.of(product),
                (None, _) => USUAL_SIZE,
            };
            sizes.values.push(value);
        }
        sizes
    }

    fn param(&self, var: Var) -> f64 {
        if let Var::Param(number) = var { self.values.get(number as usize).copied().unwrap_or(0.0) } else { 0.0 }
    }

    pub(super) fn of(&self, index: &Index) -> f64 {
        index.evaluate(&|var| self.param(var))
    }

    /// Of each loop around a statement, with the outer ones half way through.
    pub(super) fn trips(&self, site: &Site) -> Vec<Trips> {
        let mut shadows: Vec<Polyhedron> = vec![site.leaf.domain.clone()];
        for head in site.loops.iter().skip(1).rev() {
            shadows.insert(0, shadows[0].eliminate(head.var));
        }
        let mut middles: Vec<(Var, f64)> = Vec::new();
        let mut trips = Vec::new();
        for (var, shadow) in site.loops.iter().map(|head| head.var).zip(&shadows) {
            let value = |var| middles.iter().find(|(outer, _)| *outer == var).map_or(self.param(var), |(_, at)| *at);
            let firsts: Vec<_> = shadow.lower_bounds(var).map(|bound| Bound::least(bound, var)).collect();
            let lasts: Vec<_> = shadow.upper_bounds(var).map(|bound| Bound::greatest(bound, var)).collect();
            let first = firsts.iter().map(|bound| bound.evaluate(&value)).reduce(f64::max).unwrap_or(0.0);
            let last = lasts.iter().map(|bound| bound.evaluate(&value)).reduce(f64::min).unwrap_or(first);
            let fixed = match (&firsts[..], &lasts[..]) {
                ([first], [last]) => fixed_length(first, last),
                _ => None,
            };
            let least = if self.are_guessed && fixed.is_none() { SHORTEST_GUESS } else { 1.0 };
            trips.push(Trips { mean: (last - first + 1.0).max(least), fixed });
            middles.push((var, ((first + last) / 2.0).floor()));
        }
        trips
    }
}

fn fixed_length(first: &Bound, last: &Bound) -> Option<u32> {
    (last.as_affine()?.clone() - first.as_affine()?.clone() + 1).as_constant()?.try_into().ok()
}
