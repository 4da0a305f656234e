//! The `nestune` command, which replaces the hot loop nests of a C file with faster ones.
//!
//! ```sh
//! echo 'void scale(int n, float *x) { for (int i = 0; i < n; i++) x[i] *= 3; }' > scale.c
//! nestune tune scale.c --size n=4096 --evals 3
//! cc -O2 -c scale.tuned.c
//! ```
//!
//! This crate only reads arguments and prints progress and reports. `nestune_tuner` does the work.

mod arguments;
mod batch;
mod commands;
mod completions;
mod console;
mod examples;
mod failure;
mod manual;
mod options;
mod print;
mod progress;
mod signals;
mod standard_input;
mod values;

use std::process::ExitCode;

use clap::{ArgMatches, CommandFactory, FromArgMatches};

use arguments::Arguments;
use console::Console;
use failure::Failure;

/// Pricing recipes makes so many small allocations that glibc's allocator takes a fifth of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let status = match parse() {
        Ok((Arguments { command, json, force }, matches)) => {
            let (console, own) = (Console { json }, matches.subcommand().map_or(&matches, |(_, own)| own));
            commands::run(command, force, own, console).unwrap_or_else(|failure| console.fail(&failure))
        }
        Err(error) if error.use_stderr() && json_was_asked_for() => Console { json: true }.fail(&Failure::from(error)),
        Err(error) => error.exit(),
    };
    ExitCode::from(status as u8)
}

fn parse() -> Result<(Arguments, ArgMatches), clap::Error> {
    let matches = Arguments::command().try_get_matches()?;
    Ok((Arguments::from_arg_matches(&matches)?, matches))
}

/// For a command line that could not be parsed.
fn json_was_asked_for() -> bool {
    std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json")
}
