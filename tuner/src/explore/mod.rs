//! Gives each hot function of a whole program its own compiler settings, after Triantafyllis, Vachharajani,
//! Vachharajani and August, "Compiler optimization-space exploration" (2003).

pub(crate) mod estimator;
mod layout;
mod report;
mod seeds;
mod survey;
pub(crate) mod train;
mod tree;
mod walk;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nestune_transform::Dialect;
use serde::Serialize;

use crate::analysis::{Analysis, emulator_warning};
use crate::project::confirm::{self, Confirmed};
use crate::project::{Choice, Configuration, HotFunction, Project, Running, Timer, USUAL_RUNS};
use crate::report::{Event, Place, Speedup};
use crate::results::{Results, keep_report};
use crate::{Error, Input, Interrupt, deep_stack};
use estimator::Estimator;
use layout::{Layout, Placed};
pub use report::{Explored, ExploredFile, ExploredFunction};
pub(crate) use survey::RatioTable;
pub use survey::Survey;
pub(crate) use tree::MOST_NODES;
pub use tree::{Node, Provenance, Tree};
use walk::{Judge, Walk};

/// The fraction of the time that the walk may take, after the profile.
const WALK_SHARE: f64 = 0.7;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Evaluation {
    Estimated,
    Timed,
}

#[derive(Clone, Debug)]
pub struct Exploring {
    pub running: Running,
    pub budget: Duration,
    /// `None` for estimates, unless the compiler is clang.
    pub evaluation: Option<Evaluation>,
    /// `None` for the one that nestune comes with.
    pub tree: Option<Tree>,
    /// Whether to try every configuration of the tree.
    pub is_exhaustive: bool,
    /// The folder for reports.
    pub results: PathBuf,
}

/// Writes the program's sources under `out_folder`. They are plain copies if nothing gained.
pub fn explore(
    input: &Input,
    exploring: &Exploring,
    out_folder: &Path,
    interrupt: &Interrupt,
    listener: &(dyn Fn(Event) + Sync),
) -> Result<Explored, Error> {
    let started = Instant::now();
    interrupt.set_patient(false);
    let explored = deep_stack::run(|| {
        let end = started + exploring.budget;
        listener(Event::Stage("building and profiling the original"));
        let program = &seeds::open(input, &exploring.running, end, interrupt.cancel())?;
        let exploration = Exploration { program, exploring, interrupt, listener, started, end, warnings: Vec::new() };
        // Before the long work, which a refusal would waste.
        let sources = program.sources(input, &exploring.running)?;
        let results = Results::named(&input.file, &program.fingerprint(input, &exploring.running)?, &exploring.results);
        let json = sources.report(&results.path("explore.json"))?;
        let layout = Layout::new(&program.baseline, sources, out_folder)?;
        let explored = exploration.run(&layout, out_folder, input.is_forced)?;
        keep_report(&json, &explored, listener);
        Ok(explored)
    });
    explored.map_err(|error| interrupt.blame(error))
}

struct Exploration<'a> {
    program: &'a Project,
    exploring: &'a Exploring,
    interrupt: &'a Interrupt,
    listener: &'a (dyn Fn(Event) + Sync),
    started: Instant,
    end: Instant,
    warnings: Vec<String>,
}

