//! The options of `tune`, `sweep` and `replay`.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use nestune_tuner::{CodeSize, Input, Measure, Method, Sizes, StrategyName, Sweeping, Tree, Tuning, Units};

use super::Source;
use crate::failure::{Failure, Status};
use crate::values;

/// What a recorded build says itself.
const BUILDING: [&str; 6] = ["cc", "cflags", "include", "define", "library", "compile_commands"];
const FOR_ONE_FILE: [&str; 7] =
    ["output", "save_recipe", "in_batch", "sizes", "max_code_size", "measure", "measure_command"];

#[derive(Args)]
pub struct TuneOptions {
    /// The file to tune
    #[arg(value_name = "FILE.c", required_unless_present_any = ["build", "compile_commands"])]
    file: Option<PathBuf>,
    /// Other files of the program, linked with it
    #[arg(value_name = "OTHER.c")]
    others: Vec<PathBuf>,
    /// The shell command that builds the project, such as make; it runs once, and the program that it makes follows --
    #[arg(long, value_name = "COMMAND", requires = "out_dir", conflicts_with_all = BUILDING)]
    build: Option<String>,
    /// Tune every hot source and header, and write the changed ones here, with a patch and their recipes
    #[arg(long, value_name = "DIR", conflicts_with_all = FOR_ONE_FILE)]
    pub out_dir: Option<PathBuf>,
    /// Where to write the result [default: NAME.tuned.c beside the input]
    #[arg(short, long, value_name = "OUT.c")]
    pub output: Option<PathBuf>,
    /// Also write the recipe to this file, to commit and to `apply` in a build
    #[arg(long, value_name = "FILE")]
    pub save_recipe: Option<PathBuf>,
    /// The program's standard input; - for nestune's own, which is also the default if that is a file
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// Run for a batch, and write the file's part of its page here
    #[arg(long, hide = true)]
    in_batch: Option<PathBuf>,
    /// Arguments for the program; with --build, the program itself comes first
    #[arg(last = true, value_name = "PROGRAM ARGS")]
    arguments: Vec<OsString>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    search: Search,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Search {
    /// Wall time for each file, everything included: 90s, 5m, 1h30m [default: 60s, or more for a slow program or a project]
    #[arg(long, value_name = "TIME", value_parser = values::budget)]
    budget: Option<Duration>,
    /// Stop after this many evaluations, if the budget lasts
    #[arg(long, value_name = "N")]
    evals: Option<NonZeroUsize>,
    #[command(flatten)]
    strategy: Strategy,
    /// The tree for `--strategy tree`, from `train` [default: the built-in one]
    #[arg(long, value_name = "TREE")]
    tree: Option<PathBuf>,
    #[command(flatten)]
    hot: Hot,
    /// Do not compare the lines of a program's output or text files that hold this text, such as times; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ignore_lines: Vec<String>,
    /// The most machine code that tuning may add to the file: 4096, 16K
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_code_size: Option<u64>,
    /// Minimise the time multiplied by the code size to this power; at 0.1, twice the code must be 7% faster
    #[arg(long, value_name = "W", default_value = "0", value_parser = values::weight)]
    code_size_weight: f64,
    /// Where a variant's cost comes from: time, or cachegrind
    #[arg(long, value_name = "NAME", default_value = "time", value_parser = values::measure)]
    measure: Measure,
    /// A simulator that runs the program put at its end, or at {}, and prints a cycle count last
    #[arg(long, value_name = "COMMAND", conflicts_with = "measure", value_parser = values::measure_command)]
    measure_command: Option<Measure>,
    /// Where journals and reports are kept
    #[arg(long, value_name = "DIR", default_value = "nestune-results")]
    pub results: PathBuf,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Strategy {
    /// How points are chosen: queue, paper, surrogate, random or exhaustive; or, but not in a replay, tree: a quick look
    #[arg(long, value_name = "NAME", default_value_t)]
    strategy: StrategyName,
    /// Do not start from the analytic models' points
    #[arg(long)]
    unseeded: bool,
    /// The samples along each axis in the first grid of `queue` and `paper`
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u8).range(2..=32))]
    grid: u8,
    /// Seeds the strategy's random choices
    #[arg(long, value_name = "S", default_value_t = 0)]
    pub seed: u64,
}

