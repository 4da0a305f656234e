//! The original program, built with probes, and the regions where it spends its time.

use std::time::Instant;

use nestune_harness::{self as harness, Call, Compiler, Workload};
use nestune_transform::{DriverError, Error as TransformError, Recipe};

use super::Session;
use crate::Error;
use crate::report::{Event, Refusal};

/// In a program, a region is hot if it takes this fraction of the time that all its regions take.
const HOT: f64 = 0.02;
/// With less of the program's time than this in its regions, the user is told not to expect much.
const MOST_OF_IT: f64 = 0.5;

pub(super) struct Subject {
    pub workload: Workload,
    /// The sizes for the generated `main`. `None` if the program has its own.
    driver: Option<Vec<(String, i64)>>,
    pub build_seconds: f64,
    pub run_seconds: f64,
}

pub(super) struct Hot {
    pub call: Call,
    /// Of all its calls.
    pub seconds: f64,
    /// Its fraction of the time of all regions.
    pub share: f64,
}

impl Session<'_> {
    /// Runs the original once. The regions worth searching come hottest first; the others are declined.
    pub(super) fn profile(&mut self) -> Result<(Subject, Vec<Hot>), Error> {
        (self.log.listener)(Event::Profiling);
        let driver = self.driver()?;
        self.analysis.compiler.prepare()?; // Once only, so it is no part of what later builds will take.
        let started = Instant::now();
        let mut workload = self.build(&self.analysis.compiler, &self.recipe(Vec::new()), driver.as_deref())?;
        let build_seconds = started.elapsed().as_secs_f64();
        let profile = workload.profile(self.budget.run_limit()).map_err(too_long)?;
        if profile.exit_code != 0 {
            self.log.warn(format!("the original program exits with status {}", profile.exit_code));
        }

        let total: f64 = profile.regions.values().map(|region| region.seconds).sum();
        let takes_all = driver.is_some() || !self.input.functions.is_empty();
        let mut hot = Vec::new();
        for (index, region) in self.analysis.program.regions().iter().enumerate() {
            let Some(ran) = profile.regions.get(&index) else {
                let help = "give the program arguments, or sizes, with which it does";
                self.declined.push(Refusal::new(region, "this nest never ran", help));
                continue;
            };
            let share = ran.seconds / total.max(f64::MIN_POSITIVE);
            if let Some(declined) = region.unverifiable() {
                self.declined.push(Refusal::from(&declined));
            } else if share < HOT && !takes_all {
                let cause = format!("this nest is not hot: it takes {:.2}% of the time in loops", 100.0 * share);
                let help = format!("`--function {}` tunes it all the same", region.name().function);
                self.declined.push(Refusal::new(region, cause, help));
            } else {
                hot.push(Hot { call: ran.heaviest, seconds: ran.seconds, share });
            }
        }
        hot.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        let covered = hot.iter().map(|hot| hot.seconds).sum::<f64>() / profile.seconds;
        if !takes_all && !hot.is_empty() && covered < MOST_OF_IT {
            let percent = 100.0 * covered;
            self.log.warn(format!("the nests to be tuned take only {percent:.0}% of the program's time"));
        }
        Ok((Subject { workload, driver, build_seconds, run_seconds: profile.seconds }, hot))
    }

    fn driver(&self) -> Result<Option<Vec<(String, i64)>>, Error> {
        let (input, program) = (self.input, &self.analysis.program);
        let file = input.file.display();
        if program.has_main() || self.analysis.compiler.defines_main(&input.others)? {
            if !input.sizes.is_empty() && !input.shares_options {
                return Err(Error::Usage(format!(
                    "--size is for a kernel with no `main`, and {file} is timed on its program's own data; \
                     set its sizes with -D, or with arguments after `--`"
                )));
            }
            return Ok(None);
        }
        if !self.tuning.arguments.is_empty() {
            return Err(Error::Usage(format!("{file} has no `main` to take the arguments after `--`; use --size")));
        }
        let mut sizes = input.sizes.clone();
        while input.shares_options
            && let Err(TransformError::Driver(DriverError::UnknownSize { name, .. })) =
                program.instrumented(&self.recipe(Vec::new()), self.analysis.settings, Some(&sizes))
        {
            sizes.retain(|(size, _)| *size != name);
        }
        Ok(Some(sizes))
    }

    /// The program as `recipe` changes it, with the same probes and data as the original.
    pub(super) fn rebuild(&self, subject: &Subject, compiler: &Compiler, recipe: &Recipe) -> Result<Workload, Error> {
        self.build(compiler, recipe, subject.driver.as_deref())
    }

    fn build(&self, compiler: &Compiler, recipe: &Recipe, driver: Option<&[(String, i64)]>) -> Result<Workload, Error> {
        let text = self.analysis.program.instrumented(recipe, self.analysis.settings, driver)?;
        Ok(compiler.workload(&text, &self.input.others, &self.tuning.arguments)?)
    }
}

fn too_long(error: harness::Error) -> Error {
    match error {
        harness::Error::TooLong { .. } => Error::BudgetTooSmall {
            cause: error.to_string(),
            help: "if it does not hang, raise --budget or give it a smaller problem".into(),
        },
        error => error.into(),
    }
}
