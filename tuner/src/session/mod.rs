//! A tuning session: one file, from its source to its tuned copy.

mod all_calls;
mod budget;
mod call_shapes;
mod claim;
mod code_size;
mod confirm;
mod hot;
mod joint_gain;
mod other_inputs;
mod plan;
mod prefix;
mod project;
mod real_builds;
mod region;
mod shortened_call;
mod simulation;
mod specialisation;
mod stages;
mod turns;
mod versions;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use nestune_transform::Recipe;

use self::specialisation::Attempt;
use crate::analysis::{Analysis, agreement, emulator_warning};
use crate::output::{Destination, Outputs, Sources, TunedFiles};
use crate::page::{Run, Story};
use crate::report::{Defect, Event, Place, Refusal, Speedup, Tuned};
use crate::results::{Results, keep_report};
use crate::search::{Counts, Journal};
use crate::subject::Subject;
use crate::{CodeSize, Error, Input, Interrupt, Measure, Resources, Tuning, deep_stack};
use budget::Budget;
pub(crate) use budget::LONGEST_DEFAULT;
use code_size::CodeAccount;
use hot::Hot;
pub use project::tune_project;
use region::{SearchedRegion, Unsearched};
use turns::Turns;

/// Searches the input's hot regions and writes the tuned file, which is a plain copy if nothing gained.
pub fn tune(
    input: &Input,
    tuning: &Tuning,
    outputs: Outputs,
    interrupt: &Interrupt,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Tuned, Error> {
    let budget = Budget::start(tuning.budget);
    interrupt.set_patient(false);
    let tuned = deep_stack::run(|| {
        let input = &fit_for(tuning, input)?;
        let (mut analysis, mut may_remodel) = (Analysis::cancellable(input, interrupt.cancel())?, true);
        loop {
            let session = Session::new(input, tuning, &analysis, interrupt, budget.clone(), listener);
            match (Session { may_remodel, ..session }).run(outputs)? {
                Attempt::Done(tuned) => return Ok(tuned),
                Attempt::Remodel(models) => analysis.program.specialise(models),
            }
            may_remodel = false;
        }
    });
    tuned.map_err(|error| interrupt.blame(error))
}

fn fit_for(Tuning { measure, code_size, .. }: &Tuning, input: &Input) -> Result<Input, Error> {
    let resources = Resources { is_code_scarce: *code_size != CodeSize::default(), ..input.resources };
    Ok(Input { target: simulation::simulable_target(measure, input)?, resources, ..input.clone() })
}

struct Session<'a> {
    input: &'a Input,
    tuning: &'a Tuning,
    analysis: &'a Analysis,
    interrupt: &'a Interrupt,
    budget: Budget,
    log: Log<'a>,
    declined: Vec<Refusal>,
    /// One for each size.
    subjects: Vec<Rc<Subject>>,
    /// The regions that were left out at one of several sizes.
    partly_searched: Vec<usize>,
    /// If there is a limit.
    code: Option<CodeAccount>,
    counts: Counts,
    /// The fraction of a program's time that the winners so far promise to save.
    saved: f64,
    /// Once a changed program has been confirmed.
    program_speedup: Option<Speedup>,
    /// Whether the regions may still be modelled again for what the profile sees.
    may_remodel: bool,
}

impl<'a> Session<'a> {
    fn new(
        input: &'a Input,
        tuning: &'a Tuning,
        analysis: &'a Analysis,
        interrupt: &'a Interrupt,
        budget: Budget,
        listener: &'a (dyn Fn(Event) + Sync),
    ) -> Self {
        Self {
            input,
            tuning,
            analysis,
            interrupt,
            budget,
            log: Log { listener, defects: Vec::new(), warnings: Vec::new() },
            declined: Vec::new(),
            subjects: Vec::new(),
            partly_searched: Vec::new(),
            code: None,
            counts: Counts::default(),
            saved: 0.0,
            program_speedup: None,
            may_remodel: false,
        }
    }

