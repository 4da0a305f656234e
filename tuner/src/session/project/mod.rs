//! Tunes a whole project: compiler settings for each hot function, a search of each hot region, and the best of both.

mod account;
mod regions;
mod settings;

use std::path::Path;
use std::time::{Duration, Instant};

use nestune_harness::Scratch;

use super::Log;
use crate::analysis::emulator_warning;
use crate::output::{OutputTree, TreeFile, recipe_in};
use crate::project::confirm::{self, Confirmed};
use crate::project::{Build, Choice, Configuration, HotFunction, Project, Running, Task, Timer, USUAL_RUNS, Units};
use crate::report::{Event, Refusal, Speedup, TunedProject};
use crate::results::{Results, keep_report};
use crate::search::Counts;
use crate::{Error, Input, Interrupt, Tuning, deep_stack};
use regions::Searched;

/// With no `--hot`. Whatever is left out limits the speedup of the whole, and one build tries all functions at once.
const USUAL_COVER: f64 = 0.99;
/// With no `--budget`: so many seconds, and the time of so many runs and of so many compilations of the hot files.
/// What it takes to start on each file's regions comes on top.
const DEFAULT_BUDGET: (f64, f64, f64) = (120.0, 80.0, 20.0);
/// The most of the time left after the profile that goes to compiler settings: if regions have all of the program's
/// time, and if they have none.
const SETTINGS_SHARES: (f64, f64) = (0.06, 0.3);
/// The runs that choosing and confirming the winners would like, and the most of the time that they may take.
const CLOSING: (f64, f64) = (110.0, 0.35);

/// Writes the changed files under `out_dir`, with a patch and their recipes. The budget starts when a build has ended.
pub fn tune_project(
    input: &Input,
    units: &Units,
    tuning: &Tuning,
    out_dir: &Path,
    interrupt: &Interrupt,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<TunedProject, Error> {
    interrupt.set_patient(false);
    let tuned = deep_stack::run(|| {
        // It keeps the temporary folder from being made and removed again between one build and the next.
        let _root = Scratch::new().map_err(|source| Error::Write { path: std::env::temp_dir(), source })?;
        OutputTree::require_apart(out_dir)?;
        if let Units::Built(_) = units {
            listener(Event::Stage("recording the build"));
        }
        let build = Build::of(input, units, &tuning.results, &interrupt.cancel())?;
        listener(Event::Profiling { sizes_budget: tuning.budget.is_none() });
        let running = Running {
            arguments: tuning.arguments.clone(),
            input: input.standard_input.clone(),
            ignored: tuning.ignored.clone(),
            cover: tuning.cover.unwrap_or(USUAL_COVER),
            ..Running::default()
        };
        let started = Instant::now();
        let limit = started + tuning.budget.unwrap_or(super::LONGEST_DEFAULT);
        let project = Project::open(input, build, &running, Task::Tune, limit)?;
        let end = started + tuning.budget.unwrap_or_else(|| default_budget(&project, started, listener));
        let (log, counts) = (Log { listener, defects: Vec::new(), warnings: Vec::new() }, Counts::default());
        let (searched, declined) = (Vec::new(), project.declined.clone());
        ProjectSession { input, tuning, interrupt, project, started, end, log, counts, searched, declined }
            .run(&running, out_dir)
    });
    tuned.map_err(|error| interrupt.blame(error))
}

fn default_budget(project: &Project, started: Instant, listener: &dyn Fn(Event)) -> Duration {
    let run_seconds = project.reference.first_run.seconds;
    let work = DEFAULT_BUDGET.0 + DEFAULT_BUDGET.1 * run_seconds + DEFAULT_BUDGET.2 * project.hot_compile_seconds();
    let work = work + regions::overhead(project);
    let tens = ((started.elapsed() + confirm::least_time(project)).as_secs_f64() + work) / 10.0;
    let budget = Duration::from_secs(10 * tens.round() as u64).min(super::LONGEST_DEFAULT);
    listener(Event::Budgeted { budget, run_seconds });
    budget
}

struct ProjectSession<'a> {
    input: &'a Input,
    tuning: &'a Tuning,
    interrupt: &'a Interrupt,
    project: Project,
    started: Instant,
    end: Instant,
    log: Log<'a>,
    counts: Counts,
    searched: Vec<Searched>,
    /// The hot functions and regions that were not searched.
    declined: Vec<Refusal>,
}

