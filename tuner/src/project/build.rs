//! A program's translation units, each with its own compiler and flags, and their link.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{env, fs, ptr};

use nestune_harness::{Cancel, Compiler, Toolchain, is_compiled_c};

use super::link::{Compiled, Link};
use super::recording::{self, Command, operands, resolved};
use crate::analysis::read;
use crate::compile_commands::flags::{Origin, instruments};
use crate::compile_commands::{Database, optimises};
use crate::{Error, Input, deep_stack};

const MOST_NAMED: usize = 5;

/// Where a project's translation units come from.
#[derive(Clone, Debug)]
pub enum Units {
    /// The input's files.
    Listed,
    /// The input's files, and whichever others of its compilation database they need.
    ListedAndDatabase,
    /// All of the input's compilation database. The input's file only names the program.
    Database,
    /// The commands that this shell line runs. The input's file is the program that it makes.
    Built(String),
}

pub(crate) struct Unit {
    /// From the current folder, if it is under that.
    pub source: PathBuf,
    pub compiler: Compiler,
    /// The build's own, if it can be linked beside objects of nestune's.
    pub(super) object: Option<PathBuf>,
    /// What the build took to compile it, or 0.
    pub(super) seconds: f64,
    /// If not, it belongs to another target of the build, which a changed file must not break.
    pub(super) is_linked: bool,
}

pub(crate) struct Build {
    /// Those that are linked come first, and there is at least one.
    pub units: Vec<Unit>,
    pub(super) link: Link,
    /// For `argv[0]`.
    pub(super) name: PathBuf,
    pub(super) warnings: Vec<String>,
}

/// A unit before its compiler has been tried.
struct Planned {
    source: PathBuf,
    toolchain: Toolchain,
    object: Option<PathBuf>,
    seconds: f64,
}

impl Build {
    /// `results` is the folder where a recorded build is stored.
    pub(crate) fn of(input: &Input, units: &Units, results: &Path, cancel: &Cancel) -> Result<Self, Error> {
        match units {
            Units::Built(line) => Self::recorded(input, line, &recording::record(line, results, cancel)?, cancel),
            units => Self::listed(input, units, cancel),
        }
    }

    pub(crate) fn listed(input: &Input, units: &Units, cancel: &Cancel) -> Result<Self, Error> {
        let input = &input.clone().without_outputs();
        let database = input.compile_commands.as_deref().map(Database::read).transpose()?;
        let is_c = |path: &PathBuf| *path == input.file || path.extension().is_some_and(|extension| extension == "c");
        let given = [&input.file].into_iter().filter(|_| !matches!(units, Units::Database)).chain(&input.others);
        let (mut sources, libraries): (Vec<_>, Vec<_>) = given.cloned().partition(is_c);
        sources.iter().try_for_each(|source| read(source).map(drop))?;
        let (required, mut seen) = (sources.len(), BTreeSet::from_iter(sources.iter().map(|it| resolved(it))));
        if let Some(database) = database.as_ref().filter(|_| !matches!(units, Units::Listed)) {
            let others = database.c_files().filter(|file| file.is_file() && seen.insert(resolved(file)));
            sources.extend(others.map(|file| shown(&file)));
            if sources.is_empty() {
                return Err(Error::CompileCommands { path: database.path.clone(), cause: "it has no C file".into() });
            }
        }
        let mut planned = Vec::<Planned>::new();
        for source in sources {
            let recorded = database.as_ref().map(|it| it.toolchain(&source, &input.toolchain)).transpose()?.flatten();
            let toolchain = match (recorded, planned.first(), &database) {
                (Some(toolchain), ..) => toolchain,
                (None, Some(first), _) => first.toolchain.clone(),
                (None, None, Some(it)) => return Err(Error::NotInBuild { file: source, database: it.path.clone() }),
                (None, None, None) => input.toolchain.clone(),
            };
            planned.push(Planned { source, toolchain, object: None, seconds: 0.0 });
        }
        let link = Link::usual((0..required).collect(), (required..planned.len()).collect(), libraries);
        Self::new(input, planned, link, input.file.file_stem().unwrap_or_default().into(), cancel)
    }

