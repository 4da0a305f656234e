//! Shell completions and man pages, made from the command line's own description.

use std::fs;
use std::path::Path;

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;

use crate::arguments::Arguments;
use crate::failure::{Failure, Status};

pub fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_command(), "nestune", &mut script);
    script
}

pub fn page() -> Result<Vec<u8>, Failure> {
    let mut page = Vec::new();
    let rendered = Man::new(public_command()).render(&mut page);
    rendered.map(|()| page).map_err(|error| Failure::new(Status::Failed, format!("cannot make the page: {error}")))
}

/// One for each command too.
pub fn write_pages(folder: &Path) -> Result<(), Failure> {
    let written = fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(public_command(), folder));
    written.map_err(|error| Failure::new(Status::Failed, format!("cannot write to {}: {error}", folder.display())))
}

/// Completions would offer a hidden command too.
fn public_command() -> Command {
    let all = Arguments::command();
    let bare = Command::new("nestune").version(env!("CARGO_PKG_VERSION")).args(all.get_arguments());
    let bare = bare.about(all.get_about().cloned().unwrap_or_default()).after_help(crate::examples::NESTUNE);
    bare.subcommands(all.get_subcommands().filter(|command| !command.is_hide_set())).disable_help_subcommand(true)
}