impl ProjectSession<'_> {
    fn run(mut self, running: &Running, out_dir: &Path) -> Result<TunedProject, Error> {
        // Before the long work, which a refusal would waste.
        let sources = self.project.sources(self.input, running)?;
        let digest = self.project.fingerprint(self.input, running)?;
        let results = Results::named(&self.input.file, &digest, &self.tuning.results);
        let hot_files = self.project.files.iter().zip(&self.project.analyses).filter(|(_, it)| it.is_some());
        let tree = OutputTree::claim(out_dir, hot_files.map(|(file, _)| &*file.path), &sources)?;
        let (page, json) =
            (sources.report(&results.path("report.html"))?, sources.report(&results.path("report.json"))?);
        let journal = sources.journal(results.path("journal.jsonl"))?;
        self.warn_of_conditions()?;

        let mut timer = Timer::new(USUAL_RUNS);
        let settings = self.best_settings(&mut timer, Instant::now() + self.settings_time())?;
        self.interrupt.set_patient(settings != self.project.unchanged());
        self.search_regions(&journal, self.end - self.closing_time().min(self.time_left()))?;
        let mut proposed = self.best_combinations(&mut timer, &settings)?;
        self.pass_on_warnings();
        if proposed != self.project.unchanged() {
            (self.log.listener)(Event::Confirming { interrupted: self.interrupt.is_raised() });
        }
        let confirmed = self.confirm(&mut proposed)?;
        self.pass_on_warnings();
        self.project.reference.unchecked_warning().into_iter().for_each(|warning| self.log.warn(warning));

        sources.require_unchanged()?;
        if let Some(cause) = self.shortfall(&confirmed).filter(|_| !self.input.is_forced) {
            tree.require_no_earlier_gain(cause)?;
        }
        let written = tree.write(&self.changed_files(&confirmed.choice)?)?;
        for file in &written.removed {
            let (file, folder) = (file.display(), out_dir.display());
            self.log
                .warn(format!("this run leaves {file} as it is, so an earlier result for it is removed from {folder}"));
        }
        let (listener, program) = (self.log.listener, self.input.file.display().to_string());
        let mut tuned = self.report(out_dir, &proposed, &confirmed, &written);
        let html = nestune_report::project_page(&tuned, &program, &command_line(), &written.patch_text);
        match page.write(html.as_bytes()) {
            Ok(()) => tuned.report = Some(page.path().into()),
            // The output is written by now.
            Err(error) => {
                listener(Event::Warning(&error.to_string()));
                tuned.warnings.push(error.to_string());
            }
        }
        keep_report(&json, &tuned, listener);
        Ok(tuned)
    }

    fn warn_of_conditions(&mut self) -> Result<(), Error> {
        self.pass_on_warnings();
        emulator_warning(&self.project.baseline.compiler)?.into_iter().for_each(|warning| self.log.warn(warning));
        for file in self.project.files.iter().filter(|file| recipe_in(&file.text).is_some()) {
            let file = file.path.display();
            self.log.warn(format!("{file} is an output of nestune, and is not tuned again until its original is back"));
        }
        if !self.project.reference.first_run.status.success() {
            self.log.warn(format!("the original program {}", self.project.reference.first_run.ending()));
        }
        Ok(())
    }

    fn time_left(&self) -> Duration {
        self.end.saturating_duration_since(Instant::now())
    }

    fn settings_time(&self) -> Duration {
        let in_regions = |it: &HotFunction| it.regions.iter().map(|region| region.share).sum::<f64>().min(it.share);
        let covered = self.project.functions.iter().map(in_regions).sum::<f64>().min(1.0);
        self.time_left().mul_f64(covered * SETTINGS_SHARES.0 + (1.0 - covered) * SETTINGS_SHARES.1)
    }

    /// For all that follows the searches.
    fn closing_time(&self) -> Duration {
        let least = confirm::least_time(&self.project);
        let wanted = CLOSING.0 * self.project.reference.first_run.seconds + 8.0 * self.project.hot_compile_seconds();
        (least + Duration::from_secs_f64(wanted)).min((self.end - self.started).mul_f64(CLOSING.1)).max(least)
    }

    /// For each function the fastest of its settings, its recipes, and its first recipe with its settings.
    fn best_combinations(&mut self, timer: &mut Timer, settings: &Choice) -> Result<Choice, Error> {
        let project = &self.project;
        let with_rank =
            |rank: usize| project.everywhere(Configuration { recipe: u8::try_from(rank).ok(), ..Default::default() });
        let ranks = project.functions.iter().map(|function| function.recipes.len()).max().unwrap_or(0);
        let both: Choice =
            with_rank(0).iter().zip(settings).map(|(it, own)| Configuration { flags: own.flags, ..*it }).collect();
        if ranks == 0 || self.interrupt.is_raised() {
            return Ok(both);
        }
        (self.log.listener)(Event::Stage("timing the winners in the whole program"));
        let mut choices = vec![with_rank(0)];
        for choice in [both, settings.clone()].into_iter().chain((1..ranks).map(with_rank)) {
            if !choices.contains(&choice) {
                choices.push(choice);
            }
        }
        let spare = self.time_left().saturating_sub(confirm::least_time(project));
        let costs =
            timer.costs(project, &choices, Instant::now() + (spare * 2 / 5).max(confirm::least_time(project) / 2))?;
        // A recipe has won at its call, so it is left to the confirmation unless something else was seen to be faster.
        let or_recipe = |(at, (best, recipe)): (usize, (Configuration, Configuration))| {
            if best.is_default() && !project.has_failed(at, recipe) { recipe } else { best }
        };
        Ok(settings::cheapest(&choices, &costs).into_iter().zip(with_rank(0)).enumerate().map(or_recipe).collect())
    }

    /// Later runs of the original may show that none of its output is stable. Recipes then replace the settings.
    fn confirm(&mut self, proposed: &mut Choice) -> Result<Confirmed, Error> {
        loop {
            let project = &self.project;
            let has_settings = |it: &Configuration| it.flags != Default::default();
            let is_checked =
                |choice: &Choice| !choice.iter().any(has_settings) || project.reference.has_stable_output();
            if is_checked(proposed) {
                let confirmed = confirm::confirm(project, proposed, confirm::deadline(self.end, self.interrupt))?;
                if is_checked(&confirmed.choice) {
                    return Ok(confirmed);
                }
            }
            let winners = project.everywhere(Configuration { recipe: Some(0), ..Default::default() });
            for (it, winner) in proposed.iter_mut().zip(winners).filter(|(it, _)| has_settings(it)) {
                *it = Configuration { recipe: it.recipe.or(winner.recipe), ..winner };
            }
            self.warn_of_unstable_output();
        }
    }

    /// Why a run with no gain does not show that an earlier one's gain is gone. It completes "this run ...".
    fn shortfall(&self, confirmed: &Confirmed) -> Option<&'static str> {
        match confirmed.whole {
            Ok(_) => None,
            Err(_) if self.interrupt.is_raised() => Some("was interrupted before it found a gain"),
            Err(_) if !self.log.defects.is_empty() => Some("had variants that failed, and found no gain"),
            Err(_) if self.searched.is_empty() && !self.declined.is_empty() => {
                Some("searched no nest, and found no gain")
            }
            Err(_) => None,
        }
    }

    fn changed_files(&self, choice: &Choice) -> Result<Vec<TreeFile<'_>>, Error> {
        let (project, mut changed) = (&self.project, Vec::new());
        for (at, file) in project.files.iter().enumerate() {
            let Some(recipe) = project.recipe(at, choice) else { continue };
            let is_header = !project.baseline.is_source_of(file.unit, file);
            changed.push(TreeFile {
                path: &file.path,
                source: &file.text,
                text: project.text(at, choice)?,
                recipe: recipe.to_string(),
                unit: is_header.then(|| &*project.baseline.build.units[file.unit].source),
            });
        }
        Ok(changed)
    }

    fn report(
        mut self,
        out_dir: &Path,
        proposed: &Choice,
        confirmed: &Confirmed,
        written: &crate::output::Written,
    ) -> TunedProject {
        let whole = confirmed.whole.as_ref().ok();
        let seconds_before = whole.map_or(self.project.reference.first_run.seconds, |it| it.original_seconds);
        let program_speedup = whole.map_or(Speedup::NONE, |it| it.speedup);
        self.settle_regions(proposed, confirmed);
        let (functions, declined) = self.account(proposed, confirmed, seconds_before);
        let check = match whole.is_none_or(|it| it.is_identical) {
            true if self.project.reference.unchecked_warning().is_some() => {
                "the same status, output and files, but for what differs between runs of the original"
            }
            true => "the same status, output and files",
            false => "each nest within its tolerance; the rounding changes what the program prints or writes",
        };
        TunedProject {
            out_dir: out_dir.into(),
            report: None,
            changed: whole.is_some(),
            files: written.files.clone(),
            patch: written.patch.clone(),
            check: check.into(),
            program_speedup,
            seconds_before,
            seconds_after: seconds_before / program_speedup.estimate,
            functions,
            regions: self.searched.into_iter().map(|searched| searched.report).collect(),
            declined,
            evaluations: self.counts.evaluations,
            reused: self.counts.reused,
            seconds: self.started.elapsed().as_secs_f64(),
            interrupted: self.interrupt.is_raised(),
            defects: self.log.defects,
            warnings: self.log.warnings,
        }
    }

    fn pass_on_warnings(&mut self) {
        self.project.take_warnings().into_iter().for_each(|warning| self.log.warn(warning));
    }
}

/// As a shell would take it.
fn command_line() -> String {
    let words: Vec<_> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    shlex::try_join(["nestune"].into_iter().chain(words.iter().map(String::as_str))).unwrap_or_default()
}
