//! All that a command reads: no output may replace it, and its C must not change while the command runs.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nestune_harness::{self as harness, Compiler, file_named_by};

use super::{Destination, Readers, Replacing};
use crate::analysis::Analysis;
use crate::{Error, Input};

/// A device and an inode, which are the same under each of a file's names.
type FileId = (u64, u64);

#[derive(Default)]
pub(crate) struct Sources {
    /// The C files and their headers, as they were at the start.
    texts: BTreeMap<PathBuf, Vec<u8>>,
    /// Those, and every other input.
    names: HashMap<FileId, PathBuf>,
    is_forced: bool,
}

impl Sources {
    /// `arguments` are the program's.
    pub(crate) fn of(input: &Input, analysis: &Analysis, arguments: &[OsString]) -> Result<Self, Error> {
        let mut sources = Self::default();
        sources.add_text(&input.file, analysis.program.source().into());
        sources.add_program(input, &analysis.compiler, arguments)?;
        Ok(sources)
    }

    pub(crate) fn add_program(
        &mut self,
        input: &Input,
        compiler: &Compiler,
        arguments: &[OsString],
    ) -> Result<(), Error> {
        let is_c = |path: &&PathBuf| path.extension().is_some_and(|extension| extension == "c");
        for file in [&input.file].into_iter().chain(input.others.iter().filter(is_c)) {
            self.add_unit(file, compiler)?;
        }
        for prebuilt in &input.prebuilt {
            self.add_c(&prebuilt.source);
            prebuilt.object.headers()?.iter().for_each(|header| self.add_c(header));
        }
        self.add_named(input, arguments);
        Ok(())
    }

    /// The files that the input's options and the program's arguments name.
    pub(crate) fn add_named(&mut self, input: &Input, arguments: &[OsString]) {
        self.is_forced = input.is_forced;
        // Such as objects, linker scripts and response files.
        let flags = shlex::split(&input.toolchain.cflags).unwrap_or_default();
        let flags = flags.iter().filter(|flag| !flag.starts_with("-D"));
        let flags = flags.flat_map(|flag| flag.split(',')).map(|word| OsStr::new(word.trim_start_matches('@')));
        let named = flags.chain(arguments.iter().map(OsString::as_os_str)).filter_map(file_named_by);
        let listed = input.sources().chain(input.also_read.iter().map(PathBuf::as_path));
        listed.chain(named.map(|(_, path)| path)).for_each(|path| self.add_name(path));
    }

    /// A file that cannot be read or preprocessed is reported by whatever builds it.
    pub(crate) fn add_unit(&mut self, file: &Path, compiler: &Compiler) -> Result<(), Error> {
        self.add_c(file);
        let Some(text) = self.texts.get(file) else { return Ok(()) };
        let preprocessed = match compiler.for_source(file).preprocess(text) {
            Err(harness::Error::InvalidC(_)) => Vec::new(),
            preprocessed => preprocessed?,
        };
        // Another build may take a branch that this one skips. A C file there may be the output itself.
        let beside: Vec<_> = quoted_includes(text).map(|name| file.with_file_name(name)).collect();
        beside.iter().filter(|path| path.extension().is_none_or(|it| it != "c")).for_each(|path| self.add_name(path));
        preprocessed.split(|&byte| byte == b'\n').filter_map(entered_file).for_each(|header| self.add_c(&header));
        Ok(())
    }

    pub(crate) fn add_c(&mut self, path: &Path) {
        if !self.texts.contains_key(path)
            && path.is_file()
            && let Ok(text) = fs::read(path)
        {
            self.add_text(path, text);
        }
    }

    pub(crate) fn add_text(&mut self, path: &Path, text: Vec<u8>) {
        self.add_name(path);
        // A pipe cannot be read again.
        if path.is_file() {
            self.texts.insert(path.into(), text);
        }
    }

    pub(crate) fn add_name(&mut self, path: &Path) {
        if let Some(id) = file_id(path) {
            self.names.entry(id).or_insert_with(|| path.strip_prefix(".").unwrap_or(path).into());
        }
    }

