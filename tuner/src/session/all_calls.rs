//! Checks each winner in the output file with probes, and finds its speedup over all of its region's calls.

use std::time::Duration;

use nestune_harness::{self as harness, Failure, RegionProfile, Timing, Workload, compare_in_pairs};
use nestune_transform::Recipe;

use super::Session;
use super::plan::Method;
use super::region::{Challenger, Contest};
use crate::Error;
use crate::report::Speedup;
use crate::subject::blame_program;

/// The factor by which the machine's changing speed may set two runs apart that were not taken in turn.
const UNPAIRED_ERROR: f64 = 1.25;
/// An output that makes this many times as many calls belongs to a program that works until its time is up.
const MORE_WORK: f64 = 1.2;

impl Session<'_> {
    /// For the contests of one subject. `tuned` is the output with probes, and `recipe` the whole output's.
    pub(super) fn time_all_calls(
        &mut self,
        tuned: &Workload,
        recipe: &Recipe,
        contests: &mut [&mut Contest],
    ) -> Result<(), Error> {
        for contest in contests.iter_mut() {
            match self.compare_at_call(tuned, recipe, contest)? {
                Ok(speedup) => contest.report.speedup = speedup,
                // Only the output's guard bounds its own cost.
                Err(Failure::GuardDeclined) => {
                    contest.concede("at these sizes, testing its rows for overlap would cost too much".into());
                }
                Err(failure) => self.reject(contest, failure, "in the output file"),
            }
        }
        let mut single = uses(contests, &[Method::RealBuilds, Method::OneRun]);
        if let Err(failure) = run_once(tuned, &mut single)? {
            single.iter_mut().for_each(|contest| self.fail_whole_run(contest, failure.clone()));
        }
        let mut paired = uses(contests, &[Method::WholeRuns]);
        if let Err(failure) = self.compare_whole_runs(tuned, &mut paired)? {
            paired.iter_mut().for_each(|contest| self.fail_whole_run(contest, failure.clone()));
        }
        for contest in contests.iter_mut().filter(|contest| contest.challenger.is_some()) {
            if let Some(speedup) = contest.report.speedup.filter(|speedup| !speedup.is_gain()) {
                let is_of_all = contest.challenger.iter().any(|it| it.method != Method::StoppedCall);
                let calls = if contest.hot.calls > 1 && is_of_all { " over all its calls" } else { "" };
                contest.concede(format!("the best variant was not clearly faster{calls}: {speedup}"));
            }
        }
        Ok(())
    }

    pub(super) fn keeps_bits(&self, contest: &Contest) -> bool {
        self.analysis.agreement(&self.analysis.program.regions()[contest.hot.call.region]) == harness::Agreement::Exact
    }

    /// With other rounding a program may rightly fail a check of its own, which is no defect.
    fn fail_whole_run(&mut self, contest: &mut Contest, failure: Failure) {
        if self.keeps_bits(contest) {
            return self.reject(contest, failure, "in the output file");
        }
        contest.report.speedup = None;
        contest
            .concede(format!("the output {failure}; the program may depend on its rounding; `--fp exact` keeps that"));
    }

    /// Gives no speedup if the contest's method finds that elsewhere.
    fn compare_at_call(
        &mut self,
        tuned: &Workload,
        recipe: &Recipe,
        contest: &mut Contest,
    ) -> Result<Result<Option<Speedup>, Failure>, Error> {
        let Some(Challenger { capture, time, simulation, method, is_short, .. }) = &mut contest.challenger else {
            return Ok(Ok(contest.report.speedup));
        };
        let agreement = self.analysis.agreement(&self.analysis.program.regions()[contest.hot.call.region]);
        if simulation.is_some() || *is_short || matches!(method, Method::WholeRuns | Method::RealBuilds) {
            let checked = capture.check_output(tuned, agreement)?;
            let Some(simulation) = simulation.as_ref().filter(|_| checked.is_ok()) else {
                return Ok(checked.map(|()| None));
            };
            contest.report.tuned_cycles = simulation.final_cycles(self.analysis, recipe)?;
            let ratio = contest.report.tuned_cycles.map(|cycles| simulation.original_cycles / cycles);
            return Ok(ratio.map(|ratio| Some(Speedup::exactly(ratio))).ok_or(Failure::TimedOut));
        }
        Ok(capture.compare(tuned, agreement, self.comparison_budget(*time))?.map(|measured| {
            // Until now the original had been timed only once, and perhaps cold.
            contest.report.original_seconds = measured.reference_seconds;
            if !contest.trace.is_rehearsed {
                contest.trace.original = measured.reference_seconds;
            }
            self.warn_if_noisy(&contest.report.place, measured);
            Some(Speedup::measured(measured))
        }))
    }

    /// Times the mean call of each region, since a program that watches the clock may make more of them when tuned.
    fn compare_whole_runs(
        &mut self,
        tuned: &Workload,
        contests: &mut [&mut Contest],
    ) -> Result<Result<(), Failure>, Error> {
        let Some(subject) = contests.first().map(|contest| contest.hot.subject.clone()) else { return Ok(Ok(())) };
        let time = contests.iter().flat_map(|contest| &contest.challenger).map(|challenger| challenger.time).sum();
        let (comparison_budget, mut last) = (self.comparison_budget(time), <[Timing; 2]>::default());
        let run_pair = || -> Result<_, Result<Failure, Error>> {
            let output = blame_program(tuned.time(subject.run_limit())).map_err(Err)?.map_err(Ok)?;
            let original = subject.workload.time(subject.run_limit()).map_err(|error| Err(error.into()))?;
            let mut pair = Vec::new();
            for contest in contests.iter() {
                let [output, original] = [&output, &original].map(|timing| calls_in(timing, contest).map(mean_call));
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
        let whole = measured[contests.len()];
        for (contest, &measured) in contests.iter_mut().zip(&measured) {
            let [Ok(output), Ok(original)] = last.each_ref().map(|timing| calls_in(timing, contest)) else { continue };
            contest.hot.does_fixed_work = output.calls as f64 <= MORE_WORK * original.calls as f64;
            let median = RegionProfile { seconds: measured.reference_seconds * original.calls as f64, ..original };
            contest.hot.run = (median.wall_seconds(), whole.reference_seconds);
            if original.calls == 1 {
                contest.report.original_seconds = measured.reference_seconds;
            }
            contest.report.speedup = Some(Speedup::measured(measured));
            self.warn_if_noisy(&contest.report.place, measured);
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

fn uses<'a>(contests: &'a mut [&mut Contest], methods: &[Method]) -> Vec<&'a mut Contest> {
    let has_method = |it: &Challenger| it.simulation.is_none() && !it.is_short && methods.contains(&it.method);
    contests.iter_mut().map(|it| &mut **it).filter(|it| it.challenger.as_ref().is_some_and(has_method)).collect()
}

/// Sets one whole run of the output against the profile.
fn run_once(tuned: &Workload, contests: &mut [&mut Contest]) -> Result<Result<(), Failure>, Error> {
    let Some(subject) = contests.first().map(|contest| contest.hot.subject.clone()) else { return Ok(Ok(())) };
    let timing = match blame_program(tuned.time(subject.run_limit()))? {
        Ok(timing) => timing,
        Err(failure) => return Ok(Err(failure)),
    };
    for contest in contests {
        let (after, before) = match (calls_in(&timing, contest), calls_in(&subject.profile.timing, contest)) {
            (Ok(after), Ok(before)) => (after, before),
            (Err(failure), _) | (_, Err(failure)) => return Ok(Err(failure)),
        };
        contest.hot.does_fixed_work = after.calls as f64 <= MORE_WORK * before.calls as f64;
        let Some(challenger) = &mut contest.challenger else { continue };
        if challenger.method == Method::OneRun {
            let unpaired = Speedup::exactly(mean_call(before) / mean_call(after)).widened(UNPAIRED_ERROR);
            contest.report.speedup = contest.report.speedup.map(|paired| paired.at_most(unpaired));
        } else if contest.hot.does_fixed_work {
            challenger.share_of_run = Some((after.wall_seconds() / timing.seconds).min(1.0));
        } else {
            challenger.method = Method::WholeRuns;
        }
    }
    Ok(Ok(()))
}

fn calls_in(timing: &Timing, contest: &Contest) -> Result<RegionProfile, Failure> {
    let missing =
        || Failure::Crashed("could not be timed, since the program does not reach this nest on every run".into());
    timing.regions.get(&contest.hot.call.region).copied().ok_or_else(missing)
}

fn mean_call(region: RegionProfile) -> f64 {
    region.seconds / region.calls.max(1) as f64
}
