//! Gives every hot function of a program the same configurations, for training and for experiments.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use nestune_harness::Cancel;
use nestune_transform::Dialect;

use super::estimator::{Estimator, Ratios, Weights, ratios};
use super::seeds;
use crate::fingerprint::Fingerprint;
use crate::project::{Choice, Configuration, Costs, Project, Running, Timer};
use crate::{Error, Input, deep_stack};

/// For each step, since a survey has no budget.
const LIMIT: Duration = Duration::from_secs(24 * 3600);

pub struct Survey {
    program: Project,
    timer: Timer,
    input: Input,
}

impl Survey {
    /// Each version will be run `runs` times.
    pub fn open(input: &Input, running: &Running, runs: usize, cancel: Cancel) -> Result<Self, Error> {
        let program = deep_stack::run(|| seeds::open(input, running, Instant::now() + LIMIT, cancel))?;
        Ok(Self { program, timer: Timer::new(runs), input: input.clone() })
    }

    /// The name of each, and its share of the program's time.
    pub fn functions(&self) -> Vec<(&str, f64)> {
        self.program.functions.iter().map(|function| (function.name(), function.share)).collect()
    }

    pub fn dialect(&self) -> Dialect {
        self.program.dialect()
    }

    /// For each configuration and each function, its time over the original's.
    pub fn times(&mut self, configurations: &[Configuration]) -> Result<Costs, Error> {
        let (choices, places) = self.distinct_choices(configurations);
        let costs = self.timer.costs(&self.program, &choices, Instant::now() + LIMIT)?;
        Ok(places.into_iter().map(|at| costs[at].clone()).collect())
    }

    /// From now on, code that has been timed is timed afresh.
    pub fn forget_times(&mut self) {
        self.timer.forget();
    }

    /// As [`Self::times`]. `None` where there is no estimator.
    pub fn estimates(&self, configurations: &[Configuration], weights: Weights) -> Result<Option<Costs>, Error> {
        let estimate = |ratios: Option<Vec<Ratios>>| Some(weights.estimate(ratios?.first()?));
        let all = self.ratios(configurations, &[weights.load_latency])?.ok();
        Ok(all.map(|all| all.into_iter().map(|row| row.into_iter().map(estimate).collect()).collect()))
    }

    /// The inner error says why there is no estimator.
    pub(crate) fn ratios(
        &self,
        configurations: &[Configuration],
        latencies: &[f64],
    ) -> Result<Result<RatioTable, String>, Error> {
        let deadline = Instant::now() + LIMIT;
        let mut estimator = match Estimator::new(&self.program, latencies, deadline)? {
            Ok(estimator) => estimator,
            Err(cause) => return Ok(Err(cause)),
        };
        let (choices, places) = self.distinct_choices(configurations);
        let accounts = estimator.terms(&self.program, &choices, deadline)?;
        let all = |(terms, default): (&Option<_>, _)| {
            terms.as_ref().map(|terms| (0..latencies.len()).map(|at| ratios(terms, default, at)).collect())
        };
        Ok(Ok(places.into_iter().map(|at| accounts[at].iter().zip(&estimator.default).map(all).collect()).collect()))
    }

    /// With each configuration's place among them.
    fn distinct_choices(&self, configurations: &[Configuration]) -> (Vec<Choice>, Vec<usize>) {
        let all: Vec<_> = configurations.iter().map(|&configuration| self.program.everywhere(configuration)).collect();
        let distinct = Vec::from_iter(BTreeSet::from_iter(all.clone()));
        let places = all.iter().map(|choice| distinct.partition_point(|other| other < choice)).collect();
        (distinct, places)
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        self.program.take_warnings()
    }

    pub(crate) fn processor(&self) -> String {
        self.program.baseline.processor.clone()
    }

    pub(crate) fn compiler(&self) -> String {
        self.program.baseline.compiler.version()
    }

    pub(crate) fn fingerprint(&self, running: &Running) -> Result<Fingerprint, Error> {
        Ok(Fingerprint::of([self.program.fingerprint(&self.input, running)?.as_str(), &self.timer.runs.to_string()]))
    }
}

/// For each configuration, each function and each load latency.
pub(crate) type RatioTable = Vec<Vec<Option<Vec<Ratios>>>>;
