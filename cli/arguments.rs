//! The command line.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::builder::PossibleValuesParser;
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;
use nestune_transform::codegen::pass_names;

use crate::examples;
use crate::options::{
    BatchOptions, ClusterOptions, ExploreOptions, Search, Source, Strategy, SweepOptions, TrainOptions, TuneOptions,
};

/// Replaces the hot loop nests of a C file with faster ones: proved legal, checked, and measured on this machine.
#[derive(Parser)]
#[command(name = "nestune", version, after_help = examples::NESTUNE)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,

    /// Print the result, or the error, as one JSON object
    #[arg(long, global = true)]
    pub json: bool,

    /// Let outputs replace files that nestune did not write, or that were edited since
    #[arg(long, global = true)]
    pub force: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Search for the fastest version of a file or of a whole project, and write it
    #[command(after_help = examples::TUNE)]
    Tune(TuneOptions),
    /// Tune every C file under a folder; the same command resumes, and skips what is up to date
    #[command(after_help = examples::BATCH)]
    Batch {
        #[command(flatten)]
        options: BatchOptions,
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        search: Search,
        #[command(flatten)]
        cluster: ClusterOptions,
    },
    /// Show a file's regions, dependences, search space and refusals; runs nothing
    #[command(after_help = examples::EXPLAIN)]
    Explain {
        /// The file to analyse
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// Say what this recipe leaves scalar, or @ and the name of a file that holds it [default: the first to be tried]
        #[arg(long, value_name = "TEXT|@FILE")]
        recipe: Option<String>,
        /// Show the recipe's IR after this pass of the back end
        #[arg(long, value_name = "PASS", value_parser = PossibleValuesParser::new(pass_names()))]
        after: Option<String>,
        /// If the file is a header: a C file that includes it, whose flags are given
        #[arg(long, value_name = "UNIT.c")]
        unit: Option<PathBuf>,
        #[command(flatten)]
        source: Source,
    },
    /// Transform a file by a recipe, with no timing
    #[command(after_help = examples::APPLY)]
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
        /// If the file is a header: a C file that includes it, whose flags are given
        #[arg(long, value_name = "UNIT.c", requires = "output")]
        unit: Option<PathBuf>,
        #[command(flatten)]
        source: Source,
    },
    /// Write legal variants of a file, drawn from the search space; runs nothing
    #[command(after_help = examples::VARIANTS)]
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
    /// Measure every point of a space, and write the landscape; the same command resumes
    #[command(after_help = examples::SWEEP)]
    Sweep {
        /// The file whose hottest nest is measured
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// Other files of the program, linked with it
        #[arg(value_name = "OTHER.c")]
        others: Vec<PathBuf>,
        /// Where to write the landscape
        #[arg(short, long, value_name = "LANDSCAPE")]
        output: PathBuf,
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        sweep: SweepOptions,
        /// Arguments for the file's own `main`
        #[arg(last = true, value_name = "PROGRAM ARGS")]
        arguments: Vec<OsString>,
    },
    /// Run a strategy on a recorded landscape, over many seeds; needs no compiler
    #[command(after_help = examples::REPLAY)]
    Replay {
        /// A file that `sweep` wrote
        #[arg(value_name = "LANDSCAPE")]
        landscape: PathBuf,
        /// Evaluations in each run
        #[arg(long, value_name = "N", default_value = "50")]
        evals: NonZeroUsize,
        /// How many runs, each with the next seed
        #[arg(long, value_name = "N", default_value_t = 50, value_parser = clap::value_parser!(u16).range(1..=10_000))]
        runs: u16,
        #[command(flatten)]
        strategy: Strategy,
    },
    /// Give each hot function of a whole program its own compiler settings, and write the sources
    #[command(after_help = examples::EXPLORE)]
    Explore {
        /// A file of the program
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// Its other files; objects and archives are linked as they are
        #[arg(value_name = "OTHER.c")]
        others: Vec<PathBuf>,
        /// Where to write the sources, under the same relative names
        #[arg(long, value_name = "DIR")]
        out_dir: PathBuf,
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        explore: ExploreOptions,
        /// Arguments for the program
        #[arg(last = true, value_name = "PROGRAM ARGS")]
        arguments: Vec<OsString>,
    },
    /// Build the tree of configurations that `explore` walks, from a folder of programs; the same command resumes
    #[command(after_help = examples::TRAIN)]
    Train {
        /// Each C file in it is a program, and so is each folder of C files
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Where to write the tree
        #[arg(short, long, value_name = "TREE")]
        output: PathBuf,
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        train: TrainOptions,
    },
    /// Write a safe Rust wrapper for a kernel; runs nothing
    #[command(after_help = examples::BIND)]
    Bind {
        /// The file with the kernel: the original, or its tuned copy
        #[arg(value_name = "FILE.c")]
        file: PathBuf,
        /// Where to write the wrapper [default: NAME.rs beside the input]
        #[arg(short, long, value_name = "OUT.rs")]
        output: Option<PathBuf>,
        #[command(flatten)]
        source: Source,
    },
    /// Print a script that completes nestune's commands and options in a shell
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell that will read it
        shell: Shell,
    },
    /// Print the man page, or write one for each command
    #[command(after_help = examples::MAN)]
    Man {
        /// Where to write the pages
        #[arg(long, value_name = "DIR")]
        out_dir: Option<PathBuf>,
    },
    /// What a task of `batch --slurm` runs
    #[command(hide = true)]
    SlurmTask { plan: PathBuf, index: usize },
}

/// The command line without its hidden commands, which completions would offer too.
pub fn public_command() -> clap::Command {
    let all = Arguments::command();
    let bare = clap::Command::new("nestune").version(env!("CARGO_PKG_VERSION")).args(all.get_arguments());
    let bare = bare.about(all.get_about().cloned().unwrap_or_default()).after_help(examples::NESTUNE);
    bare.subcommands(all.get_subcommands().filter(|command| !command.is_hide_set())).disable_help_subcommand(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_reach_the_input_and_the_search() {
        let line = "nestune tune a.c b.c -DN=4 -I inc -lm --size n=8,16,m=9 --cflags '-O3 -DS=\"a b\"' --cc 'env gcc' \
                    --budget 1m30s -- --json";
        let arguments = Arguments::parse_from(shlex::split(line).unwrap());
        assert!(!arguments.json);
        let Command::Tune(tune) = arguments.command else { panic!() };
        let Ok((input, tuning)) = tune.input_and_tuning() else { panic!() };
        assert_eq!(tuning.further_sizes, [[("n".into(), 16), ("m".into(), 9)]]);
        assert_eq!(input.sizes, [("n".into(), 8), ("m".into(), 9)]);
        let toolchain = input.toolchain;
        assert_eq!([toolchain.cc.unwrap(), toolchain.cflags], ["env gcc", "-O3 -DS=\"a b\""]);
        assert_eq!([toolchain.defines, toolchain.libraries], [["N=4"], ["m"]]);
        assert_eq!((tuning.budget.map(|it| it.as_secs()), tuning.arguments), (Some(90), vec!["--json".into()]));
    }
}
