//! The tests that a search's winner must pass before it replaces the original.

use std::time::{Duration, Instant};

use nestune_harness::{self as harness, Agreement, Failure, Workload};
use nestune_transform::{Fp, Recipe, Settings};

use super::region::{Challenger, Contest};
use super::subject::Subject;
use super::{Session, bench};
use crate::report::{Defect, Event, Speedup};
use crate::{Error, search};

/// A smaller gain is not worth the added code, and is within what a change of alignment gives or takes.
const LEAST_GAIN: f64 = 1.02;
/// The time for each comparison after Ctrl-C, unless its first pairs take longer.
const HURRIED: Duration = Duration::from_secs(1);
/// A check that is not timed is given this long: it only has to end.
const UNHURRIED: Duration = Duration::from_secs(120);

impl Session<'_> {
    /// Afterwards, exactly the contests whose region is to be replaced have a challenger.
    pub(super) fn confirm(&mut self, subject: &Subject, contests: &mut [Contest]) -> Result<(), Error> {
        if contests.iter().any(|contest| contest.challenger.is_some()) {
            (self.log.listener)(Event::Confirming { interrupted: self.interrupt.is_raised() });
        }
        if self.analysis.settings.fp == Fp::Fma {
            contests.iter_mut().try_for_each(|contest| self.check_unfused(subject, contest))?;
        }
        let Some(tuned) = self.build_output(subject, contests)? else { return Ok(()) };
        contests.iter_mut().try_for_each(|contest| self.compare(&tuned, contest))
    }

    /// A tolerance can hide a small mistake. With fusing off, the same steps must give the very same bits.
    fn check_unfused(&mut self, subject: &Subject, contest: &mut Contest) -> Result<(), Error> {
        let Some(Challenger { steps, capture, .. }) = &mut contest.challenger else { return Ok(()) };
        let (analysis, call) = (self.analysis, contest.hot.call);
        let code = analysis.program.trial(call.region, steps, Settings { fp: Fp::Exact, ..analysis.settings })?;
        let compiler = analysis.compiler.without_fusing();
        let limit = UNHURRIED + Duration::from_secs_f64(3.0 * subject.run_seconds);
        let checked = match compiler.variant(&code, Instant::now() + UNHURRIED)? {
            Err(failure) => Err(failure),
            Ok(variant) if !analysis.compiler.fuses() => {
                capture.check(&variant, Agreement::Exact, limit.as_secs_f64())?
            }
            // The original was fused too, so it has to be built again.
            Ok(variant) => match self.rebuild(subject, &compiler, &self.recipe(Vec::new()))?.capture(call, limit)? {
                Some(mut unfused) => unfused.check(&variant, Agreement::Exact, limit.as_secs_f64())?,
                None => Err(Failure::GuardDeclined),
            },
        };
        if let Err(failure) = checked {
            self.reject(contest, failure, "with fusing off");
        }
        Ok(())
    }

    /// The output file with probes, built with the user's command. `None` if there is nothing in it to compare.
    fn build_output(&mut self, subject: &Subject, contests: &mut [Contest]) -> Result<Option<Workload>, Error> {
        loop {
            let recipe = self.winning_recipe(contests);
            let Some(coldest) = contests.iter_mut().rfind(|contest| contest.challenger.is_some()) else {
                return Ok(None);
            };
            let log = match self.rebuild(subject, &self.analysis.compiler, &recipe) {
                Ok(workload) => return Ok(Some(workload)),
                Err(Error::Harness(harness::Error::Build(log))) => log,
                Err(Error::Transform(error)) => error.to_string(),
                Err(error) => return Err(error),
            };
            self.log.defect(Defect { recipe: recipe.to_string(), what: Failure::Build(log).to_string() });
            coldest.challenger = None;
            coldest.report.reason = Some("the output did not build with its best variant".into());
        }
    }

    fn compare(&mut self, tuned: &Workload, contest: &mut Contest) -> Result<(), Error> {
        let Some(Challenger { steps, capture, time }) = &mut contest.challenger else { return Ok(()) };
        let region = &self.analysis.program.regions()[contest.hot.call.region];
        let time = if self.interrupt.is_raised() { HURRIED.min(*time) } else { *time };
        let deadline = (Instant::now() + time).min(self.budget.end().max(Instant::now() + HURRIED.min(time)));
        match capture.compare(tuned, self.agreement(region), deadline)? {
            Ok(harness::Speedup { estimate, low, high, .. }) => {
                let (speedup, report) = (Speedup { estimate, low, high }, &mut contest.report);
                report.speedup = Some(speedup);
                if low > 1.0 && estimate >= LEAST_GAIN {
                    report.recipe = self.analysis.recipe(region, steps.clone()).to_string();
                    (report.changed, report.reason) = (true, None);
                } else {
                    report.reason = Some(format!("the best variant was not clearly faster: {speedup}"));
                    contest.challenger = None;
                }
            }
            Err(failure) => self.reject(contest, failure, "in the output file"),
        }
        Ok(())
    }

    fn reject(&mut self, contest: &mut Contest, failure: Failure, setting: &str) {
        let Some(Challenger { steps, .. }) = contest.challenger.take() else { return };
        contest.report.reason = Some(format!("{setting}, the best variant {failure}"));
        if let search::Failure::Defect(what) = bench::classify(failure) {
            let region = &self.analysis.program.regions()[contest.hot.call.region];
            let recipe = self.analysis.recipe(region, steps).to_string();
            self.log.defect(Defect { recipe, what: format!("{setting} {what}") });
        }
    }

    pub(super) fn winning_recipe(&self, contests: &[Contest]) -> Recipe {
        let section = |(index, region): (usize, &nestune_transform::Region)| {
            let contest = contests.iter().find(|contest| contest.hot.call.region == index)?;
            Some((region.name().clone(), contest.challenger.as_ref()?.steps.clone()))
        };
        self.recipe(self.analysis.program.regions().iter().enumerate().filter_map(section).collect())
    }
}
