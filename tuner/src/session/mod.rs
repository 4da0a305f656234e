//! A tuning session: one file, from its source to its tuned copy.

mod bench;
mod budget;
mod confirm;
mod region;
mod rehearsal;
mod results;
mod stages;
mod subject;

use std::path::Path;

use nestune_harness::Agreement;
use nestune_transform::{Fp, Recipe, Region, RegionName, Step};

use crate::analysis::Analysis;
use crate::output::Destination;
use crate::report::{Defect, Event, Refusal, Speedup, Tuned, to_json};
use crate::search::Journal;
use crate::{Error, Input, Interrupt, Tuning, deep_stack};
use budget::Budget;
use region::{Contest, Unsearched};
use subject::{Hot, Subject};

/// Searches the input's hot regions and writes `output`, which is a plain copy if nothing gained.
pub fn tune(
    input: &Input,
    tuning: &Tuning,
    output: &Path,
    interrupt: &Interrupt,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Tuned, Error> {
    let budget = Budget::start(tuning.budget);
    interrupt.set_patient(false);
    let tuned = deep_stack::run(|| {
        let analysis = &Analysis::cancellable(input, interrupt.cancel())?;
        let log = Log { listener, defects: Vec::new(), warnings: Vec::new() };
        let declined = analysis.declined();
        Session { input, tuning, analysis, interrupt, budget, log, declined, evaluations: 0, reused: 0 }.run(output)
    });
    // A cancelled compiler can look like any other failure.
    tuned.map_err(|error| if interrupt.cancel().is_cancelled() { Error::Interrupted } else { error })
}

struct Session<'a> {
    input: &'a Input,
    tuning: &'a Tuning,
    analysis: &'a Analysis,
    interrupt: &'a Interrupt,
    budget: Budget,
    log: Log<'a>,
    declined: Vec<Refusal>,
    evaluations: usize,
    reused: usize,
}

impl Session<'_> {
    fn run(mut self, output: &Path) -> Result<Tuned, Error> {
        self.check_settings()?;
        let destination = Destination::new(output, self.input)?; // Before the long work, which it could waste.
        let results = self.results()?;
        let (subject, hot) = self.profile()?;
        let mut contests = self.search_all(&subject, hot, &results.journal)?;
        self.confirm(&subject, &mut contests)?;

        let (program, recipe) = (&self.analysis.program, self.winning_recipe(&contests));
        destination.write(&program.rewrite(&recipe, self.analysis.settings)?)?;
        let (input, listener) = (self.input, self.log.listener);
        let tuned = self.report(output, &recipe, contests);
        let json = to_json(&tuned).unwrap_or_default();
        if let Err(error) = Destination::new(&results.report, input).and_then(|report| report.write(json.as_bytes())) {
            listener(Event::Warning(&error.to_string()));
        }
        Ok(tuned)
    }

    fn check_settings(&self) -> Result<(), Error> {
        let Analysis { settings, compiler, .. } = self.analysis;
        if !self.analysis.can_run() {
            let isa = settings.isa;
            return Err(Error::Usage(format!("this machine cannot run {isa} code, so it cannot tune for that target")));
        }
        if settings.fp == Fp::Exact && compiler.fuses() {
            return Err(Error::Usage(
                "with these flags the compiler fuses multiply-adds where it likes, so --fp exact has no fixed bits to \
                 keep; add -ffp-contract=off to --cflags and to your build, or use --fp fma"
                    .into(),
            ));
        }
        Ok(())
    }

    /// Fails unless at least one region is searched.
    fn search_all(&mut self, subject: &Subject, hot: Vec<Hot>, journal: &Path) -> Result<Vec<Contest>, Error> {
        let mut journal = Journal::open(journal).map_err(|source| Error::Write { path: journal.into(), source })?;
        self.budget.keep(2.0 * subject.build_seconds); // The output is built too, and is the larger file.
        self.budget.divide_among(hot.iter().map(|hot| hot.share));
        let (mut contests, mut shortage) = (Vec::new(), None);
        for hot in hot {
            let (region, seconds) = (&self.analysis.program.regions()[hot.call.region], hot.call.seconds);
            if self.interrupt.is_raised() {
                self.declined.push(Refusal::new(region, "interrupted before its turn", "the same command resumes"));
            } else if self.tuning.evaluations.is_some_and(|limit| self.evaluations >= limit) {
                self.declined.push(Refusal::new(region, "no evaluations were left for it", "raise --evals"));
            } else {
                match self.search(subject, hot, &mut journal)? {
                    Ok(contest) => contests.push(contest),
                    Err(Unsearched::Declined(refusal)) => self.declined.push(refusal),
                    Err(Unsearched::NoTime(enough)) => {
                        let refusal = Refusal::no_time(region, seconds, enough);
                        shortage.get_or_insert_with(|| refusal.clone());
                        self.declined.push(refusal);
                    }
                }
            }
        }
        self.declined.sort_by_key(|refusal| (refusal.place.line, refusal.place.column));
        match shortage {
            _ if !contests.is_empty() => Ok(contests),
            _ if self.interrupt.is_raised() => Err(Error::Interrupted),
            Some(Refusal { place, cause, help }) => {
                Err(Error::BudgetTooSmall { cause: format!("{place}: {cause}"), help: help.unwrap_or_default() })
            }
            None => Err(Error::NothingToTune { file: self.input.file.clone(), reasons: self.declined.clone() }),
        }
    }

    fn report(self, output: &Path, recipe: &Recipe, mut contests: Vec<Contest>) -> Tuned {
        contests.sort_by_key(|contest| contest.hot.call.region);
        let gain = |Contest { hot, report, .. }: &Contest| {
            (hot.seconds, report.speedup.filter(|_| report.changed).unwrap_or(Speedup::NONE))
        };
        Tuned {
            output: output.into(),
            changed: contests.iter().any(|contest| contest.report.changed),
            recipe: recipe.to_string(),
            arithmetic: self.analysis.arithmetic(),
            check: agreement(self.analysis.settings.fp).to_string(),
            speedup: Speedup::combined(&contests.iter().map(gain).collect::<Vec<_>>()),
            evaluations: self.evaluations,
            reused: self.reused,
            seconds: self.budget.spent(),
            interrupted: self.interrupt.is_raised(),
            regions: contests.into_iter().map(|contest| contest.report).collect(),
            declined: self.declined,
            defects: self.log.defects,
            warnings: self.log.warnings,
        }
    }

    fn recipe(&self, sections: Vec<(RegionName, Vec<Step>)>) -> Recipe {
        Recipe::new(self.analysis.settings, sections)
    }

    fn agreement(&self, region: &Region) -> Agreement {
        agreement(if region.has_floating_point() { self.analysis.settings.fp } else { Fp::Exact })
    }
}

fn agreement(fp: Fp) -> Agreement {
    match fp {
        Fp::Exact => Agreement::Exact,
        Fp::Fma => Agreement::Fused,
        Fp::Fast => Agreement::Reordered,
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
        (self.listener)(Event::Warning(&warning));
        self.warnings.push(warning);
    }

    fn defect(&mut self, defect: Defect) {
        (self.listener)(Event::Defect(&defect));
        self.defects.push(defect);
    }
}
