//! Searches a project's hot regions, a file at a time, and makes the winners recipes of their functions.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant};

use nestune_harness as harness;
use nestune_transform::recipe::{Assumption, assumptions_in};
use nestune_transform::{Region, Step};

use super::ProjectSession;
use crate::Error;
use crate::analysis::Analysis;
use crate::project::confirm::Confirmed;
use crate::project::{Choice, Configuration, HotFunction, HotRegion, Project, Section};
use crate::report::{Refusal, TunedRegion};
use crate::session::Session;
use crate::session::budget::Budget;
use crate::session::hot::Hot;
use crate::session::region::SearchedRegion;
use crate::session::specialisation::{Attempt, not_timed};
use crate::session::turns::LEAST_COVER;
use crate::subject::{Blueprint, Part, Subject};

/// A region with less than this fraction of the program's time is not worth a search.
const LEAST_SHARE: f64 = 0.005;
/// In seconds. A shorter search would not get past its seeds.
const LEAST_SEARCH: f64 = 3.0;
/// A function with several winners is also timed without each of so many, the least promising.
const MOST_LEFT_OUT: usize = 3;

/// A region that has been searched.
pub(super) struct Searched {
    pub hot: HotRegion,
    pub report: TunedRegion,
    /// Of a winner that has passed its checks.
    steps: Option<Vec<Step>>,
    /// By the model that was searched.
    pub assumed: Vec<Assumption>,
}

/// The regions of a file that are searched from one profile, and the models that some of them take for it.
#[derive(Default)]
struct Round {
    regions: Vec<HotRegion>,
    models: Vec<(usize, Region)>,
}

/// A region's part of the time. It grows slower than the share, since a search gains most at its start.
fn weight(region: &HotRegion) -> f64 {
    region.share.sqrt()
}

/// To build a file with probes twice, to profile, stop and check it, and to search one region.
fn least_time(project: &Project, file: usize) -> f64 {
    let compiling = project.baseline.parallel_compile_seconds([project.files[file].unit]);
    4.0 * compiling + 3.0 * project.reference.first_run.seconds + LEAST_SEARCH
}

/// In seconds, the least that the searches of all files take.
pub(super) fn overhead(project: &Project) -> f64 {
    let regions = project.functions.iter().flat_map(|function| &function.regions);
    let files: BTreeSet<_> = regions.filter(|it| it.share >= LEAST_SHARE).map(|it| it.file).collect();
    files.into_iter().map(|file| least_time(project, file)).sum()
}

