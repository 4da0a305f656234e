//! The groups of options that commands share.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use nestune_harness::{Caches, Toolchain};
use nestune_transform::Fp;
use nestune_tuner::{
    CodeSize, Evaluation, Exploring, Input, Interrupt, Measure, Method, Resources, Running, Sizes, SpaceName,
    StrategyName, Sweeping, Target, Training, Tree, Tuning,
};

use crate::failure::{Failure, Status};
use crate::values::{self, SizeLists};

#[derive(Args)]
pub struct TuneOptions {
    /// The file to tune
    #[arg(value_name = "FILE.c")]
    file: PathBuf,
    /// Other files of the program, linked with it
    #[arg(value_name = "OTHER.c")]
    others: Vec<PathBuf>,
    /// Where to write the result [default: NAME.tuned.c beside the input]
    #[arg(short, long, value_name = "OUT.c")]
    pub output: Option<PathBuf>,
    /// Also write the recipe to this file, to commit and to `apply` in a build
    #[arg(long, value_name = "FILE")]
    pub save_recipe: Option<PathBuf>,
    /// Run for a batch, and write the file's part of its page here
    #[arg(long, hide = true)]
    in_batch: Option<PathBuf>,
    /// Arguments for the file's own `main`
    #[arg(last = true, value_name = "PROGRAM ARGS")]
    arguments: Vec<OsString>,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    search: Search,
}

/// How a file is read and built, and what code is made for it.
#[derive(Args)]
#[command(next_help_heading = "Source and target")]
pub struct Source {
    /// Take only the nests of this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// The value of an integer parameter, for a file with no `main`; repeat it, or separate with commas.
    /// With several values, as in n=64,512, the tuned file picks its version by size
    #[arg(long = "size", value_name = "NAME=N", value_parser = values::size_lists)]
    sizes: Vec<SizeLists>,
    /// Search this folder for headers
    #[arg(short = 'I', id = "include", value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', id = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Link with this library
    #[arg(short = 'l', id = "library", value_name = "LIBRARY")]
    libraries: Vec<String>,
    /// The C compiler [default: $CC, else cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// The flags that the file is built with [default: -O2]
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Option<String>,
    /// Take the compiler and its flags from this compile_commands.json, or from the one in this folder
    #[arg(short = 'p', long, value_name = "PATH")]
    compile_commands: Option<PathBuf>,
    /// Run the programs with this command, such as qemu-aarch64; or on another machine, with ssh://HOST or 'ssh OPTIONS HOST'
    #[arg(long, value_name = "COMMAND")]
    runner: Option<String>,
    /// exact: the same bits; fma: multiply-adds may fuse; fast: sums may be reordered too
    /// [default: exact, or fma if the flags already fuse]
    #[arg(long, value_name = "MODE")]
    fp: Option<Fp>,
    /// The vector unit to write for: native, portable, sse2, avx2, avx512 or neon
    #[arg(long, value_name = "ISA", default_value = "native", value_parser = values::target)]
    target: Target,
    /// Share loops among this many threads; the output must then be built with -fopenmp to gain from them
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1024))]
    threads: u32,
    /// The most memory that a tuned region may allocate in a call; 0 for none
    #[arg(long, value_name = "BYTES", value_parser = values::bytes)]
    max_scratch: Option<u64>,
    /// auto: every transformation; paper: only unrolling, one tile size and padding, in scalar code
    #[arg(long, value_name = "NAME", default_value = "auto", value_parser = values::space)]
    space: SpaceName,
    /// The data caches, first level first, like 32K:8:64,512K:8:64 [default: the target's]
    #[arg(long, value_name = "BYTES:WAYS:LINE,...", value_parser = values::caches)]
    cache: Option<Caches>,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Search {
    /// Wall time for each file, everything included: 90s, 5m, 1h30m
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = values::budget)]
    budget: Duration,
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
    /// The same seed draws the same points
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Where the journal is kept
    #[arg(long, value_name = "DIR", default_value = "nestune-results")]
    results: PathBuf,
}

#[derive(Args)]
pub struct Hot {
    /// The hot functions are the fewest that have this much of a program's time
    #[arg(long = "hot", value_name = "PERCENT", default_value = "90", value_parser = values::percentage)]
    cover: f64,
}

#[derive(Args)]
#[command(next_help_heading = "Exploration")]
pub struct ExploreOptions {
    /// How versions are judged: estimated, from their machine code and a profile; or timed [default: estimated, but timed under clang]
    #[arg(long, value_name = "HOW", value_parser = values::evaluation)]
    evaluate: Option<Evaluation>,
    /// A tree from `train` [default: the built-in one]
    #[arg(long, value_name = "TREE")]
    tree: Option<PathBuf>,
    /// tree: walk one path down the tree; exhaustive: try all its configurations
    #[arg(long, value_name = "NAME", default_value = "tree", value_parser = ["tree", "exhaustive"])]
    strategy: String,
    #[command(flatten)]
    hot: Hot,
    /// Wall time, everything included: 90s, 5m, 1h30m
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = values::budget)]
    budget: Duration,
    /// The program's standard input; - for nestune's own, which is also the default if that is a file
    #[arg(long, value_name = "FILE")]
    pub stdin: Option<PathBuf>,
    /// The exit status with which the program ends when all is well
    #[arg(long, value_name = "N", default_value_t = 0)]
    status: u8,
    /// Do not compare the lines of its output that hold this text, such as times; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ignore_lines: Vec<String>,
    /// Where a copy of the report is kept
    #[arg(long, value_name = "DIR", default_value = "nestune-results")]
    results: PathBuf,
}

