//! The last test: the output's own text against the original's, both built with the user's command and with no probes.

use std::time::{Duration, Instant};

use nestune_harness::{self as harness, ComparisonBudget, Compiler, Failure, compare_in_pairs};
use nestune_transform::{Fp, Recipe};

use super::Session;
use super::claim::{Evidence, is_modest};
use super::plan::SLOW_SECONDS;
use super::region::SearchedRegion;
use crate::Error;
use crate::report::{Speedup, unchecked_warning};
use crate::subject::{Outcomes, RealBuild, Subject};

/// The output may take this much longer to start: it is larger, and asks the processor what it can do.
const START_UP_SECONDS: f64 = 1e-3;
/// The most that starting and ending a process adds to the time that it sees itself.
const PROCESS_SECONDS: f64 = 0.05;
/// A function that spends this fraction of its time in its regions is taken to do nothing else.
const NEARLY_ALL: f64 = 0.7;
/// The error of a region's share of one run, as a fraction of the rest's share.
const SHARE_ERROR: f64 = 0.15;
const MOST_NAMED_FILES: usize = 5;

/// Why the real builds give no speedup.
enum Obstacle {
    Original(Failure),
    Output(Failure),
    /// The output ran, with another result. The text completes "the output ...", and says what may help.
    Differs(String),
    Error(Error),
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Session<'_> {
    /// Drops the subject's winners, the weakest first, until the real builds bear out those that are left.
    pub(super) fn confirm_as_built(
        &mut self,
        subject: &Subject,
        all_searched: &mut [SearchedRegion],
    ) -> Result<(), Error> {
        self.confirm_modest_gains(subject, all_searched)?;
        loop {
            let (recipe, started) = (self.winning_recipe(all_searched), Instant::now());
            let mut winners: Vec<_> =
                all_searched.iter_mut().filter(|searched| searched.is_winner_in(subject)).collect();
            let Some(first) = winners.first() else { return Ok(()) };
            let Some(time) = first.hot.real_time.filter(|_| !self.is_hurried(subject)) else {
                let cause =
                    if self.interrupt.is_raised() { "the run was interrupted" } else { "the budget is too small" };
                self.do_without_real_builds(
                    subject,
                    &mut winners,
                    &format!("{cause} for whole runs of the real builds"),
                );
                return Ok(());
            };
            let wholes = match self.compare_as_built(subject, [&Recipe::default(), &recipe], &winners, time) {
                Ok(wholes) => wholes,
                Err(Obstacle::Error(error)) => return Err(error),
                Err(Obstacle::Original(failure)) => {
                    self.do_without_real_builds(
                        subject,
                        &mut winners,
                        &format!("without probes the original {failure}"),
                    );
                    return Ok(());
                }
                // Its regions have passed their checks, so a program that watches the clock or its bits is the likely cause.
                Err(Obstacle::Differs(what)) => {
                    self.log.warn(format!("the output is not kept, since it {what}"));
                    for searched in winners {
                        searched.report.speedup = None;
                        searched.keep_original(format!("built without probes, the output {what}"));
                    }
                    return Ok(());
                }
                Err(Obstacle::Output(failure)) => {
                    self.reject_all(&mut winners, &recipe, failure);
                    return Ok(());
                }
            };
            let has_time_to_repeat = self.budget.affords_now(started.elapsed().as_secs_f64());
            let mut is_final = true;
            for (at, &whole) in wholes.iter().enumerate() {
                let mut own: Vec<_> =
                    winners.iter_mut().map(|it| &mut **it).filter(|it| self.whole_of(it) == at).collect();
                is_final &= self.settle(&mut own, whole, has_time_to_repeat);
            }
            if is_final {
                let is_changed = winners.iter().any(|searched| searched.candidate.is_some());
                self.program_speedup = (!subject.is_kernel() && is_changed).then(|| Speedup::measured(wholes[0]));
                return Ok(());
            }
        }
    }

    /// Another region's large gain could hide a loss, so each modest one meets the output that has all but it.
    fn confirm_modest_gains(&mut self, subject: &Subject, all_searched: &mut [SearchedRegion]) -> Result<(), Error> {
        for at in 0..all_searched.len() {
            let (searched, whole) = (&all_searched[at], self.whole_of(&all_searched[at]));
            let together =
                all_searched.iter().filter(|it| it.is_winner_in(subject) && self.whole_of(it) == whole).count();
            let is_doubtful =
                searched.is_winner_in(subject) && together > 1 && searched.report.speedup.is_some_and(is_modest);
            let has_time =
                |time: &Duration| self.budget.affords_now(2.0 * time.as_secs_f64() + 7.0 * subject.build_seconds);
            let Some(time) =
                searched.hot.real_time.filter(|time| is_doubtful && has_time(time) && !self.interrupt.is_raised())
            else {
                continue;
            };
            let (with, candidate) = (self.winning_recipe(all_searched), all_searched[at].candidate.take());
            let without = self.winning_recipe(all_searched);
            all_searched[at].candidate = candidate;
            match self.compare_as_built(subject, [&without, &with], &[&mut all_searched[at]], time) {
                Ok(wholes) if wholes[whole].low <= 1.0 => {
                    let gain = Speedup::measured(wholes[whole]);
                    all_searched[at]
                        .keep_original(format!("built without probes, it added no clear gain to the others': {gain}"));
                }
                Err(Obstacle::Error(error)) => return Err(error),
                // The comparison with the original meets any other obstacle again, and can say whose it is.
                _ => {}
            }
        }
        Ok(())
    }

