//! The examples at the end of each command's help.

pub const NESTUNE: &str = "\
Examples:
  nestune explain kernel.c               what it sees, and what it would try
  nestune tune kernel.c --size n=512     writes kernel.tuned.c
  nestune batch src --out-dir tuned      every kernel in a folder

Exit status:
  0  output written, also with no gain
  1  failure
  2  wrong usage
  3  nothing to tune";

pub const TUNE: &str = "\
Examples:
  nestune tune --build make --out-dir tuned -- ./app input.dat
  nestune tune main.c solver.c --out-dir tuned -- input.dat
  nestune tune kernel.c --size n=512
  nestune tune kernel.c --size n=32,512 --fp fma --save-recipe kernel.recipe
  nestune tune solver.c main.c -I include --budget 5m -- input.dat
  nestune tune solver.c main.c --compile-commands build
  nestune tune kernel.c --size n=512 --cc aarch64-linux-gnu-gcc --runner ssh://board";

pub const BATCH: &str = "\
Examples:
  nestune batch src --out-dir tuned --budget 20s
  nestune batch src src/common.c -I include --exclude vendor --out-dir tuned
  nestune batch src --out-dir tuned --slurm --partition compute --time 10";

pub const EXPLAIN: &str = "\
Examples:
  nestune explain kernel.c --size n=512
  nestune explain solver.c -I include --function relax
  nestune explain kernel.c --recipe 'vectorize j' --after widening";

pub const APPLY: &str = "\
Examples:
  nestune apply kernel.c --recipe 'interchange j k; vectorize j'
  nestune apply kernel.c --recipe @kernel.recipe -o build/kernel.c";

pub const VARIANTS: &str = "\
Examples:
  nestune variants kernel.c --sample 12 --seed 1 --out-dir variants";

pub const SWEEP: &str = "\
Examples:
  nestune sweep kernel.c --size n=256 --sample 500 -o kernel.json
  nestune sweep kernel.c --size n=400 --space paper --fix pad=0 -o kernel.json";

pub const REPLAY: &str = "\
Examples:
  nestune replay kernel.json --strategy paper --evals 200";

pub const EXPLORE: &str = "\
Examples:
  nestune explore main.c parser.c -I include --out-dir tuned -- input.dat";

pub const TRAIN: &str = "\
Examples:
  nestune train programs -o mine.json";

pub const BIND: &str = "\
Examples:
  nestune bind kernel.c -o src/kernel.rs";

pub const COMPLETIONS: &str = "\
Examples:
  nestune completions bash > ~/.local/share/bash-completion/completions/nestune
  nestune completions zsh > ~/.zfunc/_nestune
  nestune completions fish > ~/.config/fish/completions/nestune.fish";

pub const MAN: &str = "\
Examples:
  nestune man | man -l -
  nestune man --out-dir ~/.local/share/man/man1";

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use crate::arguments::Arguments;

    #[test]
    fn every_command_has_examples_that_parse() {
        for command in Arguments::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.lines().count() > 1);
            for line in help.lines().skip(1).filter_map(|line| line.split(['>', '|']).next()) {
                let words = shlex::split(line).unwrap();
                assert!(words[1] == command.get_name() && Arguments::try_parse_from(words).is_ok(), "{line}");
            }
        }
    }
}
