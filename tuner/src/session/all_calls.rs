//! Checks each winner in the output file with probes, and finds its speedup over all of its region's calls.

use std::time::Duration;

use nestune_harness::{self as harness, Failure, RegionProfile, Timing, Workload, compare_in_pairs};
use nestune_transform::Recipe;

use super::Session;
use super::plan::Method;
use super::region::{Candidate, SearchedRegion};
use crate::Error;
use crate::report::Speedup;
use crate::subject::blame_program;

/// The factor by which the machine's changing speed may set two runs apart that were not taken in turn.
const UNPAIRED_ERROR: f64 = 1.25;
/// An output that makes this many times as many calls belongs to a program that works until its time is up.
const MORE_WORK: f64 = 1.2;

impl Session<'_> {
    /// For the searches of one subject. `tuned` is the output with probes, and `recipe` the whole output's.
    pub(super) fn time_all_calls(
        &mut self,
        tuned: &Workload,
        recipe: &Recipe,
        all_searched: &mut [&mut SearchedRegion],
    ) -> Result<(), Error> {
        for searched in all_searched.iter_mut() {
            match self.compare_at_call(tuned, recipe, searched)? {
                Ok(speedup) => searched.report.speedup = speedup,
                // Only the output's guard bounds its own cost.
                Err(Failure::GuardDeclined) => {
                    searched.keep_original("at these sizes, testing its rows for overlap would cost too much".into());
                }
                Err(failure) => self.reject(searched, failure, "in the output file"),
            }
        }
        let mut single = uses(all_searched, &[Method::RealBuilds, Method::OneRun]);
        if let Err(failure) = run_once(tuned, &mut single)? {
            single.iter_mut().for_each(|searched| self.fail_whole_run(searched, failure.clone()));
        }
        let mut paired = uses(all_searched, &[Method::WholeRuns]);
        if let Err(failure) = self.compare_whole_runs(tuned, &mut paired)? {
            paired.iter_mut().for_each(|searched| self.fail_whole_run(searched, failure.clone()));
        }
        for searched in all_searched.iter_mut().filter(|searched| searched.candidate.is_some()) {
            if let Some(speedup) = searched.report.speedup.filter(|speedup| !speedup.is_gain()) {
                let is_of_all = searched.candidate.iter().any(|it| it.method != Method::StoppedCall);
                let calls = if searched.hot.calls > 1 && is_of_all { " over all its calls" } else { "" };
                searched.keep_original(format!("the best variant was not clearly faster{calls}: {speedup}"));
            }
        }
        Ok(())
    }

    pub(super) fn keeps_bits(&self, searched: &SearchedRegion) -> bool {
        self.analysis.agreement(&self.analysis.program.regions()[searched.hot.call.region]) == harness::Agreement::Exact
    }

    /// With other rounding a program may rightly fail a check of its own, which is no defect.
    fn fail_whole_run(&mut self, searched: &mut SearchedRegion, failure: Failure) {
        if self.keeps_bits(searched) {
            return self.reject(searched, failure, "in the output file");
        }
        searched.report.speedup = None;
        searched.keep_original(format!(
            "the output {failure}; the program may depend on its rounding; `--fp exact` keeps that"
        ));
    }

    /// Gives no speedup if the search's method finds that elsewhere.
    fn compare_at_call(
        &mut self,
        tuned: &Workload,
        recipe: &Recipe,
        searched: &mut SearchedRegion,
    ) -> Result<Result<Option<Speedup>, Failure>, Error> {
        let Some(Candidate { capture, time, simulation, method, is_short, .. }) = &mut searched.candidate else {
            return Ok(Ok(searched.report.speedup));
        };
        let agreement = self.analysis.agreement(&self.analysis.program.regions()[searched.hot.call.region]);
        if simulation.is_some() || *is_short || matches!(method, Method::WholeRuns | Method::RealBuilds) {
            let checked = capture.check_output(tuned, agreement)?;
            let Some(simulation) = simulation.as_ref().filter(|_| checked.is_ok()) else {
                return Ok(checked.map(|()| None));
            };
            searched.report.tuned_cycles = simulation.final_cycles(self.analysis, recipe)?;
            let ratio = searched.report.tuned_cycles.map(|cycles| simulation.original_cycles / cycles);
            return Ok(ratio.map(|ratio| Some(Speedup::exactly(ratio))).ok_or(Failure::TimedOut));
        }
        Ok(capture.compare(tuned, agreement, self.comparison_budget(*time))?.map(|measured| {
            // Until now the original had been timed only once, and perhaps cold.
            searched.report.original_seconds = measured.reference_seconds;
            if !searched.trace.is_shortened {
                searched.trace.original = measured.reference_seconds;
            }
            self.warn_if_noisy(&searched.report.place, measured);
            Some(Speedup::measured(measured))
        }))
    }

    /// Times the mean call of each region, since a program that watches the clock may make more of them when tuned.
    fn compare_whole_runs(
        &mut self,
        tuned: &Workload,
        all_searched: &mut [&mut SearchedRegion],
    ) -> Result<Result<(), Failure>, Error> {
        let Some(subject) = all_searched.first().map(|searched| searched.hot.subject.clone()) else {
            return Ok(Ok(()));
        };
        let time = all_searched.iter().flat_map(|searched| &searched.candidate).map(|candidate| candidate.time).sum();
        let (comparison_budget, mut last) = (self.comparison_budget(time), <[Timing; 2]>::default());
        let run_pair = || -> Result<_, Result<Failure, Error>> {
            let output = blame_program(tuned.time(subject.run_limit())).map_err(Err)?.map_err(Ok)?;
            let original = subject.workload.time(subject.run_limit()).map_err(|error| Err(error.into()))?;
            let mut pair = Vec::new();
            for searched in all_searched.iter() {
                let [output, original] = [&output, &original].map(|timing| calls_in(timing, searched).map(mean_call));
                pair.push((output.map_err(Ok)?, original.map_err(Ok)?));
            }
            pair.push((output.seconds, original.seconds));
            last = [output, original];
            Ok(pair)
        };
        let is_in_doubt = |all: &[harness::Speedup]| all[..all.len() - 1].iter().any(harness::Speedup::is_unproved);
        let measured = match compare_in_pairs(comparison_budget, run_pair, is_in_doubt) {
            Ok(measured) => measured,
            Err(halt) => return halt.map(Err),
        };
        let whole = measured[all_searched.len()];
        for (searched, &measured) in all_searched.iter_mut().zip(&measured) {
            let [Ok(output), Ok(original)] = last.each_ref().map(|timing| calls_in(timing, searched)) else { continue };
            searched.hot.does_fixed_work = output.calls as f64 <= MORE_WORK * original.calls as f64;
            let median = RegionProfile { seconds: measured.reference_seconds * original.calls as f64, ..original };
            searched.hot.run = (median.wall_seconds(), whole.reference_seconds);
            if original.calls == 1 {
                searched.report.original_seconds = measured.reference_seconds;
            }
            searched.report.speedup = Some(Speedup::measured(measured));
            self.warn_if_noisy(&searched.report.place, measured);
        }
        Ok(Ok(()))
    }

    /// It leaves the real builds their time.
    fn comparison_budget(&self, time: Duration) -> harness::ComparisonBudget {
        if self.interrupt.is_raised() {
            harness::ComparisonBudget::minimal()
        } else {
            self.budget.comparison_budget(time, true)
        }
    }
}