    fn run(mut self, outputs: Outputs) -> Result<Attempt<Tuned>, Error> {
        self.declined = self.analysis.declined();
        self.analysis.require_measurable()?;
        simulation::require_simulable(&self.tuning.measure, self.analysis)?;
        let Tuning { arguments, measure, results, .. } = self.tuning;
        let results = Results::new(self.analysis, self.input, arguments, &format!("{measure:?}"), results)?;
        // Before the long work, which a refusal would waste.
        let sources = Sources::of(self.input, self.analysis, arguments)?;
        let files = TunedFiles::claim(outputs, self.input, &sources)?;
        let page = sources.report(&self.tuning.section.clone().unwrap_or_else(|| results.path("report.html")))?;
        let json = sources.report(&results.path("report.json"))?;
        let journal = sources.journal(results.path("journal.jsonl"))?;
        self.open_code_account()?;
        let hot = match self.profile()? {
            Attempt::Done(hot) => hot,
            Attempt::Remodel(models) => return Ok(Attempt::Remodel(models)),
        };
        if let Some(warning) = emulator_warning(&self.analysis.compiler)?.filter(|_| *measure == Measure::Time) {
            self.log.warn(warning);
        }
        for subject in self.subjects.iter().filter(|subject| subject.profile.timing.exit_code != 0) {
            let ran = subject.profile.timing.regions.keys().map(|&index| self.analysis.program.regions()[index].name());
            files.require_reached(&ran.collect::<Vec<_>>())?;
        }
        let mut all_searched = self.search_all(hot, &journal)?;
        self.divide_sizes(&mut all_searched);
        self.fit_code(&mut all_searched)?;
        self.confirm(&mut all_searched)?;
        // The file as it is written is measured too, but nothing unconfirmed may enter it now.
        all_searched.iter_mut().flat_map(|searched| &mut searched.candidate).for_each(|it| it.smaller.clear());
        self.fit_code(&mut all_searched)?;

        let (program, recipe) = (&self.analysis.program, self.winning_recipe(&all_searched));
        let text = program.rewrite(&recipe, self.analysis.settings)?;
        let (input, tuning, analysis, listener) = (self.input, self.tuning, self.analysis, self.log.listener);
        let (mut tuned, stories) = self.report(&files.name, &recipe, all_searched);
        sources.require_unchanged()?;
        files.require_no_loss(&tuned)?;
        let text = files.write(text, program.source(), &tuned.recipe)?;
        let run = Run { input, analysis, tuned: &tuned, stories: &stories, output: &text };
        match keep_page(&run, tuning, &page) {
            Ok(page) => tuned.report = page,
            // The output is written by now.
            Err(error) => {
                listener(Event::Warning(&error.to_string()));
                tuned.warnings.push(error.to_string());
            }
        }
        keep_report(&json, &tuned, listener);
        Ok(Attempt::Done(tuned))
    }

    /// Fails unless at least one region is searched.
    fn search_all(&mut self, hot: Vec<Hot>, journal: &Path) -> Result<Vec<SearchedRegion>, Error> {
        let mut journal = Journal::open(journal).map_err(|source| Error::Write { path: journal.into(), source })?;
        let mut turns = Turns::new(self.analysis.program.regions(), hot);
        let (mut all_searched, mut shortage) = (Vec::new(), None);
        while let Some(hot) = turns.next(&mut self.budget) {
            let (call, subject, seconds) = (hot.call, hot.subject.clone(), hot.seconds);
            // The version for the region's other calls then takes these too.
            let is_served = hot.dividing_size.is_some()
                && all_searched.iter().any(|it: &SearchedRegion| it.hot.call.region == call.region);
            let region = &self.analysis.program.regions()[call.region];
            let refusal = if self.interrupt.is_raised() {
                Refusal::new(region, "interrupted before its turn", "the same command resumes")
            } else if self.tuning.evaluations.is_some_and(|limit| self.counts.evaluations >= limit) {
                Refusal::new(region, "no evaluations were left for it", "raise --evals")
            } else {
                match self.search(hot, &mut all_searched, &mut journal)? {
                    Ok(searched) if region.spans_calls() && searched.candidate.is_none() => {
                        let cause = "running these passes together gains too little, so each is tuned by itself";
                        self.declined.push(Refusal { help: None, ..Refusal::new(region, cause, "") });
                        continue;
                    }
                    Ok(searched) => {
                        turns.won(&searched.hot);
                        let taken_in = self.analysis.program.regions().iter().filter(|inner| region.takes_in(inner));
                        let places: Vec<_> = taken_in.map(Place::of).collect();
                        self.declined.retain(|refusal| !places.contains(&refusal.place));

                        all_searched.push(searched);
                        continue;
                    }
                    Err(Unsearched::SameAs(earlier)) => {
                        all_searched[earlier].hot.seconds += seconds;
                        continue;
                    }
                    Err(Unsearched::Declined(refusal)) => refusal,
                    Err(Unsearched::NoTime(_)) if region.spans_calls() => continue,
                    Err(Unsearched::NoTime(enough)) => {
                        let refusal = Refusal::no_time(region, call.seconds, enough);
                        shortage.get_or_insert_with(|| refusal.clone());
                        refusal
                    }
                }
            };
            // The regions inside one across calls have their own turns, and give their own reasons.
            if !is_served && !region.spans_calls() {
                self.decline(call.region, &subject, refusal);
            }
        }
        self.declined.sort_by_key(|refusal| (refusal.place.line, refusal.place.column));
        match shortage {
            _ if !all_searched.is_empty() => Ok(all_searched),
            _ if self.interrupt.is_raised() => Err(Error::Interrupted),
            Some(Refusal { place, cause, help }) => {
                Err(Error::BudgetTooSmall { cause: format!("{place}: {cause}"), help: help.unwrap_or_default() })
            }
            None => Err(Error::NothingToTune { file: self.input.file.clone(), reasons: self.declined.clone() }),
        }
    }

