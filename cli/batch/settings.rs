//! Options of `tune` as data, so that a batch can lay those of a file over those that all files share.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Args, Command};
use toml::{Table, Value};

use crate::options::{Search, Source};
use crate::values;

#[derive(Clone, Default)]
pub struct Settings {
    /// By the option's spelling, such as `--budget` or `-I`.
    options: BTreeMap<String, Values>,
    /// Linked with the file.
    pub sources: Vec<PathBuf>,
    /// For the program.
    pub arguments: Option<Vec<OsString>>,
}

#[derive(Clone)]
enum Values {
    Flag(bool),
    One(OsString),
    Many(Vec<OsString>),
}

/// Those that can differ from file to file.
fn options() -> Command {
    Search::augment_args(Source::augment_args(Command::new("nestune").no_binary_name(true)))
}

fn each_option(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|option| option.get_id() != "results")
}

fn spelling(option: &Arg) -> String {
    option.get_long().map_or_else(|| format!("-{}", option.get_short().unwrap_or('-')), |long| format!("--{long}"))
}

/// Its name in `nestune.toml`. `-I` is `include`.
fn key(option: &Arg) -> &str {
    option.get_long().unwrap_or(option.get_id().as_str())
}

impl Settings {
    pub fn from_command_line(matches: &ArgMatches, sources: Vec<PathBuf>, arguments: Vec<OsString>) -> Self {
        let mut settings = Self { sources, arguments: Some(arguments).filter(|it| !it.is_empty()), ..Self::default() };
        for option in each_option(&options()) {
            let id = option.get_id().as_str();
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                settings.set(option, matches.get_raw(id).into_iter().flatten().map(OsStr::to_owned).collect());
            }
        }
        settings
    }

    /// Relative paths are from `folder`.
    pub fn from_table(table: &Table, folder: &Path) -> Result<Self, String> {
        let (command, mut settings) = (options(), Self::default());
        for (name, value) in table {
            let words = words(value).ok_or_else(|| format!("`{name}` must be text, a number, or a list of those"))?;
            let is_named = |option: &&Arg| key(option) == name.replace('_', "-");
            let paths = words.iter().map(|word| folder.join(word));
            match (&name[..], each_option(&command).find(is_named)) {
                ("sources", _) => settings.sources = paths.collect(),
                ("args", _) => {
                    let argument =
                        |(word, path): (&String, PathBuf)| if path.is_file() { path.into() } else { word.into() };
                    settings.arguments = Some(words.iter().zip(paths).map(argument).collect());
                }
                (_, Some(option)) => {
                    match option.get_action() {
                        ArgAction::SetTrue if !value.is_bool() => {
                            return Err(format!("`{name}` must be true or false"));
                        }
                        ArgAction::Set if words.len() != 1 && name != "cflags" => {
                            return Err(format!("`{name}` takes one value"));
                        }
                        _ => {}
                    }
                    let values = match value {
                        Value::Array(_) if name == "cflags" => {
                            vec![shlex::try_join(words.iter().map(String::as_str)).map_err(|it| it.to_string())?.into()]
                        }
                        _ if option.get_value_parser().type_id() == TypeId::of::<PathBuf>() => {
                            paths.map(Into::into).collect()
                        }
                        _ => words.into_iter().map(Into::into).collect(),
                    };
                    settings.set(option, values);
                }
                (_, None) => {
                    let known: Vec<_> = each_option(&command).map(key).collect();
                    return Err(format!("`{name}` is no setting; they are sources, args, {}", known.join(", ")));
                }
            }
        }
        let complaint = |error: clap::Error| error.to_string().lines().next().unwrap_or("").replacen("error: ", "", 1);
        command.try_get_matches_from(settings.words()).map_err(complaint)?;
        Ok(settings)
    }

    fn set(&mut self, option: &Arg, mut given: Vec<OsString>) {
        if key(option) == "size" {
            given =
                given.iter().flat_map(|sizes| values::each_size(&sizes.to_string_lossy())).map(Into::into).collect();
        }
        let values = match option.get_action() {
            ArgAction::SetTrue => Values::Flag(given == ["true"]),
            ArgAction::Append => Values::Many(given),
            _ => Values::One(given.pop().unwrap_or_default()),
        };
        self.options.insert(spelling(option), values);
    }

    /// Lists grow, except that a size or a macro takes the place of an earlier one of its name.
    pub fn overlay(&mut self, later: &Self) {
        fn name(item: &OsString) -> Option<&[u8]> {
            item.as_encoded_bytes().split(|&byte| byte == b'=').next()
        }
        for (option, values) in &later.options {
            match (self.options.get_mut(option), values) {
                (Some(Values::Many(items)), Values::Many(more)) => {
                    let has_names = ["--size", "-D"].contains(&&option[..]);
                    items.retain(|item| !has_names || more.iter().all(|other| name(other) != name(item)));
                    items.extend(more.iter().cloned());
                }
                _ => drop(self.options.insert(option.clone(), values.clone())),
            }
        }
        for source in &later.sources {
            if !self.sources.iter().any(|known| same_file::is_same_file(known, source).unwrap_or(false)) {
                self.sources.push(source.clone());
            }
        }
        self.arguments = later.arguments.clone().or(self.arguments.take());
    }

    /// The options as a command line has them. No value can be taken for an option.
    pub fn words(&self) -> Vec<OsString> {
        let words = |(option, values): (&String, &Values)| {
            let assign = |value: &OsString| [option.as_ref(), value.as_os_str()].join(OsStr::new("="));
            match values {
                Values::Flag(is_set) => is_set.then(|| option.into()).into_iter().collect(),
                Values::One(value) => vec![assign(value)],
                Values::Many(items) => items.iter().map(assign).collect(),
            }
        };
        self.options.iter().flat_map(words).collect()
    }
}

