//! The tests that a search's winner must pass before it replaces the original.

use std::time::{Duration, Instant};

use nestune_harness::{self as harness, Agreement, Failure, Workload};
use nestune_transform::{Fp, Recipe, Settings, Step};

use super::Session;
use super::plan::Method;
use super::region::{Candidate, SearchedRegion};
use crate::report::{Defect, Event, Place, Remark};
use crate::subject::Subject;
use crate::{Error, Measure, search, trials};

/// Pairs whose ratios stray by more than this fraction, on average, show a noisy machine.
const NOISY: f64 = 0.08;
/// A check that is not timed is given this long: it only has to end.
const UNHURRIED: Duration = Duration::from_secs(120);

impl Session<'_> {
    /// Afterwards, exactly the searches whose region is to be replaced have a candidate. Each test only drops winners,
    /// and the cheaper ones come first.
    pub(super) fn confirm(&mut self, all_searched: &mut [SearchedRegion]) -> Result<(), Error> {
        if all_searched.iter().any(|searched| searched.candidate.is_some()) {
            (self.log.listener)(Event::Confirming { interrupted: self.interrupt.is_raised() });
        }
        self.check(all_searched)?;
        // Last, since it must see the text that will be written.
        if self.tuning.measure == Measure::Time {
            self.subjects.clone().iter().try_for_each(|subject| self.confirm_as_built(subject, all_searched))?;
        }
        self.mark_winners(all_searched);
        if let count @ 1.. = self.analysis.compiler.reconnections() {
            let times = if count == 1 { "once".into() } else { format!("{count} times") };
            self.log.warn(format!("the connection dropped {times}; each measurement that was cut short was repeated"));
        }
        Ok(())
    }

    /// The tests that need no real build.
    pub(super) fn check(&mut self, all_searched: &mut [SearchedRegion]) -> Result<(), Error> {
        all_searched.iter_mut().try_for_each(|searched| self.check_unfused(searched))?;
        self.subjects.clone().iter().try_for_each(|subject| self.confirm_with_probes(subject, all_searched))
    }

    pub(super) fn mark_winners(&self, all_searched: &mut [SearchedRegion]) {
        for searched in all_searched {
            let Some(steps) = searched.winning_steps() else { continue };
            let region = &self.analysis.program.regions()[searched.hot.call.region];
            let inspection = region.inspect(&steps, self.analysis.settings, None);
            // Steps that could not be generated would not have won.
            searched.report.remarks =
                Remark::all_in(&region.location().file, inspection.map_or(Vec::new(), |it| it.remarks));
            searched.report.recipe = self.analysis.recipe(region, steps).to_string();
            (searched.report.changed, searched.report.reason) = (true, None);
        }
    }

    /// A tolerance can hide a small mistake. With fusing off, the same steps must give the very same bits.
    fn check_unfused(&mut self, searched: &mut SearchedRegion) -> Result<(), Error> {
        let Some(Candidate { steps, capture, .. }) = &mut searched.candidate else { return Ok(()) };
        let (analysis, call, subject) = (self.analysis, searched.hot.call, &searched.hot.subject);
        let region = &analysis.program.regions()[call.region];
        if region.mode(analysis.settings.fp) != Fp::Fma || !region.can_be_unfused() {
            return Ok(());
        }
        let code = analysis.program.trial(call.region, steps, Settings { fp: Fp::Exact, ..analysis.settings })?;
        let compiler = analysis.compiler.without_fusing();
        let limit = UNHURRIED + Duration::from_secs_f64(3.0 * subject.profile.timing.seconds);
        let checked = match compiler.variant(&code, Instant::now() + UNHURRIED)? {
            Err(failure) => Err(failure),
            Ok(variant) if region.original_mode() == Fp::Exact => {
                capture.check(&variant, Agreement::Exact, limit.as_secs_f64())?
            }
            // The original was fused too, so it has to be built again.
            Ok(variant) => match subject.blueprint.build_unfused(analysis)?.capture(call, limit)? {
                Some(mut unfused) => unfused.check(&variant, Agreement::Exact, limit.as_secs_f64())?,
                None => Err(Failure::GuardDeclined),
            },
        };
        if let Err(failure) = checked {
            self.reject(searched, failure, "with fusing off");
        }
        Ok(())
    }

    fn confirm_with_probes(&mut self, subject: &Subject, all_searched: &mut [SearchedRegion]) -> Result<(), Error> {
        if !all_searched.iter().any(|searched| searched.is_winner_in(subject)) {
            return Ok(());
        }
        let Some(tuned) = self.build_output(subject, all_searched)? else { return Ok(()) };
        let recipe = self.winning_recipe(all_searched);
        let mut winners: Vec<_> = all_searched.iter_mut().filter(|searched| searched.is_winner_in(subject)).collect();
        if self.is_hurried(subject) {
            let candidates = winners.iter_mut().flat_map(|searched| &mut searched.candidate);
            candidates.filter(|it| it.method != Method::StoppedCall).for_each(|it| it.method = Method::OneRun);
        }
        self.time_all_calls(&tuned, &recipe, &mut winners)
    }

    /// The output file with probes, built with the user's command. `None` if there is nothing in it to compare.
    fn build_output(
        &mut self,
        subject: &Subject,
        all_searched: &mut [SearchedRegion],
    ) -> Result<Option<Workload>, Error> {
        loop {
            let recipe = self.winning_recipe(all_searched);
            let Some(coldest) = all_searched.iter_mut().rfind(|searched| searched.candidate.is_some()) else {
                return Ok(None);
            };
            let log = match subject.blueprint.build(self.analysis, &self.analysis.compiler, &recipe, None) {
                Ok(workload) => return Ok(Some(workload)),
                Err(Error::Harness(harness::Error::Build(log))) => log,
                Err(Error::Transform(error)) => error.to_string(),
                Err(error) => return Err(error),
            };
            self.log.defect(Defect { recipe: recipe.to_string(), what: Failure::Build(log).to_string() });
            coldest.keep_original("the output did not build with its best variant".into());
        }
    }

    pub(super) fn warn_if_noisy(&mut self, place: &Place, measured: harness::Speedup) {
        if measured.scatter > NOISY {
            self.log.warn(format!(
                "{place}: the machine is noisy: pairs of runs stray by {:.0}%, which widens the interval and can hide a \
                 gain; stop other work, or raise --budget",
                100.0 * measured.scatter
            ));
        }
    }

    /// For a failure of the whole output, which no one region can be blamed for.
    pub(super) fn reject_all(&mut self, all_searched: &mut [&mut SearchedRegion], recipe: &Recipe, failure: Failure) {
        for searched in all_searched {
            searched.report.speedup = None;
            searched.keep_original(format!("built without probes, the output {failure}"));
        }
        if let search::Failure::Defect(what) = trials::classify(failure) {
            self.log.defect(Defect { recipe: recipe.to_string(), what: format!("in the whole program {what}") });
        }
    }

    pub(super) fn reject(&mut self, searched: &mut SearchedRegion, failure: Failure, setting: &str) {
        let Some(Candidate { steps, .. }) = searched.candidate.take() else { return };
        searched.report.speedup = None;
        searched.report.reason = Some(format!("{setting}, the best variant {failure}"));
        if let search::Failure::Defect(what) = trials::classify(failure) {
            let region = &self.analysis.program.regions()[searched.hot.call.region];
            let recipe = self.analysis.recipe(region, steps).to_string();
            self.log.defect(Defect { recipe, what: format!("{setting} {what}") });
        }
    }

    pub(super) fn winning_recipe(&self, all_searched: &[SearchedRegion]) -> Recipe {
        let section = |(index, region): (usize, &nestune_transform::Region)| {
            let own = all_searched.iter().filter(|searched| searched.hot.call.region == index);
            let versions = own.filter_map(SearchedRegion::winning_steps).reduce(|all, more| [all, more].concat());
            Some((region.name().clone(), [vec![Step::Source(self.analysis.program.stamp(region))], versions?].concat()))
        };
        self.analysis.program.recipe(
            self.analysis.settings,
            self.analysis.program.regions().iter().enumerate().filter_map(section).collect(),
        )
    }
}
