//! The `nestune` command: arguments in, progress and reports out.

mod arguments;
mod commands;
mod console;
mod failure;
mod options;
mod print;
mod progress;
mod signals;
mod standard_input;
mod values;

use std::process::ExitCode;

use clap::Parser;

use arguments::Arguments;
use console::Console;
use failure::Failure;

fn main() -> ExitCode {
    let status = match Arguments::try_parse() {
        Ok(Arguments { command, json }) => {
            let console = Console { json };
            commands::run(command, console).unwrap_or_else(|failure| console.fail(&failure))
        }
        Err(error) if error.use_stderr() && json_was_asked_for() => Console { json: true }.fail(&Failure::from(error)),
        Err(error) => error.exit(),
    };
    ExitCode::from(status as u8)
}

/// For a command line that could not be parsed.
fn json_was_asked_for() -> bool {
    std::env::args_os().take_while(|argument| argument != "--").any(|argument| argument == "--json")
}