impl ProjectSession<'_> {
    /// The hottest file comes first, and the time that one does not use goes to those after it.
    pub(super) fn search_regions(&mut self, journal: &Path, deadline: Instant) -> Result<(), Error> {
        let all = self.project.functions.iter().flat_map(|function| &function.regions);
        let mut hot: Vec<_> =
            all.filter(|it| it.share >= LEAST_SHARE || !self.input.functions.is_empty()).copied().collect();
        hot.sort_by(|a, b| b.share.total_cmp(&a.share));
        let mut saved = 0.0;
        while let Some(&HotRegion { file, .. }) = hot.first() {
            let whole_weight: f64 = hot.iter().map(weight).sum();
            let own: Vec<_> = hot.extract_if(.., |region| region.file == file).collect();
            let left = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
            let (least, share) = (least_time(&self.project, file), own.iter().map(weight).sum::<f64>() / whole_weight);
            // Only the time that is left once every file has started is shared out.
            let later: BTreeSet<_> = hot.iter().map(|region| region.file).collect();
            let overhead = least + later.into_iter().map(|file| least_time(&self.project, file)).sum::<f64>();
            let time = Duration::from_secs_f64((least + (left - overhead).max(0.0) * share).max(left * share));
            let end = Instant::now() + time;
            let budget = (left >= least).then(|| Budget::start(Some(time)));
            saved = match self.search_file(&own, journal, budget, saved, true)? {
                Attempt::Done(saved) => saved,
                Attempt::Remodel(models) => self.search_models(&own, models, journal, end, saved)?,
            };
            self.leave_to_winners(&mut hot);
        }
        self.adopt_winners();
        Ok(())
    }

    /// Searches a file's regions under better models. A region with several gets a further round for each later one.
    fn search_models(
        &mut self,
        hot: &[HotRegion],
        models: Vec<(usize, Region)>,
        journal: &Path,
        end: Instant,
        mut saved: f64,
    ) -> Result<f64, Error> {
        let model_count = |index: usize| models.iter().filter(|(number, _)| *number == index).count().max(1);
        let mut rounds = vec![Round::default()];
        for &region in hot {
            let count = model_count(region.index);
            rounds.resize_with(rounds.len().max(count), Round::default);
            let part = HotRegion { share: region.share / count as f64, ..region };
            rounds[..count].iter_mut().for_each(|round| round.regions.push(part));
        }
        for (index, model) in models {
            let free = rounds.iter_mut().find(|round| round.models.iter().all(|(number, _)| *number != index));
            free.expect("each model has a round").models.push((index, model));
        }
        let mut weight_left: f64 = rounds.iter().flat_map(|round| &round.regions).map(weight).sum();
        for Round { regions, models } in rounds {
            let (file, own_weight) = (hot[0].file, regions.iter().map(weight).sum::<f64>());
            let time = end.saturating_duration_since(Instant::now()).mul_f64((own_weight / weight_left).min(1.0));
            let time = time.max(Duration::from_secs_f64(least_time(&self.project, file)));
            weight_left -= own_weight;
            self.project.analyses[file]
                .as_mut()
                .expect("a file with models has an analysis")
                .program
                .specialise(models);
            if let Attempt::Done(more) =
                self.search_file(&regions, journal, Some(Budget::start(Some(time))), saved, false)?
            {
                saved = more;
            }
        }
        Ok(saved)
    }

    /// Removes the regions that a winner in another file has taken in, unless they have much time under other callers.
    fn leave_to_winners(&self, hot: &mut Vec<HotRegion>) {
        for winner in self.searched.iter().filter(|it| it.steps.is_some()).map(|it| it.hot) {
            let is_taken_in = |inner: &HotRegion| self.project.takes_in(winner, *inner);
            let is_pass = |it: &&HotRegion| {
                self.project.analyses[it.file].iter().any(|own| !own.program.regions()[it.index].spans_calls())
            };
            let passes = hot.iter().filter(|it| is_taken_in(it)).filter(is_pass);
            if winner.share >= LEAST_COVER * passes.map(|it| it.share).sum::<f64>() {
                hot.retain(|inner| !is_taken_in(inner));
            }
        }
    }

    /// `saved` is the fraction of the program's time that the files before it promise to save. Gives that with its own.
    fn search_file(
        &mut self,
        hot: &[HotRegion],
        journal: &Path,
        budget: Option<Budget>,
        saved: f64,
        may_remodel: bool,
    ) -> Result<Attempt<f64>, Error> {
        let (project, file) = (&self.project, hot[0].file);
        let Some(analysis) = &project.analyses[file] else { return Ok(Attempt::Done(saved)) };
        let regions = || hot.iter().map(|hot| &analysis.program.regions()[hot.index]);
        let Some(budget) = budget.filter(|_| !self.interrupt.is_raised()) else {
            let (cause, help) = match self.interrupt.is_raised() {
                true => ("interrupted before its turn", "the same command resumes"),
                false => ("the budget ran out before its turn", "raise --budget"),
            };
            self.declined.extend(regions().map(|region| Refusal::new(region, cause, help)));
            return Ok(Attempt::Done(saved));
        };
        let session = Session::new(self.input, self.tuning, analysis, self.interrupt, budget, self.log.listener);
        let mut session = Session { counts: self.counts, saved, may_remodel, ..session };
        let probed = hot.iter().map(|hot| hot.index).collect();
        let imports = hot.iter().flat_map(|hot| project.imports(file, hot.index));
        let inlined = imports.map(|(exporter, _)| project.files[exporter].unit).collect();
        let part = Part { baseline: project.baseline.clone(), file: project.files[file].clone(), probed, inlined };
        let all_searched = match session.search_part(part, hot, journal) {
            Ok(Attempt::Done(all_searched)) => all_searched,
            Ok(Attempt::Remodel(models)) => return Ok(Attempt::Remodel(models)),
            Err(Error::NothingToTune { .. }) => Vec::new(),
            Err(Error::BudgetTooSmall { .. } | Error::Interrupted) if !session.declined.is_empty() => Vec::new(),
            // The other files may still gain.
            Err(error @ (Error::BudgetTooSmall { .. } | Error::Transform(_) | Error::Harness(_)))
                if is_local(&error) =>
            {
                let cause = format!("it could not be measured: {error}");
                let refusal = |region| Refusal { help: None, ..Refusal::new(region, &*cause, "") };
                session.declined.extend(regions().map(refusal));
                Vec::new()
            }
            Err(error) => return Err(error),
        };
        for searched in all_searched {
            let Some(&hot) = hot.iter().find(|hot| hot.index == searched.hot.call.region) else { continue };
            let assumed = analysis.program.regions()[hot.index].assumed().to_vec();
            self.searched.push(Searched { hot, steps: searched.winning_steps(), report: searched.report, assumed });
        }
        self.counts = session.counts;
        self.declined.extend(session.declined);
        self.log.defects.extend(session.log.defects);
        self.log.warnings.extend(session.log.warnings);
        Ok(Attempt::Done(session.saved))
    }

    /// A function's first recipe has all its winners, and each further one lacks one of them.
    fn adopt_winners(&mut self) {
        for function in &mut self.project.functions {
            let is_own = |it: &&Searched| {
                function.regions.iter().any(|own| (own.file, own.index) == (it.hot.file, it.hot.index))
            };
            let mut winners: Vec<_> = self.searched.iter().filter(is_own).filter(|it| it.steps.is_some()).collect();
            let gain = |it: &Searched| it.report.speedup.map_or(1.0, |speedup| speedup.estimate);
            winners.sort_by(|a, b| gain(a).total_cmp(&gain(b)));
            let (analyses, all) = (&self.project.analyses, sections(&self.project.analyses, &winners));
            for Section { file, region, .. } in &all {
                let programs = analyses[*file].iter().map(|analysis| &analysis.program);
                function.absorbed.extend(programs.flat_map(|it| it.helpers(&it.regions()[*region])).map(String::from));
            }
            let without = |at: usize| sections(analyses, &[&winners[..at], &winners[at + 1..]].concat());
            let partial: Vec<_> = (0..winners.len().min(MOST_LEFT_OUT)).map(without).collect();
            function.recipes = [all].into_iter().chain(partial).filter(|sections| !sections.is_empty()).collect();
        }
    }

    /// Until now a region's report says what happened at its typical call.
    pub(super) fn settle_regions(&mut self, proposed: &Choice, confirmed: &Confirmed) {
        for Searched { hot, report, steps, assumed } in &mut self.searched {
            let Some(steps) = steps else { continue };
            let holds = |it: &Section| it.is_for(*hot, assumed) && steps.iter().all(|step| it.steps.contains(step));
            let is_in = |choice| self.project.sections(choice).any(holds);
            let winner = Configuration { recipe: Some(0), ..Default::default() };
            let has_failed = |(at, function): (usize, &HotFunction)| {
                function.recipes.iter().flatten().any(holds) && self.project.has_failed(at, winner)
            };
            let reason = match &confirmed.whole {
                _ if is_in(&confirmed.choice) => continue,
                _ if self.project.functions.iter().enumerate().any(has_failed) => {
                    "the whole program crashed or gave another result with its best variant"
                }
                _ if !is_in(proposed) => "over all its calls, its function was as fast without its best variant",
                Ok(_) => "over all its calls, its function was not clearly faster",
                Err(reason) => reason,
            };
            let analysis = self.project.analyses[hot.file].iter();
            report.recipe = analysis.map(|it| it.program.recipe(it.settings, Vec::new()).to_string()).collect();
            (report.changed, report.reason) = (false, Some(reason.into()));
            report.remarks.clear();
        }
    }
}

