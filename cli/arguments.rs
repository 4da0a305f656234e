//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use nestune_harness::Toolchain;
use nestune_transform::{Fp, Isa};
use nestune_tuner::strategy::StrategyName;
use nestune_tuner::{Input, Resources, Target, Tuning};

/// Replaces the hot loop nests of a C file with faster ones: proved legal, checked, and measured on this machine.
#[derive(Parser)]
#[command(name = "nestune", version, after_help = EXIT_STATUSES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Print the result, or the error, as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

const EXIT_STATUSES: &str =
    "Exit status: 0 output written (also with no gain), 1 failure, 2 wrong usage, 3 nothing to tune.";

#[derive(Subcommand)]
pub enum Command {
    /// Search for the fastest version of a file, and write it
    Tune {
        /// The file to tune
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// Other files of the program, linked with it
        #[arg(value_name = "OTHER.c")]
        others: Vec<PathBuf>,
        /// Where to write the result [default: NAME.tuned.c beside the input]
        #[arg(short, long, value_name = "OUT.c")]
        output: Option<PathBuf>,
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        search: Search,
        /// Arguments for the file's own `main`
        #[arg(last = true, value_name = "PROGRAM ARGS")]
        arguments: Vec<OsString>,
    },
    /// Tune every C file under a folder
    Batch {
        /// The folder, searched recursively
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Where to write the tuned files, under the same relative names
        #[arg(long, value_name = "DIR")]
        out_dir: PathBuf,
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        search: Search,
    },
    /// Show a file's regions, dependences, search space and refusals; runs nothing
    Explain {
        /// The file to analyse
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        #[command(flatten)]
        source: Source,
    },
    /// Transform a file by a recipe, with no timing
    Apply {
        /// The file to transform
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// The recipe, or @ and the name of a file that holds it
        #[arg(long, value_name = "TEXT|@FILE")]
        recipe: String,
        /// Where to write the result [default: NAME.tuned.c beside the input]
        #[arg(short, long, value_name = "OUT.c")]
        output: Option<PathBuf>,
        #[command(flatten)]
        source: Source,
    },
    /// Write legal variants of a file, drawn from the search space; runs nothing
    Variants {
        /// The file to transform
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// How many variants to write
        #[arg(long, value_name = "N", default_value = "12")]
        sample: NonZeroUsize,
        /// The same seed draws the same variants
        #[arg(long, value_name = "S", default_value_t = 0)]
        seed: u64,
        /// Where to write them
        #[arg(long, value_name = "DIR")]
        out_dir: PathBuf,
        #[command(flatten)]
        source: Source,
    },
}

/// How a file is read and built, and what code is made for it.
#[derive(Args)]
#[command(next_help_heading = "Source and target")]
pub struct Source {
    /// Take only the nests of this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// The value of an integer parameter, for a file with no `main`; repeat it, or separate with commas
    #[arg(long = "size", value_name = "NAME=N", value_delimiter = ',', value_parser = size)]
    sizes: Vec<(String, i64)>,
    /// Search this folder for headers
    #[arg(short = 'I', value_name = "DIR")]
    includes: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Link with this library
    #[arg(short = 'l', value_name = "LIBRARY")]
    libraries: Vec<String>,
    /// The C compiler [default: $CC, else cc]
    #[arg(long, value_name = "COMMAND")]
    cc: Option<String>,
    /// The flags that the file is built with
    #[arg(long, value_name = "FLAGS", default_value = "-O2", allow_hyphen_values = true)]
    cflags: String,
    /// exact: the same bits; fma: multiply-adds may fuse; fast: sums may be reordered too
    /// [default: exact, or fma if the flags already fuse]
    #[arg(long, value_name = "MODE")]
    fp: Option<Fp>,
    /// The vector unit to write for: native, portable, sse2, avx2, avx512 or neon
    #[arg(long, value_name = "ISA", default_value = "native", value_parser = target)]
    target: Target,
    /// Share loops among this many threads; the output must then be built with -fopenmp to gain from them
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1024))]
    threads: u32,
    /// The most memory that a tuned region may allocate in a call; 0 for none
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u64).range(..=1 << 50))]
    max_scratch: Option<u64>,
}

