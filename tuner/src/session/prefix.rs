//! Finds where to end a region's outermost loops so that a given fraction of its work is done.

use nestune_transform::geometry::{Bound, Polyhedron, Var};
use nestune_transform::model::{ArrayId, Kernel, Nest, Statement};

/// The work of an outermost loop is sampled at so many of its iterations.
const SAMPLES: usize = 64;
/// A shorter loop would hide what tiling it can gain. One of under four times the length keeps a quarter.
const FEWEST_TRIPS: f64 = 256.0;
/// A part that is more than this fraction of the whole saves too little.
const LARGEST_PART: f64 = 0.6;

/// The start of one outermost loop.
pub(super) struct Prefix {
    pub counter: Var,
    pub last: i64,
    pub trips: u32,
}

/// Empty if no useful part can be run by itself. Light nests stay whole, since they prepare the data of heavy ones.
pub(super) fn prefixes(kernel: &Kernel, parameters: &[(usize, i64)], fraction: f64) -> Vec<Prefix> {
    let nests: Vec<_> = kernel.body.iter().filter_map(|nest| Work::of(kernel, nest, parameters)).collect();
    let all: f64 = nests.iter().map(|nest| nest.through(SAMPLES)).sum();
    let (mut prefixes, mut left) = (Vec::new(), all);
    for nest in nests.iter().filter(|nest| nest.through(SAMPLES) > fraction * all / 4.0) {
        let is_enough = |&samples: &usize| {
            nest.through(samples) >= fraction * nest.through(SAMPLES)
                && nest.trips_in(samples) >= nest.fewest_trips.min(nest.trips / 4.0)
        };
        let Some(samples) = (1..SAMPLES).find(is_enough) else { continue };
        let trips = nest.trips_in(samples);
        left -= nest.through(SAMPLES) - nest.through(samples);
        prefixes.push(Prefix { counter: nest.counter, last: (nest.first + trips - 1.0) as i64, trips: trips as u32 });
    }
    if left <= LARGEST_PART * all && !passes_temporaries(kernel) { prefixes } else { Vec::new() }
}

/// Whether one nest may read elements of a temporary array that another, cut short, would leave unset.
fn passes_temporaries(kernel: &Kernel) -> bool {
    let is_temporary = |array: &ArrayId| kernel[*array].memory().is_none() && !kernel[*array].dims.is_empty();
    (0..kernel.arrays.len()).map(ArrayId).filter(is_temporary).any(|array| {
        let uses = |at: usize| kernel.statements[at].accesses.iter().any(|access| access.element.array == array);
        kernel.body.iter().filter(|nest| nest.statements().into_iter().any(uses)).count() > 1
    })
}

/// How a top-level nest's statement instances are spread over its outermost loop.
struct Work {
    counter: Var,
    first: f64,
    trips: f64,
    fewest_trips: f64,
    /// In each of the equal stretches of the loop.
    samples: Vec<f64>,
}

impl Work {
    fn of(kernel: &Kernel, nest: &Nest, parameters: &[(usize, i64)]) -> Option<Self> {
        let &Nest::Loop(counter, _) = nest else { return None };
        let known: Vec<_> =
            parameters.iter().map(|&(number, value)| (Var::Param(number as u32), value as f64)).collect();
        let statements: Vec<_> = nest.statements().into_iter().map(|at| &kernel.statements[at]).collect();
        let domains: Vec<_> = statements.iter().map(|statement| projections(statement)).collect();
        let ranges = domains.iter().filter_map(|levels| range(levels.first()?, &known));
        let (first, last) = ranges.reduce(|(a, b), (c, d)| (a.min(c), b.max(d)))?;
        let trips = last - first + 1.0;
        let sample = |at: usize| {
            let value = (first + trips * (at as f64 + 0.5) / SAMPLES as f64).floor();
            domains.iter().map(|levels| instances(levels, value, known.clone())).sum::<f64>() * trips / SAMPLES as f64
        };
        // A loop that sweeps the same elements again shows all of its behaviour in a few trips.
        let mut writes = statements.iter().flat_map(|statement| &statement.accesses).filter(|access| access.writes);
        let moves = writes.any(|write| {
            kernel[write.element.array].memory().is_some()
                && write.element.subscripts.iter().any(|it| it.mentions(counter))
        });
        let fewest_trips = if moves { FEWEST_TRIPS } else { super::shortened_call::FEWEST_STEPS as f64 };
        Some(Self { counter, first, trips, fewest_trips, samples: (0..SAMPLES).map(sample).collect() })
    }

    fn through(&self, samples: usize) -> f64 {
        self.samples[..samples].iter().sum()
    }

    fn trips_in(&self, samples: usize) -> f64 {
        (self.trips * samples as f64 / SAMPLES as f64).ceil()
    }
}

/// Each loop around a statement, outermost first, with the domain's projection on it and those outside it.
fn projections(statement: &Statement) -> Vec<(Var, Polyhedron)> {
    let (mut domain, mut levels) = (statement.domain.clone(), Vec::new());
    for &counter in statement.loops.iter().rev() {
        levels.insert(0, (counter, domain.clone()));
        domain = domain.projection(&|other| other != counter);
    }
    levels
}

/// `None` if the loop does not run, or its bounds are not known.
fn range((counter, domain): &(Var, Polyhedron), known: &[(Var, f64)]) -> Option<(f64, f64)> {
    let value = |var| known.iter().find(|(other, _)| *other == var).map_or(f64::NAN, |(_, value)| *value);
    let first = domain.lower_bounds(*counter).map(|it| Bound::least(it, *counter).evaluate(&value)).reduce(f64::max)?;
    let last =
        domain.upper_bounds(*counter).map(|it| Bound::greatest(it, *counter).evaluate(&value)).reduce(f64::min)?;
    (first <= last).then_some((first, last))
}

/// Of one statement in one iteration of the outermost loop, with each inner loop taken half way through.
fn instances(levels: &[(Var, Polyhedron)], outer: f64, mut known: Vec<(Var, f64)>) -> f64 {
    let mut count = 1.0;
    for (depth, level) in levels.iter().enumerate() {
        match range(level, &known) {
            Some((first, last)) if depth > 0 => {
                count *= last - first + 1.0;
                known.push((level.0, ((first + last) / 2.0).floor()));
            }
            Some((first, last)) if (first..=last).contains(&outer) => known.push((level.0, outer)),
            _ => return 0.0,
        }
    }
    count
}
