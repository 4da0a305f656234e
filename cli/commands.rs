//! Hands each command to the tuner, and its answer to the console.

use std::fs;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use nestune_transform::Recipe;
use nestune_tuner::batch::run_slurm_task;
use nestune_tuner::{Input, Landscape, Outputs, Replaying, StrategyName};

use crate::arguments::Command;
use crate::console::{Console, diagnostic};
use crate::failure::{Failure, Status};
use crate::options::TuneOptions;
use crate::progress::Progress;
use crate::signals::{interrupt, obey_batch};
use crate::standard_input::StandardInput;
use crate::{batch, completions, manual, print};

/// `matches` are what the command was read from.
pub fn run(command: Command, is_forced: bool, matches: &ArgMatches, console: Console) -> Result<Status, Failure> {
    let protected = |mut input: Input| {
        input.also_read.extend(files_read(matches));
        Input { is_forced, ..input }
    };
    match command {
        Command::Tune(mut options) => match options.out_dir.take() {
            Some(out_dir) => tune_project(options, &out_dir, protected, console)?,
            None => tune(options, protected, console)?,
        },
        Command::Batch { options, search, cluster, .. } => {
            return batch::run(options, cluster, &search.results, is_forced, matches, console);
        }
        Command::SlurmTask { plan, index } => run_slurm_task(&plan, index, &interrupt()?)?,
        Command::Completions { shell } => console.bytes(&mut &completions::script(shell)[..])?,
        Command::Man { out_dir: None } => console.bytes(&mut &manual::page()?[..])?,
        Command::Man { out_dir: Some(folder) } => manual::write_pages(&folder, is_forced)?,
        Command::Explain { file, recipe, after, unit, source } => {
            let (recipe, header) =
                (recipe.as_deref().map(read_recipe).transpose()?, unit.is_some().then(|| file.clone()));
            let input = source.input(unit.unwrap_or(file), Vec::new())?;
            let explanation = nestune_tuner::explain(&input, header.as_deref(), recipe.as_ref(), after.as_deref())?;
            console.result(&explanation, &print::explanation(&explanation))?;
        }
        Command::Apply { file, recipe, output, unit, source } => {
            let (recipe, header) = (read_recipe(&recipe)?, unit.is_some().then(|| file.clone()));
            let input = protected(source.input(unit.unwrap_or(file), Vec::new())?);
            let applied = nestune_tuner::apply(&input, header.as_deref(), &recipe, output.as_deref())?;
            console.result(&applied, &print::applied(&applied))?;
        }
        Command::Variants { file, sample, seed, out_dir, source } => {
            let input = protected(source.input(file, Vec::new())?);
            let drawn = nestune_tuner::variants(&input, sample.get(), seed, &out_dir)?;
            drawn.declined.iter().for_each(diagnostic);
            if drawn.variants.len() < sample.get() {
                diagnostic(format_args!("note: only {} distinct variants were found", drawn.variants.len()));
            }
            console.result(&drawn, &print::variants(&drawn))?;
        }
        Command::Sweep { file, others, output, source, sweep, arguments } => {
            let copy = StandardInput::copy(sweep.stdin.as_deref())?;
            let (input, sweeping) = (
                Input { standard_input: copy.path(), ..protected(source.input(file, others)?) },
                sweep.sweeping(arguments),
            );
            warn_if_unoptimised(&input);
            let progress = Progress::start(&input.file, sweeping.budget);
            let swept = nestune_tuner::sweep(&input, &sweeping, &output, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            console.result(&swept, &print::swept(&swept))?;
        }
        Command::Explore { file, others, out_dir, source, explore, arguments } => {
            let (input, copy) =
                (protected(source.program(file, others)?), StandardInput::copy(explore.stdin.as_deref())?);
            let exploring = explore.exploring(arguments, copy.path())?;
            let progress = Progress::start(&input.file, Some(exploring.budget));
            let explored =
                nestune_tuner::explore(&input, &exploring, &out_dir, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            explored.declined.iter().for_each(diagnostic);
            console.result(&explored, &print::explored(&explored))?;
        }
        Command::Train { folder, output, source, train } => {
            let (corpus, training) = (protected(source.program(folder, Vec::new())?), train.training());
            let progress = Progress::start(&corpus.file, None);
            let trained =
                nestune_tuner::train(&corpus, &training, &output, &interrupt()?, &|event| progress.show(event))?;
            drop(progress);
            console.result(&trained, &print::trained(&trained))?;
        }
        Command::Bind { file, output, source } => {
            let bound = nestune_tuner::bind(&protected(source.input(file, Vec::new())?), output.as_deref())?;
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

/// The files that options name for reading, and standard input.
fn files_read(matches: &ArgMatches) -> Vec<PathBuf> {
    let paths =
        ["tree", "stdin"].into_iter().filter_map(|option| matches.try_get_one::<PathBuf>(option).ok()?.cloned());
    let recipe = matches.try_get_one::<String>("recipe").ok().flatten().and_then(|recipe| recipe.strip_prefix('@'));
    paths.chain(recipe.map(PathBuf::from)).chain(["/dev/stdin".into()]).collect()
}

fn tune(mut options: TuneOptions, protected: impl Fn(Input) -> Input, console: Console) -> Result<(), Failure> {
    let (output, recipe) = (options.output.take(), options.save_recipe.take());
    let copy = StandardInput::copy(options.stdin.as_deref())?;
    let ((input, tuning), interrupt) = (options.input_and_tuning()?, interrupt()?);
    if tuning.section.is_some() {
        obey_batch(interrupt.clone())?;
    }
    let input = Input { standard_input: copy.path(), ..protected(input.with_recorded_flags(&interrupt)?) };
    warn_if_unoptimised(&input);
    let outputs = Outputs { tuned: output.as_deref(), recipe: recipe.as_deref() };
    let progress = Progress::start(&input.file, tuning.budget);
    let tuned = nestune_tuner::tune(&input, &tuning, outputs, &interrupt, &|event| progress.show(event))?;
    drop(progress);
    tuned.declined.iter().for_each(diagnostic);
    console.result(&tuned, &print::tuned(&tuned, tuning.code_size))
}

fn tune_project(
    options: TuneOptions,
    out_dir: &Path,
    protected: impl Fn(Input) -> Input,
    console: Console,
) -> Result<(), Failure> {
    let copy = StandardInput::copy(options.stdin.as_deref())?;
    let (input, units, tuning) = options.project()?;
    let input = Input { standard_input: copy.path(), ..protected(input) };
    let progress = Progress::start(&input.file, tuning.budget);
    let tuned =
        nestune_tuner::tune_project(&input, &units, &tuning, out_dir, &interrupt()?, &|event| progress.show(event))?;
    drop(progress);
    console.result(&tuned, &[nestune_report::project_summary(&tuned)])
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

fn read_recipe(argument: &str) -> Result<Recipe, Failure> {
    let text = match argument.strip_prefix('@') {
        Some(path) => fs::read_to_string(path)
            .map_err(|error| Failure::new(Status::Failed, format!("cannot read the recipe {path}: {error}")))?,
        None => argument.to_owned(),
    };
    let text = text.trim_start_matches('\u{feff}');
    let recipe = text.parse().map_err(|error| {
        let help =
            if Path::new(argument).is_file() { "\n  help: to read that file, put @ before its name" } else { "" };
        Failure::new(Status::WrongUsage, format!("the recipe is malformed: {error}{help}"))
    })?;
    // A file that was cut short, or a variable that was not set, must not pass for a result.
    if Recipe::is_blank(text) {
        let name = argument.strip_prefix('@').map_or(String::new(), |path| format!(" {path}"));
        let help = "to copy the source, give the recipe `v1`";
        return Err(Failure::new(Status::WrongUsage, format!("the recipe{name} is empty\n  help: {help}")));
    }
    Ok(recipe)
}