    fn recorded(input: &Input, line: &str, commands: &[Command], cancel: &Cancel) -> Result<Self, Error> {
        let at = linking_command(&input.file, line, commands)?;
        let (before, linking, after) = (&commands[..at], &commands[at], &commands[at + 1..]);
        // Of two commands that make one object, the last before the link counts, or else the first after it.
        let compiling = after.iter().rev().chain(before).filter(|command| !command.links()).chain([linking]);
        let mut all = sources_of(compiling);
        let mut made_after = HashMap::<_, Vec<_>>::new();
        for later in after {
            later.outputs().into_iter().for_each(|output| made_after.entry(output).or_default().push(later));
        }
        let compiled_by = |all: &[(&Command, &str)]| -> HashMap<_, _> {
            let made = all.iter().enumerate().map(|(unit, &(command, source))| {
                let object = command.object_of(source);
                let name = object.clone().unwrap_or_else(|| resolved(&command.folder.join(source)));
                let is_remade = made_after.get(&name).into_iter().flatten().any(|&later| !ptr::eq(later, command));
                let object = object.filter(|object| object.is_file() && !is_remade);
                (name, Compiled { unit, object })
            });
            made.collect()
        };
        let linked = BTreeSet::from_iter(Link::recorded(linking, &mut compiled_by(&all))?.units());
        if linked.is_empty() {
            return Err(compiled_nothing(line, &format!("compiled no C file that {} has in it", input.file.display())));
        }
        let mut numbers = 0..;
        let (own, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|_| numbers.next().is_some_and(|it| linked.contains(&it)));
        let of_other_programs = sources_of(before.iter().chain(after).filter(|command| command.links()));
        let mut compiled = compiled_by(&own);
        all = [own, others, of_other_programs].concat();
        let link = Link::recorded(linking, &mut compiled)?;
        if input.resources.threads > 1 && !link.has_flag("-fopenmp") {
            return Err(Error::Usage("--threads needs OpenMP, and the build does not link with -fopenmp".into()));
        }

        let mut objects: HashMap<_, _> = compiled.into_values().map(|it| (it.unit, it.object)).collect();
        let plan = |(unit, (command, source)): (usize, &(&Command, &str))| Planned {
            source: shown(&command.folder.join(source)),
            toolchain: toolchain(command, &input.toolchain),
            object: objects.remove(&unit).flatten().filter(|_| !command.words.iter().any(|flag| instruments(flag))),
            seconds: command.seconds / command.sources().count() as f64,
        };
        let mut build = Self::new(input, all.iter().enumerate().map(plan).collect(), link, input.file.clone(), cancel)?;
        build.warnings.extend(unseen_warning(&build.link, commands));
        Ok(build)
    }

    fn new(input: &Input, planned: Vec<Planned>, link: Link, name: PathBuf, cancel: &Cancel) -> Result<Self, Error> {
        let key = |it: &Planned| (it.toolchain.cc.clone(), it.toolchain.cflags.clone());
        let distinct = Vec::from_iter(planned.iter().map(|it| (key(it), it)).collect::<HashMap<_, _>>());
        let compilers = deep_stack::map(&distinct, |(key, Planned { source, toolchain, .. })| {
            let compiler = Compiler::new(toolchain, source, cancel.clone());
            Ok((key.clone(), compiler.map(|compiler| compiler.with_threads(input.resources.threads))))
        })?;
        let (mut compilers, linked) = (HashMap::<_, _>::from_iter(compilers), BTreeSet::from_iter(link.units()));
        let is_optimised = planned[..linked.len()].iter().any(|it| optimises(&it.toolchain));
        let mut units = Vec::new();
        for (number, planned) in planned.into_iter().enumerate() {
            let is_linked = linked.contains(&number);
            let compiler = match compilers.get(&key(&planned)) {
                Some(Ok(compiler)) => compiler.for_source(&planned.source),
                _ => match compilers.remove(&key(&planned)) {
                    Some(Err(error)) if is_linked => return Err(error.into()),
                    _ => continue,
                },
            };
            let Planned { source, object, seconds, .. } = planned;
            units.push(Unit { source, compiler, object, seconds, is_linked });
        }
        let warnings = Vec::from_iter((!is_optimised).then(|| {
            "the flags do not optimise, as in a Debug build, so the speedups and the choices will mislead\n  \
             help: take those of a Release build, or add -O2"
                .into()
        }));
        Ok(Self { units, link, name, warnings })
    }
}

/// For the project's own objects and static libraries that hold C which no command has compiled.
fn unseen_warning(link: &Link, commands: &[Command]) -> Option<String> {
    let made: BTreeSet<_> = commands.iter().flat_map(Command::outputs).collect();
    let is_unseen = |file: &PathBuf| file.is_relative() && !made.contains(&resolved(file)) && is_compiled_c(file);
    let whole = link.other_files().map(|file| shown(&file)).filter(is_unseen);
    let in_part = link.other_members().filter(|(_, member)| is_compiled_c(member)).map(|(archive, _)| shown(archive));
    let unseen = Vec::from_iter(BTreeSet::from_iter(whole.chain(in_part)));
    (!unseen.is_empty()).then(|| {
        let unseen = names(&unseen);
        format!("the build did not compile all of {unseen}, so that cannot be tuned; clean it, and run this again")
    })
}

