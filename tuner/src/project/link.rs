//! How a program's units are linked, so that it can be done again with some of their objects replaced.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use nestune_harness::{Archive, ArchiveMembers, Compiler, LinkCommand};

use super::recording::{Command, operands, resolved};
use crate::Error;
use crate::compile_commands::flags::Origin;

pub(super) struct Link {
    /// The recorded driver and its folder. Without one, the words are all operands of the usual command.
    driver: Option<(Vec<String>, PathBuf)>,
    words: Vec<Word>,
    /// The file and the members of each recorded static library among the words.
    extracted: Vec<(PathBuf, ArchiveMembers)>,
}

enum Word {
    Text(OsString),
    Unit(usize),
    /// A static library with units among its members, and the word that names it as it was built.
    Archive(Vec<Word>, Option<OsString>),
}

/// A link command, with the static libraries that were made for it.
pub(super) struct Linking {
    pub command: LinkCommand,
    _archives: Vec<Archive>,
}

/// A unit's object in one link.
pub(super) enum Linked {
    AsBuilt(PathBuf),
    Replaced(PathBuf),
}

/// What a recorded compile made.
pub(super) struct Compiled {
    pub unit: usize,
    /// Where it is now, unless the build has deleted it.
    pub object: Option<PathBuf>,
}

impl Link {
    /// The `optional` units are linked only if the others need them.
    pub(super) fn usual(required: Vec<usize>, optional: Vec<usize>, libraries: Vec<PathBuf>) -> Self {
        let units = |units: Vec<usize>| units.into_iter().map(Word::Unit);
        let archive = (!optional.is_empty()).then(|| Word::Archive(units(optional).collect(), None));
        let words = units(required).chain(archive).chain(libraries.into_iter().map(|it| Word::Text(it.into())));
        Self { driver: None, words: words.collect(), extracted: Vec::new() }
    }

    /// `compiled` is by the name of each object, or of each source that the command itself compiles. It gets the objects
    /// that are left only in a static library.
    pub(super) fn recorded(command: &Command, compiled: &mut HashMap<PathBuf, Compiled>) -> Result<Self, Error> {
        let (texts, folder) = (Origin::Recorded(&command.folder).fit(command.words.clone()), &command.folder);
        let files: HashMap<_, _> = operands(&texts).map(|(at, word)| (at, resolved(&folder.join(word)))).collect();
        // The program is linked in another folder, and must find its shared libraries from there.
        let origin = command.output().with_file_name("").display().to_string();
        let (mut words, mut extracted) = (Vec::new(), Vec::new());
        for (at, text) in texts.iter().enumerate() {
            let file = files.get(&at).cloned().or_else(|| library(text.strip_prefix("-l")?, &texts));
            if let Some(Compiled { unit, .. }) = file.as_ref().and_then(|file| compiled.get(file)) {
                words.push(Word::Unit(*unit));
            } else if let Some(unit) = file.as_ref().and_then(|moved| unit_of(moved, compiled)) {
                words.push(Word::Unit(unit));
            } else if let Some(members) = file.as_ref().map(|file| members_of(file, compiled)).transpose()?.flatten() {
                let own = members
                    .files
                    .iter()
                    .map(|it| unit_of(it, compiled).map_or_else(|| Word::Text(it.into()), Word::Unit));
                words.push(Word::Archive(own.collect(), Some(text.into())));
                extracted.extend(file.map(|file| (file, members)));
            } else {
                words.push(Word::Text(text.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin).into()));
            }
        }
        Ok(Self { driver: Some((command.driver.clone(), folder.clone())), words, extracted })
    }

    /// Those that may be in the program.
    pub(super) fn units(&self) -> Vec<usize> {
        fn within(word: &Word) -> Vec<usize> {
            match word {
                Word::Text(_) => Vec::new(),
                Word::Unit(unit) => vec![*unit],
                Word::Archive(members, _) => members.iter().flat_map(within).collect(),
            }
        }
        self.words.iter().flat_map(within).collect()
    }

    /// The files that are linked as they are.
    pub(super) fn other_files(&self) -> impl Iterator<Item = PathBuf> {
        let folder = self.driver.as_ref().map_or(Path::new(""), |(_, folder)| folder);
        let texts = self.words.iter().filter_map(|word| if let Word::Text(text) = word { Some(text) } else { None });
        texts.map(|text| folder.join(text)).filter(|path| path.is_file())
    }

    /// Each static library that may have units, with each of its members that is none.
    pub(super) fn other_members(&self) -> impl Iterator<Item = (&Path, &Path)> {
        let archives = self.words.iter().filter_map(|word| match word {
            Word::Archive(members, _) => Some(members),
            _ => None,
        });
        archives.zip(&self.extracted).flat_map(|(members, (archive, _))| {
            let texts = members.iter().filter_map(|it| if let Word::Text(text) = it { Some(text) } else { None });
            texts.map(|text| (&**archive, Path::new(text)))
        })
    }

    pub(super) fn has_only_optional_units(&self) -> bool {
        self.driver.is_none() && !self.words.iter().any(|word| matches!(word, Word::Unit(_)))
    }

    pub(super) fn has_flag(&self, start: &str) -> bool {
        self.words.iter().any(|word| matches!(word, Word::Text(text) if text.to_string_lossy().starts_with(start)))
    }

    pub(super) fn with_objects(&self, compiler: &Compiler, object: &dyn Fn(usize) -> Linked) -> Result<Linking, Error> {
        let (mut words, mut archives) = (Vec::<OsString>::new(), Vec::new());
        let path = |word: &Word| match word {
            Word::Text(text) => Some(PathBuf::from(text)),
            Word::Unit(unit) => {
                let (Linked::AsBuilt(path) | Linked::Replaced(path)) = object(*unit);
                Some(path)
            }
            Word::Archive(..) => None,
        };
        let is_replaced =
            |word: &Word| matches!(word, Word::Unit(unit) if matches!(object(*unit), Linked::Replaced(_)));
        for word in &self.words {
            match word {
                Word::Archive(members, Some(as_built)) if !members.iter().any(is_replaced) => {
                    words.push(as_built.clone())
                }
                Word::Archive(members, _) => {
                    let archive = compiler.archive(&Vec::from_iter(members.iter().filter_map(path)))?;
                    words.push(archive.path().into());
                    archives.push(archive);
                }
                word => words.extend(path(word).map(OsString::from)),
            }
        }
        let command = match &self.driver {
            Some((driver, folder)) => {
                LinkCommand { driver: driver.iter().map(OsString::from).collect(), words, folder: folder.clone() }
            }
            None => compiler.link_command(&Vec::from_iter(words.into_iter().map(PathBuf::from))),
        };
        Ok(Linking { command, _archives: archives })
    }
}