    pub(super) fn is_hurried(&self, subject: &Subject) -> bool {
        self.interrupt.is_raised() && subject.run_seconds >= SLOW_SECONDS
    }

    /// The position of what the real builds time around a region: the program, or one of a kernel's functions.
    fn whole_of(&self, searched: &SearchedRegion) -> usize {
        self.driver_calls(&searched.hot.subject)
            .map_or(0, |calls| calls[searched.hot.call.region].unwrap_or(usize::MAX))
    }

    /// For each region, which call of a generated `main` reaches it.
    fn driver_calls(&self, subject: &Subject) -> Option<Vec<Option<usize>>> {
        subject.blueprint.sizes.as_ref().map(|sizes| self.analysis.program.driver_calls(sizes))
    }

    fn compare_as_built(
        &mut self,
        subject: &Subject,
        [reference, recipe]: [&Recipe; 2],
        winners: &[&mut SearchedRegion],
        time: Duration,
    ) -> Result<Vec<harness::Speedup>, Obstacle> {
        let (analysis, limit) = (self.analysis, subject.run_limit());
        let build =
            |compiler: &Compiler, recipe: &Recipe| subject.real_build(analysis, compiler, recipe, &self.tuning.ignored);
        let original = build(&analysis.compiler, reference)?.map_err(Obstacle::Original)?;
        let output = build(&analysis.compiler, recipe)?.map_err(Obstacle::Output)?;
        let is_exact = winners.iter().all(|searched| self.keeps_bits(searched))
            && analysis.program.regions().iter().all(|region| region.original_mode() == Fp::Exact);
        let differs = |what: String| {
            let help = match is_exact {
                true => "if a line depends on the time, leave it out with `--ignore-lines TEXT`",
                false => "the program may depend on its rounding; `--fp exact` keeps that",
            };
            Obstacle::Differs(format!("{what}; {help}"))
        };
        let mut outcomes = Outcomes::new(is_exact);
        let run_pair = || -> Result<_, Obstacle> {
            let before = original.run(limit)?.map_err(Obstacle::Original)?;
            let after = output
                .run(limit)?
                .map_err(|it| if is_exact { Obstacle::Output(it) } else { differs(it.to_string()) })?;
            before.result.into_iter().for_each(|run| outcomes.add_original(run));
            after.result.into_iter().for_each(|run| outcomes.add_output(run));
            Ok(after.seconds.into_iter().zip(before.seconds).collect())
        };
        let is_in_doubt = |wholes: &[harness::Speedup]| {
            wholes.iter().enumerate().any(|(at, &whole)| {
                let own: Vec<_> = winners.iter().map(|it| &**it).filter(|it| self.whole_of(it) == at).collect();
                self.evidence(&own, whole).is_some_and(|evidence| evidence.is_in_doubt())
            })
        };
        let comparison_budget = if self.interrupt.is_raised() {
            ComparisonBudget::minimal()
        } else {
            self.budget.comparison_budget(time, false)
        };
        let wholes = compare_in_pairs(comparison_budget, run_pair, is_in_doubt)?;
        if winners.iter().any(|searched| self.whole_of(searched) >= wholes.len()) {
            return Err(Obstacle::Original(Failure::Crashed("ended before it had called each function".into())));
        }

        while is_exact && outcomes.is_in_doubt() && !self.interrupt.is_raised() {
            let Some(run) = original.run(limit)?.ok().and_then(|run| run.result) else { break };
            outcomes.add_original(run);
        }
        if is_exact && outcomes.difference().is_some() {
            // A rounded time or an address can be the same in every run of one build. It changes in a slower one too.
            let control = build(&analysis.compiler.unoptimised(), &Recipe::default())?;
            let run = control.ok().as_ref().map(|control: &RealBuild| control.run(limit)).transpose()?;
            run.and_then(|run| run.ok()?.result).into_iter().for_each(|run| outcomes.add_original(run));
        }
        outcomes.difference().map_or(Ok(()), |what| Err(differs(what)))?;
        if reference.sections.is_empty()
            && let Some(warning) = unchecked_warning(&outcomes.unchecked(), MOST_NAMED_FILES)
        {
            self.log.warn(warning);
        }
        Ok(wholes)
    }