impl Section {
    fn is_for(&self, hot: HotRegion, assumed: &[Assumption]) -> bool {
        (self.file, self.region) == (hot.file, hot.index) && assumptions_in(&self.steps) == assumed
    }
}

/// One for each model of each region, with the versions of all its winners.
fn sections(analyses: &[Option<Analysis>], winners: &[&Searched]) -> Vec<Section> {
    let mut sections = Vec::<Section>::new();
    for Searched { hot: hot @ HotRegion { file, index, .. }, steps, assumed, .. } in winners {
        let (Some(Analysis { program, .. }), Some(steps)) = (&analyses[*file], steps) else { continue };
        if let Some(known) = sections.iter_mut().find(|it| it.is_for(*hot, assumed)) {
            known.steps.extend_from_slice(steps);
        } else {
            let stamp = Step::Source(program.stamp(&program.regions()[*index]));
            let clauses = [stamp].into_iter().chain(assumed.iter().cloned().map(Step::Assume));
            sections.push(Section { file: *file, region: *index, steps: clauses.chain(steps.clone()).collect() });
        }
    }
    sections
}

/// Whether it comes from building or running one file with probes.
fn is_local(error: &Error) -> bool {
    use harness::Error::{Build, InvalidC, Program, ProgramTimedOut};
    !matches!(error, Error::Harness(cause) if !matches!(cause, Build(_) | InvalidC(_) | Program { .. } | ProgramTimedOut { .. }))
}

impl Session<'_> {
    /// The winners are checked and timed at their typical calls. The project times them over all their calls.
    fn search_part(
        &mut self,
        part: Part,
        regions: &[HotRegion],
        journal: &Path,
    ) -> Result<Attempt<Vec<SearchedRegion>>, Error> {
        let limit = || self.budget.run_limit() + Duration::from_secs(20);
        let subject = Rc::new(Subject::profile(self.analysis, Blueprint::of_part(part), limit)?);
        let models = self.specialised_models(&subject);
        if !models.is_empty() {
            return Ok(Attempt::Remodel(models));
        }
        self.budget.keep(2.0 * subject.build_seconds);
        let (whole_weight, mut hot) = (regions.iter().map(weight).sum::<f64>(), Vec::new());
        for sampled in regions {
            let region = &self.analysis.program.regions()[sampled.index];
            match (subject.profile.timing.regions.get(&sampled.index), region.unverifiable()) {
                (None, _) => self.declined.push(not_timed(&subject, sampled.index, region)),
                (_, Some(declined)) => self.declined.push(Refusal::from(&declined)),
                // Probes slow a short call, so its share is the sampler's.
                (Some(ran), None) => {
                    let whole = Hot::new(&subject, ran, weight(sampled) / whole_weight);
                    hot.extend(self.by_shape(Hot { run: (sampled.share, 1.0), ..whole }));
                }
            }
        }
        self.subjects.push(subject.clone());
        let mut all_searched = self.search_all(hot, journal)?;
        self.divide_sizes(&mut all_searched);
        self.check(&mut all_searched)?;
        self.mark_winners(&mut all_searched);
        Ok(Attempt::Done(all_searched))
    }
}