#[derive(Args)]
#[command(next_help_heading = "Training")]
pub struct TrainOptions {
    /// The most configurations that a round keeps
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u8).range(1..=32))]
    keep: u8,
    /// The most rounds: single changes, and then combinations of those kept
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The children of each node
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    ways: u8,
    /// The depth of the tree
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=16))]
    levels: u8,
    /// How often each version is run
    #[arg(long, value_name = "N", default_value_t = 9, value_parser = clap::value_parser!(u8).range(1..))]
    runs: u8,
    #[command(flatten)]
    hot: Hot,
    /// Do not compare the lines of output that hold this text, such as times; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ignore_lines: Vec<String>,
    /// Where the journal is kept
    #[arg(long, value_name = "DIR", default_value = "nestune-results")]
    results: PathBuf,
}

impl TuneOptions {
    /// The input has yet to take its flags from a compilation database.
    pub fn input_and_tuning(self) -> Result<(Input, Tuning), Failure> {
        let (input, further_sizes) = self.source.input_at_several_sizes(self.file, self.others)?;
        let input = Input { shares_options: self.in_batch.is_some(), ..input };
        Ok((input, Tuning { section: self.in_batch, ..self.search.tuning(self.arguments, further_sizes)? }))
    }
}

impl Source {
    pub fn input(&self, file: PathBuf, others: Vec<PathBuf>) -> Result<Input, Failure> {
        match self.input_at_several_sizes(file, others)? {
            (input, further) if further.is_empty() => Ok(input.with_recorded_flags(&Interrupt::default())?),
            _ => Err(Failure::new(Status::WrongUsage, "only `tune` and `batch` take several values for one size")),
        }
    }

    /// For a whole program, which sets its own sizes.
    pub fn program(&self, file: PathBuf, others: Vec<PathBuf>) -> Result<Input, Failure> {
        if !self.sizes.is_empty() {
            let message = "--size is for a kernel with no `main`; set a program's sizes with -D or its arguments";
            return Err(Failure::new(Status::WrongUsage, message));
        }
        self.input(file, others)
    }

    /// With the sizes after the first.
    fn input_at_several_sizes(&self, file: PathBuf, others: Vec<PathBuf>) -> Result<(Input, Vec<Sizes>), Failure> {
        let mut sizes =
            values::size_sets(&self.sizes).map_err(|cause| Failure::new(Status::WrongUsage, cause))?.into_iter();
        let usual_flags = if self.compile_commands.is_some() { "" } else { "-O2" };
        let input = Input {
            others,
            compile_commands: self.compile_commands.clone(),
            functions: self.functions.clone(),
            sizes: sizes.next().unwrap_or_default(),
            toolchain: Toolchain {
                cc: self.cc.clone(),
                cflags: self.cflags.as_deref().unwrap_or(usual_flags).into(),
                includes: self.includes.clone(),
                defines: self.defines.clone(),
                libraries: self.libraries.clone(),
                runner: self.runner.clone(),
            },
            fp: self.fp,
            target: self.target,
            resources: Resources { threads: self.threads, most_scratch: self.max_scratch, ..Resources::default() },
            space: self.space,
            caches: self.cache,
            ..Input::new(file)
        };
        Ok((input, sizes.collect()))
    }
}

impl Search {
    fn tuning(&self, arguments: Vec<OsString>, further_sizes: Vec<Sizes>) -> Result<Tuning, Failure> {
        if self.tree.is_some() && self.strategy.strategy != StrategyName::Tree {
            return Err(Failure::new(Status::WrongUsage, "--tree is for `--strategy tree`"));
        }
        Ok(Tuning {
            arguments,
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
        let Self { sample, fix, budget, seed, results } = self;
        Sweeping { arguments, budget, sample: sample.map(NonZeroUsize::get), fixed: fix, seed, results }
    }
}

impl ExploreOptions {
    pub fn exploring(self, arguments: Vec<OsString>, input: Option<PathBuf>) -> Result<Exploring, Failure> {
        Ok(Exploring {
            running: Running {
                arguments,
                input,
                status: self.status,
                ignored: self.ignore_lines,
                cover: self.hot.cover,
                is_in_corpus: false,
            },
            budget: self.budget,
            evaluation: self.evaluate,
            tree: self.tree.as_deref().map(Tree::read).transpose()?,
            is_exhaustive: self.strategy == "exhaustive",
            results: self.results,
        })
    }
}

impl TrainOptions {
    pub fn training(self) -> Training {
        let [keep, rounds, ways, levels, runs] =
            [self.keep, self.rounds, self.ways, self.levels, self.runs].map(usize::from);
        let running = Running { ignored: self.ignore_lines, cover: self.hot.cover, ..Running::default() };
        Training { running, keep, rounds, ways, levels, runs, results: self.results }
    }
}