/// Each C file, with the command that compiles it. A build's tests of the compiler leave no source behind.
fn sources_of<'a>(commands: impl Iterator<Item = &'a Command>) -> Vec<(&'a Command, &'a str)> {
    let all = commands.flat_map(|command| command.sources().map(move |source| (command, source)));
    all.filter(|(command, source)| command.folder.join(source).is_file()).collect()
}

/// The position of the command that links the program, which the build may then have moved, copied or stripped.
fn linking_command(program: &Path, line: &str, commands: &[Command]) -> Result<usize, Error> {
    if commands.is_empty() {
        return Err(compiled_nothing(line, "compiled nothing"));
    }
    let links = || commands.iter().rev().filter(|command| command.links_program());
    let (path, bytes) = (resolved(program), fs::read(program).ok());
    let is_copy = |command: &Command| bytes.is_some() && fs::read(command.output()).ok() == bytes;
    let is_binary = bytes.as_ref().is_some_and(|bytes| bytes.starts_with(b"\x7fELF"));
    let is_namesake = |command: &Command| is_binary && command.output().file_name() == program.file_name();
    let tests: [&dyn Fn(&Command) -> bool; 3] = [&|command| command.output() == path, &is_copy, &is_namesake];
    let found = tests.iter().find_map(|holds| commands.iter().rposition(|it| it.links_program() && holds(it)));
    found.ok_or_else(|| {
        let made: Vec<_> = links().map(|it| it.output()).filter(|it| it.is_file()).map(|it| shown(&it)).collect();
        let is_libtool_wrapper = links().any(|it| it.output().parent().is_some_and(|folder| folder.ends_with(".libs")));
        let help = match made.is_empty() {
            true => "if it was up to date, clean it first; or else give a command that links it".into(),
            false if is_libtool_wrapper => {
                "libtool has made a script in its place; configure with --disable-shared".into()
            }
            false => format!(
                "after `--`, name the program itself, and not a script that runs it; the build made {}",
                names(&made)
            ),
        };
        Error::UnfitBuild { command: line.into(), what: format!("did not link {}", program.display()), help }
    })
}

fn compiled_nothing(line: &str, what: &str) -> Error {
    let help = "if it was up to date, clean it first, as in `--build 'make clean && make'`; nestune sees gcc and \
                clang, when the command itself starts them";
    Error::UnfitBuild { command: line.into(), what: what.into(), help: help.into() }
}

/// The command's compiler with its flags for compiling.
fn toolchain(command: &Command, given: &Toolchain) -> Toolchain {
    let words = Origin::Recorded(&command.folder).fit(command.words.clone());
    let files: BTreeSet<_> = operands(&words).map(|(at, _)| at).collect();
    let is_for_linker = |word: &str| word.starts_with("-l") || word.starts_with("-Wl,");
    let flags = words.iter().enumerate().filter(|(at, word)| !files.contains(at) && !is_for_linker(word));
    // The arguments of a process have no null byte, which is all that cannot be quoted.
    let quoted = |words: Vec<&String>| shlex::try_join(words.into_iter().map(String::as_str)).unwrap_or_default();
    Toolchain {
        cc: Some(quoted(command.driver.iter().collect())),
        cflags: quoted(flags.map(|(_, word)| word).collect()),
        runner: given.runner.clone(),
        ..Toolchain::default()
    }
}

/// From the current folder if it is under that, or else in full. A link to a file is kept, since the file's includes are
/// found beside that.
pub(super) fn shown(path: &Path) -> PathBuf {
    let whole = resolved(&Path::new(".").join(path).with_file_name(".")).join(path.file_name().unwrap_or_default());
    let relative = env::current_dir().ok().and_then(|here| whole.strip_prefix(here).ok().map(PathBuf::from));
    relative.unwrap_or(whole)
}

pub(super) fn names(files: &[PathBuf]) -> String {
    let named: Vec<_> = files.iter().take(MOST_NAMED).map(|file| file.display().to_string()).collect();
    let more = if files.len() > MOST_NAMED { format!(" and {} more", files.len() - MOST_NAMED) } else { String::new() };
    named.join(", ") + &more
}