    /// `None` if the program works for a set time, of which the whole's time says nothing.
    fn evidence(&self, all_searched: &[&SearchedRegion], whole: harness::Speedup) -> Option<Evidence> {
        let subject =
            &all_searched.first().filter(|_| all_searched.iter().all(|it| it.hot.does_fixed_work))?.hot.subject;
        let pieces: Vec<_> =
            all_searched.iter().map(|searched| (searched.hot.seconds, probed(searched, whole))).collect();
        let (probed, seconds) = (Speedup::combined(&pieces), whole.reference_seconds);
        let (share, start_up) = if subject.is_kernel() {
            (self.share_of_function(all_searched, seconds), 0.0)
        } else {
            // A share within one run is free of the machine's changing speed.
            let share = |searched: &&SearchedRegion| {
                let (own, run) = searched.hot.run;
                own / seconds.clamp(run, run + PROCESS_SECONDS)
            };
            (all_searched.iter().map(share).sum(), START_UP_SECONDS / seconds)
        };
        Some(Evidence { probed, share: share.min(1.0), whole: Speedup::measured(whole), start_up })
    }

    /// Of regions in one function of a kernel, whose call takes `seconds`.
    fn share_of_function(&self, all_searched: &[&SearchedRegion], seconds: f64) -> f64 {
        let (function, profile) = (self.whole_of(all_searched[0]), &all_searched[0].hot.subject.profile.timing.regions);
        let (calls, regions) =
            (self.driver_calls(&all_searched[0].hot.subject).unwrap_or_default(), self.analysis.program.regions());
        // A region across calls has the time of those inside it.
        let is_sibling = |region: usize| calls.get(region) == Some(&Some(function)) && !regions[region].spans_calls();
        let siblings: f64 = profile.iter().filter(|(region, _)| is_sibling(**region)).map(|(_, it)| it.seconds).sum();
        let among_regions = (all_searched.iter().map(|it| it.hot.run.0).sum::<f64>() / siblings).min(1.0);
        let own = all_searched.iter().map(|it| it.report.original_seconds * it.hot.calls as f64).sum::<f64>() / seconds;
        if own >= NEARLY_ALL * among_regions { among_regions } else { own }
    }

    /// For the winners within one whole. Gives `false` if one has been dropped and the others must be compared again.
    fn settle(&mut self, all_searched: &mut [&mut SearchedRegion], whole: harness::Speedup, may_repeat: bool) -> bool {
        let Some(first) = all_searched.first() else { return true };
        let (place, is_kernel) = (first.report.place.clone(), first.hot.subject.is_kernel());
        let Some(evidence) = self.evidence(&all_searched.iter().map(|it| &**it).collect::<Vec<_>>(), whole) else {
            self.log.warn(format!("{place}: the tuned program does more work in its time, and so ends no sooner"));
            return true;
        };
        let what = if is_kernel { "function" } else { "program" };
        let reason = format!("built without probes, the {what} was not clearly faster: {}", evidence.whole);
        let is_gain = evidence.is_gain();
        if !is_gain && may_repeat && all_searched.len() > 1 {
            let estimate = |searched: &SearchedRegion| probed(searched, whole).estimate;
            all_searched.iter_mut().min_by(|a, b| estimate(a).total_cmp(&estimate(b))).into_iter().for_each(
                |weakest| {
                    weakest.report.speedup = Some(evidence.scaled(probed(weakest, whole)));
                    weakest.keep_original(reason.clone());
                },
            );
            return false;
        }
        for searched in all_searched {
            searched.report.speedup = Some(evidence.scaled(probed(searched, whole)));
            if !is_gain {
                searched.keep_original(reason.clone());
            }
        }
        true
    }

    /// Only gains that code placement cannot explain are kept, and the program's speedup follows from Amdahl's law.
    fn do_without_real_builds(&mut self, subject: &Subject, winners: &mut [&mut SearchedRegion], cause: &str) {
        let mut pieces = Vec::new();
        for searched in winners {
            match searched.report.speedup {
                Some(speedup) if !is_modest(speedup) => pieces.push((searched.hot.share_of_run(), speedup)),
                Some(speedup) => searched.keep_original(format!("{speedup} may be due to code placement, and {cause}")),
                None => searched.keep_original(format!("it could not be confirmed: {cause}")),
            }
        }
        if !pieces.is_empty() {
            self.log.warn(format!("{cause}, so the speedup was measured only with probes"));
            pieces.push(((1.0 - pieces.iter().map(|(share, _)| share).sum::<f64>()).max(0.0), Speedup::NONE));
            self.program_speedup = (!subject.is_kernel()).then(|| Speedup::combined(&pieces));
        }
    }
}

/// A winner's speedup before the real builds have cut it. `whole` is theirs, from which one method derives it.
fn probed(searched: &SearchedRegion, whole: harness::Speedup) -> Speedup {
    let whole = Speedup::measured(whole);
    let Some(after) = searched.candidate.as_ref().and_then(|candidate| candidate.share_of_run) else {
        return searched.report.speedup.unwrap_or(Speedup::NONE);
    };
    if searched.hot.subject.is_kernel() {
        return whole;
    }
    let before = searched.hot.share_of_run();
    let (factor, error) = (before / after, 1.0 + SHARE_ERROR * (1.0 - before).hypot(1.0 - after));
    Speedup { estimate: whole.estimate * factor, low: whole.low * factor, high: whole.high * factor }.widened(error)
}
