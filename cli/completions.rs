//! Shell completions, made from the command line's own description.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ValueHint};
use clap_complete::Shell;

use crate::arguments::public_command;

/// The options that take one of a few words. Their parsers do not list them.
const WORDS: [(&str, &[&str]); 6] = [
    ("fp", &["exact", "fma", "fast"]),
    ("target", &["native", "portable", "sse2", "avx2", "avx512", "neon"]),
    ("space", &["auto", "paper"]),
    ("strategy", &["queue", "paper", "surrogate", "random", "exhaustive", "tree"]),
    ("measure", &["time", "cachegrind"]),
    ("evaluate", &["estimated", "timed"]),
];

pub fn script(shell: Shell) -> Vec<u8> {
    let mut command = public_command().mut_subcommands(|command| command.mut_args(with_candidates));
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command, "nestune", &mut script);
    script
}

fn with_candidates(option: Arg) -> Arg {
    if let Some((_, words)) = WORDS.into_iter().find(|(name, _)| option.get_long() == Some(name)) {
        return option.value_parser(PossibleValuesParser::new(words));
    }
    match option.get_value_names() {
        Some([name]) if name == "DIR" => option.value_hint(ValueHint::DirPath),
        Some([name]) if name == "COMMAND" => option.value_hint(ValueHint::CommandName),
        _ => option,
    }
}

#[cfg(test)]
mod tests {
    use clap::Command;

    use super::*;

    #[test]
    fn every_word_that_is_offered_is_accepted() {
        let all = public_command();
        for (name, words) in WORDS {
            let mut options = all.get_subcommands().flat_map(Command::get_arguments);
            let option = options.find(|option| option.get_long() == Some(name)).expect(name);
            for word in words {
                let alone = Command::new("nestune").arg(option.clone());
                assert!(alone.try_get_matches_from(["nestune", &format!("--{name}={word}")]).is_ok(), "{name} {word}");
            }
        }
    }
}