fn uses<'a>(all_searched: &'a mut [&mut SearchedRegion], methods: &[Method]) -> Vec<&'a mut SearchedRegion> {
    let has_method = |it: &Candidate| it.simulation.is_none() && !it.is_short && methods.contains(&it.method);
    all_searched.iter_mut().map(|it| &mut **it).filter(|it| it.candidate.as_ref().is_some_and(has_method)).collect()
}

/// Sets one whole run of the output against the profile.
fn run_once(tuned: &Workload, all_searched: &mut [&mut SearchedRegion]) -> Result<Result<(), Failure>, Error> {
    let Some(subject) = all_searched.first().map(|searched| searched.hot.subject.clone()) else { return Ok(Ok(())) };
    let timing = match blame_program(tuned.time(subject.run_limit()))? {
        Ok(timing) => timing,
        Err(failure) => return Ok(Err(failure)),
    };
    for searched in all_searched {
        let (after, before) = match (calls_in(&timing, searched), calls_in(&subject.profile.timing, searched)) {
            (Ok(after), Ok(before)) => (after, before),
            (Err(failure), _) | (_, Err(failure)) => return Ok(Err(failure)),
        };
        searched.hot.does_fixed_work = after.calls as f64 <= MORE_WORK * before.calls as f64;
        let Some(candidate) = &mut searched.candidate else { continue };
        if candidate.method == Method::OneRun {
            let unpaired = Speedup::exactly(mean_call(before) / mean_call(after)).widened(UNPAIRED_ERROR);
            searched.report.speedup = searched.report.speedup.map(|paired| paired.at_most(unpaired));
        } else if searched.hot.does_fixed_work {
            candidate.share_of_run = Some((after.wall_seconds() / timing.seconds).min(1.0));
        } else {
            candidate.method = Method::WholeRuns;
        }
    }
    Ok(Ok(()))
}

fn calls_in(timing: &Timing, searched: &SearchedRegion) -> Result<RegionProfile, Failure> {
    let missing =
        || Failure::Crashed("could not be timed, since the program does not reach this nest on every run".into());
    timing.regions.get(&searched.hot.call.region).copied().ok_or_else(missing)
}

fn mean_call(region: RegionProfile) -> f64 {
    region.seconds / region.calls.max(1) as f64
}
