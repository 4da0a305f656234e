//! Hands each command to the tuner, and its answer to the console.

use std::fs;
use std::path::Path;

use clap::ArgMatches;
use nestune_transform::Recipe;
use nestune_tuner::batch::run_slurm_task;
use nestune_tuner::{Error, Input, Landscape, RecipeFile, Replaying, StrategyName, default_output};
use same_file::is_same_file;

use crate::arguments::Command;
use crate::console::{Console, diagnostic};
use crate::failure::{Failure, Status};
use crate::options::TuneOptions;
use crate::progress::Progress;
use crate::signals::{interrupt, obey_batch};
use crate::{batch, completions, manual, print, standard_input};

/// `matches` are what the command was read from.
pub fn run(command: Command, matches: &ArgMatches, console: Console) -> Result<Status, Failure> {
    match command {
        Command::Tune(options) => tune(options, console)?,
        Command::Batch { options, search, cluster, .. } => {
            return batch::run(options, cluster, &search.results, matches, console);
        }
        Command::SlurmTask { plan, index } => run_slurm_task(&plan, index, &interrupt()?)?,
        Command::Completions { shell } => console.bytes(&mut &completions::script(shell)[..])?,
        Command::Man { out_dir: None } => console.bytes(&mut &manual::page()?[..])?,
        Command::Man { out_dir: Some(folder) } => manual::write_pages(&folder)?,
        Command::Explain { file, source } => {
            let explanation = nestune_tuner::explain(&source.input(file, Vec::new())?)?;
            console.result(&explanation, &print::explanation(&explanation))?;
        }
        Command::Apply { file, recipe, output, source } => {
            let output = output.unwrap_or_else(|| default_output(&file));
            let recipe = read_recipe(&recipe, &output)?;
            let applied = nestune_tuner::apply(&source.input(file, Vec::new())?, &recipe, &output)?;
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
            warn_if_unoptimised(&input);
            let progress = Progress::start(&input.file, sweeping.budget);
            let swept = nestune_tuner::sweep(&input, &sweeping, &output, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            console.result(&swept, &print::swept(&swept))?;
        }
        Command::Explore { file, others, out_dir, source, explore, arguments } => {
            let (input, copy) = (source.program(file, others)?, standard_input::copy(explore.stdin.as_deref())?);
            warn_if_unoptimised(&input);
            for prebuilt in &input.prebuilt {
                diagnostic(format_args!("note: {} has other flags, so it is only linked", prebuilt.source.display()));
            }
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

fn tune(mut options: TuneOptions, console: Console) -> Result<(), Failure> {
    let (output, recipe_path) = (options.output.take(), options.save_recipe.take());
    let ((input, tuning), interrupt) = (options.input_and_tuning()?, interrupt()?);
    if tuning.section.is_some() {
        obey_batch(interrupt.clone())?;
    }
    let output = output.unwrap_or_else(|| default_output(&input.file));
    let input = input.with_recorded_flags(&interrupt)?;
    warn_if_unoptimised(&input);
    let recipe_file = recipe_path.map(|path| RecipeFile::new(&path, &input, &output)).transpose()?;
    let progress = Progress::start(&input.file, Some(tuning.budget));
    let tuned = nestune_tuner::tune(&input, &tuning, &output, &interrupt, &|event| progress.show(event))?;
    drop(progress);
    recipe_file.iter().try_for_each(|file| file.write(&tuned.recipe))?;
    tuned.declined.iter().for_each(diagnostic);
    console.result(&tuned, &print::tuned(&tuned, tuning.code_size))
}

/// For the commands that compare times.
fn warn_if_unoptimised(input: &Input) {
    if !input.is_optimised() {
        diagnostic(format_args!(
            "warning: the flags for {} do not optimise, as in a Debug build, so the speedups and the choices will \
             mislead\n  help: take the flags of a Release build, or add -O2 to --cflags",
            input.file.display()
        ));
    }
}

fn read_recipe(argument: &str, output: &Path) -> Result<Recipe, Failure> {
    let text = match argument.strip_prefix('@') {
        Some(path) if is_same_file(path, output).unwrap_or(false) => {
            return Err(Error::OutputIsInput { output: output.into(), input: path.into() }.into());
        }
        Some(path) => fs::read_to_string(path)
            .map_err(|error| Failure::new(Status::Failed, format!("cannot read the recipe {path}: {error}")))?,
        None => argument.to_owned(),
    };
    text.trim_start_matches('\u{feff}').parse().map_err(|error| {
        let help =
            if Path::new(argument).is_file() { "\n  help: to read that file, put @ before its name" } else { "" };
        Failure::new(Status::WrongUsage, format!("the recipe is malformed: {error}{help}"))
    })
}