/// The file that `-lNAME` stands for, if it is in a folder that the command names.
fn library(name: &str, words: &[String]) -> Option<PathBuf> {
    let before = || words.iter().take_while(|word| word.strip_prefix("-l") != Some(name));
    let last_mode = before().filter(|word| word.contains("-Bstatic") || word.contains("-Bdynamic")).last();
    let is_static = words.iter().any(|word| word.starts_with("-static") && !word.starts_with("-static-lib"))
        || last_mode.is_some_and(|word| word.contains("-Bstatic"));
    let names = match name.strip_prefix(':') {
        Some(name) => vec![name.into()],
        None => [format!("lib{name}.so"), format!("lib{name}.a")][usize::from(is_static)..].to_vec(),
    };
    let folder = |at: usize| match words[at].strip_prefix("-L")? {
        "" => words.get(at + 1).map(Path::new),
        folder => Some(Path::new(folder)),
    };
    let candidates = (0..words.len()).filter_map(folder).flat_map(|folder| names.iter().map(|name| folder.join(name)));
    candidates.into_iter().find(|path| path.is_file())
}

/// `None` unless the file is a static library that may have a unit in it.
fn members_of(file: &Path, compiled: &HashMap<PathBuf, Compiled>) -> Result<Option<ArchiveMembers>, Error> {
    if !file.is_file() {
        return Ok(None);
    }
    let is_compiled = |name: &OsStr| compiled.keys().any(|object| object.file_name() == Some(name));
    ArchiveMembers::extract(file, is_compiled).map_err(|source| Error::Read { path: file.into(), source })
}

/// A library's member, or a moved object, is a unit's if it has the bytes of its object, or else is the only one with the name of a deleted object.
fn unit_of(member: &Path, compiled: &mut HashMap<PathBuf, Compiled>) -> Option<usize> {
    let mut namesakes: Vec<_> =
        compiled.iter_mut().filter(|(object, _)| object.file_name() == member.file_name()).collect();
    if namesakes.is_empty() || !member.is_file() {
        return None;
    }
    namesakes.sort_by_key(|(_, compiled)| compiled.unit);
    let bytes = fs::read(member).ok();
    let is_same = |it: &Compiled| it.object.as_ref().is_some_and(|object| fs::read(object).ok() == bytes);
    if let Some((_, compiled)) = namesakes.iter().find(|(_, compiled)| is_same(compiled)) {
        return Some(compiled.unit);
    }
    match &mut namesakes[..] {
        [(_, Compiled { unit, object: object @ None })] => {
            *object = Some(member.into());
            Some(*unit)
        }
        _ => None,
    }
}