    fn decline(&mut self, region: usize, subject: &Subject, mut refusal: Refusal) {
        if let Some(sizes) = subject.blueprint.sizes.as_ref().filter(|_| !self.tuning.further_sizes.is_empty()) {
            let sizes: Vec<_> = sizes.iter().map(|(name, value)| format!("{name}={value}")).collect();
            refusal.cause = format!("at {}, {}", sizes.join(","), refusal.cause);
            self.partly_searched.push(region);
        }
        self.declined.push(refusal);
    }

    fn report(self, output: &Path, recipe: &Recipe, mut all_searched: Vec<SearchedRegion>) -> (Tuned, Vec<Story>) {
        all_searched.sort_by_key(|searched| searched.hot.call.region);
        let gain = |SearchedRegion { hot, report, .. }: &SearchedRegion| {
            (hot.seconds, report.speedup.filter(|_| report.changed).unwrap_or(Speedup::NONE))
        };
        let speedup = Speedup::combined(&all_searched.iter().map(gain).collect::<Vec<_>>());
        let told = |searched: SearchedRegion| {
            let steps = searched.winning_steps().unwrap_or_default();
            (searched.report, Story { region: searched.hot.call.region, steps, trace: searched.trace })
        };
        let (regions, stories): (Vec<_>, _) = all_searched.into_iter().map(told).unzip();
        let changed = regions.iter().any(|region| region.changed);
        let times_program = self.tuning.measure == Measure::Time && self.subjects.iter().any(|it| !it.is_kernel());
        let tuned = Tuned {
            output: output.into(),
            report: None,
            changed,
            recipe: recipe.to_string(),
            arithmetic: self.analysis.arithmetic(),
            check: agreement(self.analysis.settings.fp).to_string(),
            speedup,
            program_speedup: self.program_speedup.filter(|_| changed).or(times_program.then_some(Speedup::NONE)),
            measure: match self.tuning.measure {
                Measure::Time => "time",
                Measure::Cachegrind => "cachegrind",
                Measure::Command { .. } => "command",
            },
            added_code_bytes: self.code.map(|account| account.added),
            evaluations: self.counts.evaluations,
            reused: self.counts.reused,
            pruned: self.counts.pruned,
            seconds: self.budget.spent(),
            interrupted: self.interrupt.is_raised(),
            regions,
            declined: self.declined,
            defects: self.log.defects,
            warnings: self.log.warnings,
        };
        (tuned, stories)
    }
}

/// Returns the run's own page, if it has one.
fn keep_page(run: &Run, tuning: &Tuning, page: &Destination) -> Result<Option<PathBuf>, Error> {
    match &tuning.section {
        Some(_) => page.write(run.section().as_bytes()).map(|()| None),
        None => page.write(run.page().as_bytes()).map(|()| Some(page.path().into())),
    }
}

/// Tells the caller of trouble at once, and keeps it for the report.
struct Log<'a> {
    listener: &'a (dyn Fn(Event) + Sync),
    defects: Vec<Defect>,
    warnings: Vec<String>,
}

impl Log<'_> {
    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            (self.listener)(Event::Warning(&warning));
            self.warnings.push(warning);
        }
    }

    fn defect(&mut self, defect: Defect) {
        (self.listener)(Event::Defect(&defect));
        self.defects.push(defect);
    }
}