#[derive(Args)]
#[command(next_help_heading = "Search")]
pub struct Search {
    /// Wall time for each file, everything included: 90s, 5m, 1h30m
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = budget)]
    budget: Duration,
    /// Stop after this many evaluations, if the budget lasts
    #[arg(long, value_name = "N")]
    evals: Option<NonZeroUsize>,
    /// How points are chosen
    #[arg(long, value_name = "NAME", default_value_t)]
    strategy: StrategyName,
    /// Seeds the strategy's random choices
    #[arg(long, value_name = "S", default_value_t = 0)]
    seed: u64,
    /// Where journals and reports are kept
    #[arg(long, value_name = "DIR", default_value = "nestune-results")]
    results: PathBuf,
}

impl Source {
    pub fn input(&self, file: PathBuf, others: Vec<PathBuf>) -> Input {
        let toolchain = Toolchain {
            cc: self.cc.clone(),
            cflags: self.cflags.clone(),
            includes: self.includes.clone(),
            defines: self.defines.clone(),
            libraries: self.libraries.clone(),
        };
        let (functions, sizes) = (self.functions.clone(), self.sizes.clone());
        let resources = Resources { threads: self.threads, most_scratch: self.max_scratch };
        Input { others, resources, functions, sizes, toolchain, fp: self.fp, target: self.target, ..Input::new(file) }
    }
}

impl Search {
    pub fn tuning(&self, arguments: Vec<OsString>) -> Tuning {
        Tuning {
            arguments,
            budget: self.budget,
            evaluations: self.evals.map(NonZeroUsize::get),
            strategy: self.strategy,
            seed: self.seed,
            results: self.results.clone(),
        }
    }
}

fn size(text: &str) -> Result<(String, i64), String> {
    let (name, value) =
        text.split_once('=').filter(|(name, _)| !name.trim().is_empty()).ok_or("write it like n=512")?;
    let value = value.trim().parse().map_err(|error| format!("`{value}` is not an integer: {error}"))?;
    Ok((name.trim().into(), value))
}

fn target(text: &str) -> Result<Target, &'static str> {
    match text {
        "native" => Ok(Target::Native),
        _ => text.parse::<Isa>().map(Target::Isa).or(Err("expected native, portable, sse2, avx2, avx512 or neon")),
    }
}

fn budget(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    let budget = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).map_err(|error| error.to_string())?,
        Err(_) => humantime::parse_duration(text).map_err(|error| format!("{error}; write it like 90s or 5m"))?,
    };
    if budget.is_zero() || budget > YEAR {
        return Err("it must be more than zero and at most a year".into());
    }
    Ok(budget)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_reach_the_input_and_the_search() {
        let line = "nestune tune a.c b.c -DN=4 -I inc -lm --size n=8,m=9 --cflags '-O3 -DS=\"a b\"' --cc 'env gcc' \
                    --budget 1m30s -- --json";
        let arguments = Arguments::parse_from(shlex::split(line).unwrap());
        assert!(!arguments.json);
        let Command::Tune { file, others, source, search, arguments, .. } = arguments.command else { panic!() };
        let (input, tuning) = (source.input(file, others), search.tuning(arguments));
        assert_eq!(input.sizes, [("n".into(), 8), ("m".into(), 9)]);
        let toolchain = input.toolchain;
        assert_eq!([toolchain.cc.unwrap(), toolchain.cflags], ["env gcc", "-O3 -DS=\"a b\""]);
        assert_eq!([toolchain.defines, toolchain.libraries], [["N=4"], ["m"]]);
        assert_eq!((tuning.budget.as_secs(), tuning.arguments), (90, vec!["--json".into()]));
    }
}