/// `{ n = [8, 16], m = 3 }` is `n=8,16` and `m=3`.
pub fn words(value: &Value) -> Option<Vec<String>> {
    let word = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Integer(_) | Value::Float(_) | Value::Boolean(_) => Some(value.to_string()),
        _ => None,
    };
    match value {
        Value::Array(items) => items.iter().map(word).collect(),
        Value::Table(table) => {
            table.iter().map(|(name, it)| Some(format!("{name}={}", words(it)?.join(",")))).collect()
        }
        _ => Some(vec![word(value)?]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Settings, String> {
        Settings::from_table(&text.parse().unwrap(), "top".as_ref())
    }

    #[test]
    fn later_settings_replace_values_and_add_to_lists() {
        let mut settings =
            read("budget = 5\ninclude = 'a'\ndefine = ['N=1', 'M']\nsize = 'n=1,2,m=3'\nunseeded = true").unwrap();
        settings.overlay(
            &read("budget = '1m'\ninclude = ['b']\ndefine = { N = 2 }\nsize.n = [8, 9]\nunseeded = false").unwrap(),
        );
        settings.overlay(&read("cflags = ['-O3', '-DS=a b']\nmax_code_size = '4K'").unwrap());
        let expected = "--budget=1m|--cflags=-O3 '-DS=a b'|--max-code-size=4K|--size=m=3|--size=n=8,9|-D=M|-D=N=2|-I=top/a|-I=top/b";
        assert_eq!(settings.words().join(OsStr::new("|")), expected);
    }

    #[test]
    fn a_mistake_is_named() {
        for (text, cause) in [
            ("bugdet = 5", "`bugdet` is no setting; they are sources, args, function,"),
            ("budget = 'soon'", "invalid value 'soon' for '--budget"),
            ("budget = [1, 2]", "takes one value"),
            ("unseeded = 1", "true or false"),
            ("size = [[1]]", "must be text"),
        ] {
            let message = read(text).err().unwrap();
            assert!(message.contains(cause), "{message}");
        }
    }
}