    /// Whether the C holds this word anywhere, even in a branch that is skipped.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        let is_separator = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'_';
        self.texts.values().any(|text| text.split(is_separator).any(|word| word == name.as_bytes()))
    }

    /// Who can read all of the C.
    pub(crate) fn readers(&self) -> Readers {
        self.texts.keys().map(|path| Readers::of_file(path)).collect()
    }

    /// For a name given with `-o`.
    pub(crate) fn named(&self, output: &Path) -> Result<Destination, Error> {
        self.destination(output, Replacing::Anything)
    }

    /// For any other output. `copy_of` is the source that it is a plain copy of when nothing gains.
    pub(crate) fn chosen(&self, output: &Path, copy_of: Option<&Path>) -> Result<Destination, Error> {
        self.destination(output, Replacing::own_output(copy_of, self.is_forced))
    }

    /// The same for one that may never be written, so that no folder is made for it yet.
    pub(crate) fn possible(&self, output: &Path, copy_of: Option<&Path>) -> Result<Destination, Error> {
        self.require_no_input(output)?;
        Destination::untried(output, Replacing::own_output(copy_of, self.is_forced), self.readers())
    }

    /// For a file in the results folder. Failing to write it is no reason to give up the tuning.
    pub(crate) fn report(&self, output: &Path) -> Result<Destination, Error> {
        self.require_no_input(output)?;
        Destination::untried(output, Replacing::report(self.is_forced), self.readers())
    }

    /// Makes a journal ready to be appended to.
    pub(crate) fn journal(&self, path: PathBuf) -> Result<PathBuf, Error> {
        self.require_no_input(&path)?;
        self.readers().restrict(&path).map_err(|source| Error::Write { path: path.clone(), source })?;
        Ok(path)
    }

    fn destination(&self, output: &Path, replacing: Replacing) -> Result<Destination, Error> {
        self.require_no_input(output)?;
        Destination::new(output, replacing, self.readers())
    }

    pub(crate) fn require_no_input(&self, output: &Path) -> Result<(), Error> {
        match file_id(output).and_then(|id| self.names.get(&id)) {
            Some(input) => Err(Error::OutputIsInput { output: output.into(), input: input.clone() }),
            None => Ok(()),
        }
    }

    /// An output of the old text would look newer than the edit, and a build would take it.
    pub(crate) fn require_unchanged(&self) -> Result<(), Error> {
        match self.texts.iter().find(|(path, text)| !fs::read(path).is_ok_and(|now| now == **text)) {
            Some((path, _)) => Err(Error::SourceChanged(path.strip_prefix(".").unwrap_or(path).into())),
            None => Ok(()),
        }
    }
}

/// Only of a regular file: a terminal can be both input and output.
fn file_id(path: &Path) -> Option<FileId> {
    fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| (file.dev(), file.ino()))
}

fn quoted_includes(text: &[u8]) -> impl Iterator<Item = &str> {
    text.split(|&byte| byte == b'\n').filter_map(|line| {
        let directive = line.utf8_chunks().next()?.valid().trim_start().strip_prefix('#')?.trim_start();
        directive.strip_prefix("include")?.trim_start().strip_prefix('"')?.split('"').next()
    })
}

/// From a line marker with the flag 1, as in `# 1 "k.h" 1`. clang writes bytes that are not ASCII in octal.
fn entered_file(line: &[u8]) -> Option<PathBuf> {
    let (mut rest, mut name) = (line.strip_prefix(b"# 1 \"")?, Vec::new());
    loop {
        let (byte, after) = match rest {
            [b'"', flags @ ..] => return flags.starts_with(b" 1").then(|| OsString::from_vec(name).into()),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), after)
            }
            [b'\\', b'n', after @ ..] => (b'\n', after),
            [b'\\', b't', after @ ..] => (b'\t', after),
            [b'\\', byte, after @ ..] | [byte, after @ ..] => (*byte, after),
            [] => return None,
        };
        name.push(byte);
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_markers_name_the_headers() {
        assert_eq!(entered_file(br#"# 1 "a \"\\\303\251.h" 1 3"#), Some("a \"\\é.h".into()));
        assert_eq!(entered_file(br#"# 1 "grammar.y""#), None);
        assert_eq!(entered_file(br#"# 1 "k.c" 2"#), None);
    }
}