impl Exploration<'_> {
    fn run(mut self, layout: &Layout, out_folder: &Path, is_forced: bool) -> Result<Explored, Error> {
        let program = self.program;
        if let Some(warning) = emulator_warning(&program.baseline.compiler)? {
            program.warn(warning);
        }
        let tree = self.tree()?;
        let (mut walk, walk_start) = (Walk::new(program, &tree), Instant::now());
        let (evaluation, is_cut_short) = self.walk(&mut walk, &tree)?;
        let walk_seconds = walk_start.elapsed().as_secs_f64();
        let proposed = walk.best_that_builds(self.end.max(Instant::now() + confirm::least_time(program)))?;

        let Confirmed { choice, functions: sampled, whole } = self.confirm(&proposed)?;
        let verdict = whole.map(|whole| (whole.speedup, whole.original_seconds));
        let would_lose = verdict.is_err() && !is_forced && (is_cut_short || self.interrupt.is_raised());
        if let Some(path) = layout.earlier_gain().filter(|_| would_lose) {
            return Err(Error::WouldLoseResult { path: path.into(), cause: "was cut short before it found a gain" });
        }
        let files = self.write(layout, &choice)?;
        self.pass_on_warnings();

        let function = |(at, function): (usize, &HotFunction)| ExploredFunction {
            place: Place::at(function.name(), &function.definition.location),
            share: function.share,
            compilations: walk.costs[at].len(),
            proposed: proposed[at],
            expected_speedup: walk.costs[at].get(&proposed[at]).copied().flatten().map_or(1.0, f64::recip),
            sampled_speedup: sampled[at].map(|speedup| speedup.estimate),
            configuration: choice[at],
        };
        let (speedup, original_seconds) =
            verdict.clone().unwrap_or((Speedup::NONE, program.reference.first_run.seconds));
        Ok(Explored {
            output: out_folder.into(),
            changed: verdict.is_ok(),
            speedup,
            reason: verdict.err(),
            original_seconds,
            evaluation,
            arithmetic: program.analyses.iter().flatten().next().map(Analysis::arithmetic),
            seconds: self.started.elapsed().as_secs_f64(),
            walk_seconds,
            interrupted: self.interrupt.is_raised(),
            functions: program.functions.iter().enumerate().map(function).collect(),
            files,
            declined: program.declined.clone(),
            warnings: self.warnings,
        })
    }

    fn tree(&self) -> Result<Tree, Error> {
        let dialect = self.program.dialect();
        let tree = self.exploring.tree.clone().map_or_else(|| Tree::shipped(dialect), Ok)?;
        if tree.configurations().iter().any(|it| it.flags != it.flags.for_dialect(dialect)) {
            self.program.warn("the tree was trained with another compiler, whose settings are left out".into());
        }
        Ok(if self.exploring.is_exhaustive { tree.flattened() } else { tree })
    }

    /// With whether the budget cut it short.
    fn walk(&mut self, walk: &mut Walk, tree: &Tree) -> Result<(Evaluation, bool), Error> {
        let left = self.end.saturating_duration_since(Instant::now());
        let end = Instant::now() + left.mul_f64(WALK_SHARE).min(left.saturating_sub(confirm::least_time(self.program)));
        let (mut judge, levels) = (self.judge(tree, end)?, tree.levels().count());
        for level in 1..=levels {
            self.announce(&format!("judging level {level} of {levels}"));
            // Timing takes whatever time it is given.
            let turns = if matches!(judge, Judge::Timer(_)) { levels + 1 - level } else { 1 };
            walk.descend(&mut judge, Instant::now() + end.saturating_duration_since(Instant::now()) / turns as u32)?;
            self.interrupt.set_patient(true);
            if Instant::now() >= end {
                self.program.warn("the budget cut the walk of the tree short; raise --budget".into());
            }
            if Instant::now() >= end || self.interrupt.is_raised() {
                break;
            }
        }
        let evaluation = if matches!(judge, Judge::Timer(_)) { Evaluation::Timed } else { Evaluation::Estimated };
        Ok((evaluation, Instant::now() >= end))
    }

    fn judge(&mut self, tree: &Tree, deadline: Instant) -> Result<Judge, Error> {
        let usual = if self.program.dialect() == Dialect::Clang { Evaluation::Timed } else { Evaluation::Estimated };
        if self.exploring.evaluation.unwrap_or(usual) == Evaluation::Estimated {
            self.announce("counting the original's branches");
            let latency = tree.estimator.map_or(0.0, |weights| weights.load_latency);
            let cause = match (Estimator::new(self.program, &[latency], deadline)?, tree.estimator) {
                (Ok(estimator), Some(weights)) => return Ok(Judge::Estimator(estimator, weights)),
                (Ok(_), None) => "the tree has no weights for it".into(),
                (Err(cause), _) => cause,
            };
            self.program.warn(format!("versions are timed, since the estimator cannot be used: {cause}"));
        }
        Ok(Judge::Timer(Timer::new(USUAL_RUNS)))
    }

    fn confirm(&mut self, proposed: &Choice) -> Result<Confirmed, Error> {
        if *proposed != self.program.unchanged() {
            self.pass_on_warnings();
            (self.listener)(Event::Confirming { interrupted: self.interrupt.is_raised() });
        }
        confirm::confirm(self.program, proposed, confirm::deadline(self.end, self.interrupt))
    }

    /// A unit that the profile has not met is copied.
    fn write(&self, layout: &Layout, choice: &Choice) -> Result<Vec<ExploredFile>, Error> {
        let (program, units) = (self.program, 0..layout.sources.len());
        let file = |unit| program.files.iter().position(|file| file.unit == unit);
        let text = |unit| match file(unit) {
            Some(file) => Ok(program.text(file, choice)?),
            None => program.baseline.text(unit).map(Vec::from),
        };
        layout.write(units.map(text).collect::<Result<_, Error>>()?)?;
        let describe = |(unit, Placed { output, .. }): (usize, &Placed)| {
            let recipe = file(unit).and_then(|file| program.recipe(file, choice)).map(|recipe| recipe.to_string());
            ExploredFile { input: program.baseline.build.units[unit].source.clone(), output: output.clone(), recipe }
        };
        Ok(layout.sources.iter().enumerate().map(describe).collect())
    }

    fn announce(&mut self, stage: &str) {
        self.pass_on_warnings();
        (self.listener)(Event::Stage(stage));
    }

    fn pass_on_warnings(&mut self) {
        for warning in self.program.take_warnings() {
            (self.listener)(Event::Warning(&warning));
            self.warnings.push(warning);
        }
    }
}
