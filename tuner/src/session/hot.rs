//! The regions where the original spends its time.

use std::collections::HashSet;
use std::rc::Rc;
use std::time::Duration;

use nestune_harness::{Call, Frame, RegionProfile, Stack};

use super::Session;
use super::specialisation::{Attempt, not_timed};
use crate::Error;
use crate::project::owners::{self, USUAL_COVER};
use crate::report::{Event, Refusal};
use crate::subject::{Blueprint, Subject};

/// In a program, a region is hot if it takes this fraction of the time that all its regions take.
const HOT: f64 = 0.02;
/// With less of the program's time than this in its regions, the user is told not to expect much.
const MOST_OF_IT: f64 = 0.5;

/// In seconds. This profile is sampled only at the kernel's ticks, so a shorter one cannot rank functions.
const SHORTEST_PROFILE: f64 = 0.2;

/// A region in one workload.
pub(super) struct Hot {
    pub subject: Rc<Subject>,
    pub call: Call,
    /// Of all its calls.
    pub seconds: f64,
    /// Its fraction of the time of all regions.
    pub share: f64,
    pub calls: u64,
    /// Its seconds in a run of the original, and that run's, as last measured.
    pub run: (f64, f64),
    /// Whether its subject has no other hot region.
    pub is_alone: bool,
    /// As far as is known, a faster region is called no more often.
    pub does_fixed_work: bool,
    /// For comparing its subject's real builds, if the budget has room for that.
    pub real_time: Option<Duration>,
    /// If it stands only for the calls that are like its own in one parameter, the number of that.
    pub dividing_size: Option<usize>,
}

impl Hot {
    pub(super) fn new(subject: &Rc<Subject>, ran: &RegionProfile, share: f64) -> Self {
        Self {
            subject: subject.clone(),
            call: ran.typical,
            seconds: ran.seconds,
            share,
            calls: ran.calls,
            run: (ran.wall_seconds(), subject.profile.timing.seconds),
            is_alone: false,
            does_fixed_work: true,
            real_time: None,
            dividing_size: None,
        }
    }

    pub(super) fn share_of_run(&self) -> f64 {
        (self.run.0 / self.run.1).min(1.0)
    }
}

impl Session<'_> {
    /// Runs the original once at each size. Within a size, the hottest region comes first.
    pub(super) fn profile(&mut self) -> Result<Attempt<Vec<Hot>>, Error> {
        if self.may_remodel {
            (self.log.listener)(Event::Profiling { sizes_budget: self.tuning.budget.is_none() });
        }
        let all_sizes = [&self.input.sizes].into_iter().chain(&self.tuning.further_sizes);
        let blueprints =
            all_sizes.map(|sizes| Blueprint::new(self.analysis, self.input, sizes, &self.tuning.arguments));
        let mut blueprints = blueprints.collect::<Result<Vec<_>, _>>()?;
        blueprints.sort_by(|a, b| a.sizes.cmp(&b.sizes));
        blueprints.dedup_by(|a, b| a.sizes == b.sizes);
        let mut hot = Vec::new();
        for blueprint in blueprints {
            let subject = Rc::new(Subject::profile(self.analysis, blueprint, || self.budget.run_limit())?);
            let models = self.specialised_models(&subject);
            if !models.is_empty() {
                return Ok(Attempt::Remodel(models));
            }
            self.budget.keep(2.0 * subject.build_seconds); // The output is built with probes too, and is the larger file.
            hot.extend(self.hot_regions(&subject));
            self.subjects.push(subject);
        }
        self.plan(&mut hot);
        Ok(Attempt::Done(hot))
    }

    /// `None` if the profile is too short to tell, or the user has marked the regions.
    fn hot_functions<'s>(&self, stacks: &'s [Stack]) -> Option<HashSet<&'s str>> {
        let program = &self.analysis.program;
        let has_region =
            |frame: &Frame| program.regions().iter().any(|region| region.name().function == frame.function);
        // A nest may spend its time in a helper that the compiler has not inlined.
        let helpers: HashSet<_> = program.regions().iter().flat_map(|region| program.helpers(region)).collect();
        let owner = |stack: &'s Stack| {
            let usual = owners::owner(stack, has_region)?;
            let caller = stack.frames().find(|frame| has_region(frame));
            caller.filter(|_| helpers.contains(&*usual.function)).or(Some(usual))
        };
        let owners = owners::owners(stacks, owner);
        let hot = owners::covering(&owners, self.tuning.cover.unwrap_or(USUAL_COVER))
            .iter()
            .map(|owner| &*owner.frame.function);
        (owners::total_seconds(&owners) >= SHORTEST_PROFILE && !program.has_scop()).then(|| hot.collect())
    }

    /// The others are declined.
    fn hot_regions(&mut self, subject: &Rc<Subject>) -> Vec<Hot> {
        let profile = &subject.profile.timing;
        if profile.exit_code != 0 {
            self.log.warn(format!("the original program exits with status {}", profile.exit_code));
        }
        let regions = self.analysis.program.regions();
        let total: f64 = profile
            .regions
            .iter()
            .filter(|(index, _)| !regions[**index].spans_calls())
            .map(|(_, ran)| ran.seconds)
            .sum();
        let takes_all = subject.blueprint.sizes.is_some() || !self.input.functions.is_empty();
        let hot_functions = self.hot_functions(&subject.profile.stacks).filter(|_| !takes_all);
        let mut hot = Vec::new();
        for (index, region) in regions.iter().enumerate() {
            let Some(ran) = profile.regions.get(&index) else {
                if !region.spans_calls() {
                    self.decline(index, subject, not_timed(subject, index, region));
                }
                continue;
            };
            let share = (ran.seconds / total.max(f64::MIN_POSITIVE)).min(1.0);
            if region.spans_calls() {
                hot.extend((share >= HOT).then(|| Hot::new(subject, ran, share)));
            } else if let Some(declined) = region.unverifiable() {
                self.decline(index, subject, Refusal::from(&declined));
            } else if hot_functions.as_ref().is_some_and(|names| !names.contains(&*region.name().function)) {
                let cause = format!(
                    "this function is not hot: others take {:.0}% of the time",
                    100.0 * self.tuning.cover.unwrap_or(USUAL_COVER)
                );
                let help = format!("raise --hot, or give `--function {}`", region.name().function);
                self.declined.push(Refusal::new(region, cause, help));
            } else if share < HOT && (!takes_all || region.is_of_callee()) {
                let cause = format!("this nest is not hot: it takes {:.2}% of the time in loops", 100.0 * share);
                let help = format!("`--function {}` tunes it all the same", region.name().function);
                self.declined.push(Refusal::new(region, cause, help));
            } else {
                hot.push(Hot::new(subject, ran, share));
            }
        }
        hot.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        if let [only] = &mut hot[..] {
            only.is_alone = true;
        }
        let covered =
            hot.iter().filter(|hot| !regions[hot.call.region].spans_calls()).map(Hot::share_of_run).sum::<f64>();
        if !takes_all && !hot.is_empty() && covered < MOST_OF_IT {
            let percent = 100.0 * covered;
            self.log.warn(format!("the nests to be tuned take only {percent:.0}% of the program's time"));
        }
        hot
    }
}
