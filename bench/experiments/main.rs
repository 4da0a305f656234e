//! Experiments on the search itself.

mod budgets;
mod cost;
mod exploration;
mod markdown;
#[path = "../markers.rs"]
mod markers;
#[path = "../mean.rs"]
mod mean;
mod pictures;
mod tables;
mod trust;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Parser;
use nestune_tuner::{Input, Interrupt, Outputs, Tuned, Tuning};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Each has a sampled landscape, and is used wherever unlike kernels are wanted.
const KERNELS: [&str; 6] = ["sgemm", "conv_layer", "jacobi2d", "cholesky", "fir", "transpose"];

#[derive(Parser)]
enum Experiment {
    /// Replay the recorded landscapes, and rewrite their figures in docs/experiments.md
    Landscapes,
    /// Fit the cost model's constants to recorded landscapes, and test them on others
    Cost,
    /// Explore the programs that the tree was not trained on, and rewrite their figures in docs/experiments.md
    Exploration,
    /// Compare kernels with themselves, half the time under a bursty load; pin it to one core
    FalseGains {
        #[arg(long, default_value_t = 100)]
        comparisons: usize,
    },
    /// Tune, and measure each result again
    Intervals {
        #[arg(long, default_value_t = 20)]
        runs: usize,
        #[arg(long, default_value = "20s", value_parser = humantime::parse_duration)]
        budget: Duration,
    },
    /// Compare what a long budget finds with the first candidate, and with what a short one finds
    Budgets {
        #[arg(default_values = KERNELS)]
        kernels: Vec<String>,
        #[arg(long, default_value = "60s", value_parser = humantime::parse_duration)]
        short: Duration,
        #[arg(long, default_value = "10m", value_parser = humantime::parse_duration)]
        long: Duration,
    },
}

fn kernel(name: &str) -> Input {
    with_gcc(format!("kernels/{name}.c").into())
}

fn with_gcc(file: PathBuf) -> Input {
    let mut input = Input::new(file);
    input.toolchain.cc = Some("gcc".into());
    input
}

fn tune(input: &Input, budget: Duration, seed: u64) -> Result<Tuned> {
    tune_for(input, budget, None, seed)
}

/// With a journal of its own, so that it starts afresh.
fn tune_for(input: &Input, budget: Duration, evaluations: Option<usize>, seed: u64) -> Result<Tuned> {
    let folder = tempfile::tempdir()?;
    let tuning = Tuning { seed, evaluations, ..Tuning::new(budget, folder.path().into()) };
    Ok(nestune_tuner::tune(
        input,
        &tuning,
        Outputs::named(&folder.path().join("tuned.c")),
        &Interrupt::default(),
        &|_| {},
    )?)
}

fn main() -> Result<()> {
    let experiment = Experiment::parse();
    std::env::set_current_dir(Path::new(env!("CARGO_MANIFEST_DIR")))?;
    match experiment {
        Experiment::Landscapes => tables::rewrite_page(),
        Experiment::FalseGains { comparisons } => trust::false_gains(comparisons),
        Experiment::Intervals { runs, budget } => trust::intervals(runs, budget),
        Experiment::Budgets { kernels, short, long } => budgets::compare(&kernels, short, long),
        Experiment::Cost => cost::fit_and_test(),
        Experiment::Exploration => exploration::rewrite_page(),
    }
}