#[derive(Args)]
#[command(next_help_heading = "Sweep")]
pub struct SweepOptions {
    /// Measure only so many points: the models' and then random ones
    #[arg(long, visible_alias = "evals", value_name = "N")]
    sample: Option<NonZeroUsize>,
    /// Hold an axis at one value, as in pad=0; may be repeated
    #[arg(long, value_name = "AXIS=N", value_parser = values::assignment)]
    fix: Vec<(String, i64)>,
    /// Stop after this time, and write the points so far [default: no limit]
    #[arg(long, value_name = "TIME", value_parser = values::budget)]
    budget: Option<Duration>,
    /// The program's standard input; - for nestune's own, which is also the default if that is a file
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// The same seed draws the same points
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Where the journal is kept
    #[arg(long, value_name = "DIR", default_value = "nestune-results")]
    results: PathBuf,
}

#[derive(Args)]
pub struct Hot {
    /// The hot functions are the fewest that have this much of a program's time [default: 90, or 99 for `tune --out-dir`]
    #[arg(long = "hot", value_name = "PERCENT", value_parser = values::percentage)]
    pub cover: Option<f64>,
}

impl TuneOptions {
    /// The input has yet to take its flags from a compilation database.
    pub fn input_and_tuning(self) -> Result<(Input, Tuning), Failure> {
        let missing =
            || Failure::new(Status::WrongUsage, "name the file to tune, or give --out-dir to tune the whole project");
        let (input, further_sizes) = self.source.input_at_several_sizes(self.file.ok_or_else(missing)?, self.others)?;
        let input = Input { shares_options: self.in_batch.is_some(), ..input };
        Ok((input, Tuning { section: self.in_batch, ..self.search.tuning(self.arguments, further_sizes)? }))
    }

    /// For `--out-dir`.
    pub fn project(mut self) -> Result<(Input, Units, Tuning), Failure> {
        let units = match self.build.take() {
            Some(_) if self.arguments.is_empty() || self.file.is_some() => {
                let message = "with --build, list no files; write `--` and then name the program that the build makes, \
                               as in `-- ./app input.dat`";
                return Err(Failure::new(Status::WrongUsage, message));
            }
            Some(command) => {
                self.file = Some(self.arguments.remove(0).into());
                Units::Built(command)
            }
            None if self.file.is_some() => Units::ListedAndDatabase,
            None => {
                self.file = Some("program".into());
                Units::Database
            }
        };
        self.input_and_tuning().map(|(input, tuning)| (input, units, tuning))
    }
}

impl Search {
    fn tuning(&self, arguments: Vec<OsString>, further_sizes: Vec<Sizes>) -> Result<Tuning, Failure> {
        if self.tree.is_some() && self.strategy.strategy != StrategyName::Tree {
            return Err(Failure::new(Status::WrongUsage, "--tree is for `--strategy tree`"));
        }
        Ok(Tuning {
            arguments,
            ignored: self.ignore_lines.clone(),
            budget: self.budget,
            evaluations: self.evals.map(NonZeroUsize::get),
            method: self.strategy.method(),
            seed: self.strategy.seed,
            results: self.results.clone(),
            measure: self.measure_command.as_ref().unwrap_or(&self.measure).clone(),
            code_size: CodeSize { most_bytes: self.max_code_size, weight: self.code_size_weight },
            further_sizes,
            cover: self.hot.cover,
            section: None,
            tree: self.tree.as_deref().map(Tree::read).transpose()?,
        })
    }
}

impl Strategy {
    pub fn method(&self) -> Method {
        Method { name: self.strategy, is_seeded: !self.unseeded, grid: self.grid.into() }
    }
}

impl SweepOptions {
    pub fn sweeping(self, arguments: Vec<OsString>) -> Sweeping {
        let Self { sample, fix, budget, seed, results, .. } = self;
        Sweeping { arguments, budget, sample: sample.map(NonZeroUsize::get), fixed: fix, seed, results }
    }
}
