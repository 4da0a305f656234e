//! Hands each command to the tuner, and its answer to the console.

use std::fs;
use std::path::Path;

use nestune_transform::Recipe;
use nestune_tuner::{Input, Interrupt, Landscape, Replaying, StrategyName, Tuned, Tuning, default_output};
use serde::Serialize;

use crate::arguments::Command;
use crate::console::{Console, complain, diagnostic};
use crate::failure::{Failure, Status};
use crate::progress::Progress;
use crate::signals::interrupt;
use crate::{print, standard_input};

pub fn run(command: Command, console: Console) -> Result<Status, Failure> {
    match command {
        Command::Tune { file, others, output, source, search, arguments } => {
            let output = output.unwrap_or_else(|| default_output(&file));
            let (input, further_sizes) = source.input_at_several_sizes(file, others)?;
            let tuning = search.tuning(arguments, further_sizes)?;
            let tuned = tune(&input, &tuning, &output, &interrupt()?)?;
            console.result(&tuned, &print::tuned(&tuned, tuning.code_size))?;
        }
        Command::Batch { folder, out_dir, source, search } => {
            let (input, further_sizes) = source.input_at_several_sizes(folder, Vec::new())?;
            return batch(&input, &out_dir, &search.tuning(Vec::new(), further_sizes)?, console);
        }
        Command::Explain { file, source } => {
            let explanation = nestune_tuner::explain(&source.input(file, Vec::new())?)?;
            console.result(&explanation, &print::explanation(&explanation))?;
        }
        Command::Apply { file, recipe, output, source } => {
            let output = output.unwrap_or_else(|| default_output(&file));
            let applied = nestune_tuner::apply(&source.input(file, Vec::new())?, &read_recipe(&recipe)?, &output)?;
            console.result(&applied, &print::applied(&applied))?;
        }
        Command::Variants { file, sample, seed, out_dir, source } => {
            let drawn = nestune_tuner::variants(&source.input(file, Vec::new())?, sample.get(), seed, &out_dir)?;
            drawn.declined.iter().for_each(diagnostic);
            if drawn.variants.len() < sample.get() {
                diagnostic(format_args!("note: only {} distinct variants were found", drawn.variants.len()));
            }
            console.result(&drawn, &print::variants(&drawn))?;
        }
        Command::Sweep { file, others, output, source, sweep, arguments } => {
            let (input, sweeping) = (source.input(file, others)?, sweep.sweeping(arguments));
            let progress = Progress::start(&input.file, sweeping.budget);
            let swept = nestune_tuner::sweep(&input, &sweeping, &output, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            console.result(&swept, &print::swept(&swept))?;
        }
        Command::Explore { file, others, out_dir, source, explore, arguments } => {
            let (input, copy) = (source.program(file, others)?, standard_input::copy(explore.stdin.as_deref())?);
            let exploring = explore.exploring(arguments, copy.as_deref().map(Path::to_owned))?;
            let progress = Progress::start(&input.file, Some(exploring.budget));
            let explored =
                nestune_tuner::explore(&input, &exploring, &out_dir, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            explored.declined.iter().for_each(diagnostic);
            console.result(&explored, &print::explored(&explored))?;
        }
        Command::Train { folder, output, source, train } => {
            let (corpus, training) = (source.program(folder, Vec::new())?, train.training());
            let progress = Progress::start(&corpus.file, None);
            let trained =
                nestune_tuner::train(&corpus, &training, &output, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            console.result(&trained, &print::trained(&trained))?;
        }
        Command::Bind { file, output, source } => {
            let output = output.unwrap_or_else(|| file.with_extension("rs"));
            let bound = nestune_tuner::bind(&source.input(file, Vec::new())?, &output)?;
            bound.declined.iter().for_each(diagnostic);
            console.result(&bound, &[bound.to_string()])?;
        }
        Command::Replay { strategy, .. } if strategy.method().name == StrategyName::Tree => {
            return Err(Failure::new(Status::WrongUsage, "a landscape has no times for the configurations of a tree"));
        }
        Command::Replay { landscape, evals, runs, strategy } => {
            let replaying = Replaying {
                method: strategy.method(),
                evaluations: evals.get(),
                runs: runs.into(),
                first_seed: strategy.seed,
            };
            let replayed = nestune_tuner::replay(&Landscape::read(&landscape)?, replaying);
            console.result(&replayed, &print::replayed(&replayed))?;
        }
    }
    Ok(Status::Done)
}

fn tune(input: &Input, tuning: &Tuning, output: &Path, interrupt: &Interrupt) -> Result<Tuned, Failure> {
    let progress = Progress::start(&input.file, Some(tuning.budget));
    let tuned = nestune_tuner::tune(input, tuning, output, interrupt, &|event| progress.show(event))?;
    drop(progress);
    tuned.declined.iter().for_each(diagnostic);
    Ok(tuned)
}

#[derive(Default, Serialize)]
struct Batch {
    changed: usize,
    unchanged: usize,
    nothing_to_tune: usize,
    failed: usize,
    /// Files that Ctrl-C kept from being started.
    skipped: usize,
    files: Vec<BatchEntry>,
}

#[derive(Serialize)]
struct BatchEntry {
    input: String,
    #[serde(flatten)]
    result: BatchResult,
}

#[derive(Serialize)]
#[serde(untagged)]
enum BatchResult {
    Tuned(Box<Tuned>),
    Failed(Failure),
}

/// The `file` of `all` is the folder.
fn batch(all: &Input, out_dir: &Path, tuning: &Tuning, console: Console) -> Result<Status, Failure> {
    let folder = &all.file;
    let files = nestune_tuner::batch_files(folder, out_dir)?;
    if files.is_empty() {
        return Err(Failure::new(Status::NothingToTune, format!("there is no C file under {}", folder.display())));
    }
    let interrupt = interrupt()?;
    let mut batch = Batch::default();
    for file in files.iter().take_while(|_| !interrupt.is_raised()) {
        let input = Input { file: file.input.clone(), shares_options: true, ..all.clone() };
        let result = match tune(&input, tuning, &file.output, &interrupt) {
            Ok(tuned) => {
                *if tuned.changed { &mut batch.changed } else { &mut batch.unchanged } += 1;
                console.text(&print::tuned(&tuned, tuning.code_size))?;
                BatchResult::Tuned(Box::new(tuned))
            }
            Err(failure) => {
                let is_empty = failure.status == Status::NothingToTune;
                *if is_empty { &mut batch.nothing_to_tune } else { &mut batch.failed } += 1;
                complain(&failure);
                if !is_empty {
                    diagnostic(format_args!("note: {} failed; going on", file.input.display()));
                }
                BatchResult::Failed(failure)
            }
        };
        batch.files.push(BatchEntry { input: file.input.display().to_string(), result });
    }
    batch.skipped = files.len() - batch.files.len();
    let Batch { changed, unchanged, nothing_to_tune, failed, skipped, .. } = batch;
    let mut totals =
        format!("{changed} faster, {unchanged} with no gain, {nothing_to_tune} with nothing to tune, {failed} failed");
    if skipped > 0 {
        totals += &format!(", {skipped} not started");
    }
    console.result(&batch, &[totals])?;
    Ok(if failed + skipped > 0 { Status::Failed } else { Status::Done })
}

fn read_recipe(argument: &str) -> Result<Recipe, Failure> {
    let text = match argument.strip_prefix('@') {
        Some(path) => fs::read_to_string(path)
            .map_err(|error| Failure::new(Status::Failed, format!("cannot read the recipe {path}: {error}")))?,
        None => argument.to_owned(),
    };
    text.parse().map_err(|error| Failure::new(Status::WrongUsage, format!("the recipe is malformed: {error}")))
}
