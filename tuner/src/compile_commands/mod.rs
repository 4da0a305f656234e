//! Takes a file's compiler and flags from a JSON compilation database, as CMake, Meson and Bear write.

pub(crate) mod flags;
pub(crate) mod launchers;

use std::ffi::OsStr;
use std::mem;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use nestune_harness::{self as harness, Cancel, CompileMode, Compiler, Toolchain};
use same_file::is_same_file;
use serde::Deserialize;

use crate::analysis::read;
use crate::input::Prebuilt;
use crate::{Error, Input, Interrupt};
use flags::Origin;

const BUILD_LIMIT: Duration = Duration::from_secs(300);
/// Response files may name each other.
const MOST_RESPONSE_FILES: usize = 100;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

pub(crate) struct Database {
    pub path: PathBuf,
    entries: Vec<Entry>,
}

impl Input {
    /// The database's flags go before the toolchain's own, and its compiler is used unless the toolchain names one.
    pub fn with_recorded_flags(self, interrupt: &Interrupt) -> Result<Self, Error> {
        self.with_recorded_flags_unless(interrupt.cancel())
    }

    pub(crate) fn with_recorded_flags_unless(mut self, cancel: Cancel) -> Result<Self, Error> {
        self = self.without_outputs();
        let Some(path) = self.compile_commands.take() else { return Ok(self) };
        let database = Database::read(&path)?;
        read(&self.file)?;
        self.also_read.push(database.path.clone());
        let Some(toolchain) = database.toolchain(&self.file, &self.toolchain)? else {
            return Err(Error::NotInBuild { file: self.file, database: database.path });
        };
        for other in self.others.iter_mut().filter(|other| other.extension() == Some(OsStr::new("c"))) {
            let differs = |own: &Toolchain| (&own.cc, &own.cflags) != (&toolchain.cc, &toolchain.cflags);
            let Some(own) = database.toolchain(other, &self.toolchain)?.filter(differs) else { continue };
            // An object of link-time code would not show that it has a `main`.
            let own = Toolchain { cflags: own.cflags + " -fno-lto", ..own };
            let compiler = Compiler::new(&own, other, cancel.clone())?;
            let object = compiler.object(&read(other)?, CompileMode::Normal, Instant::now() + BUILD_LIMIT)?;
            let object = object.map_err(|failure| harness::Error::Build(format!("{} {failure}", other.display())))?;
            self.prebuilt.push(Prebuilt { source: mem::replace(other, object.path()), object: object.into() });
        }
        Ok(Self { toolchain, ..self })
    }

    pub(crate) fn without_outputs(mut self) -> Self {
        self.toolchain.cflags = without_outputs(&self.toolchain.cflags, |_| 0);
        self.toolchain.cc = self.toolchain.cc.as_deref().map(|cc| without_outputs(cc, launchers::compiler_words));
        self
    }

    pub fn is_optimised(&self) -> bool {
        optimises(&self.toolchain)
    }
}

/// Whether the flags ask for more than a debugging build.
pub(crate) fn optimises(Toolchain { cc, cflags, .. }: &Toolchain) -> bool {
    has_optimisation(&shlex::split(&format!("{} {cflags}", cc.as_deref().unwrap_or(""))).unwrap_or_default())
}

/// A build's `$(CFLAGS)` may hold `-MMD`, which would leave files in the current folder, or replace the build's own.
/// `leading` counts the words that come before any flag.
fn without_outputs(flags: &str, leading: fn(&[String]) -> usize) -> String {
    let Some(words) = shlex::split(flags) else { return flags.into() };
    let (start, rest) = words.split_at(leading(&words));
    let kept = [start, &Origin::Given.fit(rest.into())].concat();
    let joined = shlex::try_join(kept.iter().map(String::as_str)).ok().filter(|_| kept != words);
    joined.unwrap_or_else(|| flags.into())
}

fn has_optimisation(flags: &[String]) -> bool {
    flags.iter().rfind(|flag| flag.starts_with("-O")).is_some_and(|level| level != "-O0" && level != "-Og")
}

/// A second definition would be an error under `-Werror`.
fn without_macros(flags: Vec<String>, defines: &[String]) -> Vec<String> {
    fn name(definition: &str) -> Option<&str> {
        definition.split(['=', '(']).next()
    }
    let is_given = |definition: &str| defines.iter().any(|given| name(given) == name(definition));
    flags.into_iter().filter(|flag| !flag.strip_prefix("-D").is_some_and(is_given)).collect()
}

impl Database {
    /// `path` is the file, or its folder.
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
        let malformed =
            |error: serde_json::Error| Error::CompileCommands { path: path.clone(), cause: error.to_string() };
        let mut entries: Vec<Entry> = serde_json::from_slice(&read(&path)?).map_err(malformed)?;
        for entry in &mut entries {
            entry.directory = path.with_file_name("").join(&entry.directory);
        }
        Ok(Self { path, entries })
    }

    pub(crate) fn c_files(&self) -> impl Iterator<Item = PathBuf> {
        let files = self.entries.iter().map(|entry| entry.directory.join(&entry.file));
        files.filter(|file| file.extension().is_some_and(|extension| extension == "c"))
    }

    /// A database of several configurations has a command for each. This takes the first that optimises.
    pub(crate) fn toolchain(&self, file: &Path, given: &Toolchain) -> Result<Option<Toolchain>, Error> {
        let entries = self.entries.iter().filter(|entry| entry.is_file(&entry.file, file));
        let Some(entry) = entries.min_by_key(|entry| !entry.words().is_ok_and(|words| has_optimisation(&words))) else {
            return Ok(None);
        };
        let toolchain = || {
            let (cc, flags) = entry.compiler_and_flags(file)?;
            let flags = without_macros(flags, &given.defines);
            let quoted =
                |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).or(Err("has a null byte"));
            let cflags = format!("{} {}", quoted(&flags)?, given.cflags);
            Ok(Toolchain { cc: Some(given.cc.clone().unwrap_or(quoted(&cc)?)), cflags, ..given.clone() })
        };
        toolchain().map(Some).map_err(|cause: String| Error::CompileCommands {
            path: self.path.clone(),
            cause: format!("the command for {} {cause}", entry.file.display()),
        })
    }
}

impl Entry {
    fn is_file(&self, named: impl AsRef<Path>, file: &Path) -> bool {
        is_same_file(self.directory.join(named), file).unwrap_or(false)
    }

    /// The error completes "the command ...".
    fn words(&self) -> Result<Vec<String>, String> {
        let split = |text: &str| shlex::split(text).ok_or("has an unclosed quote");
        let mut words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(command)) => split(command)?,
            (None, None) => Vec::new(),
        };
        for _ in 0..MOST_RESPONSE_FILES {
            let Some(at) = words.iter().position(|word| word.starts_with('@')) else { return Ok(words) };
            let text = read(&self.directory.join(&words[at][1..])).map_err(|error| format!("needs a file: {error}"))?;
            words.splice(at..=at, split(&String::from_utf8_lossy(&text))?);
        }
        Err(format!("reads over {MOST_RESPONSE_FILES} response files"))
    }

    fn compiler_and_flags(&self, file: &Path) -> Result<(Vec<String>, Vec<String>), String> {
        let (cc, rest) = launchers::split(self.words()?, &self.directory);
        if cc.is_empty() {
            return Err("is empty".into());
        }
        let mut flags = Origin::Recorded(&self.directory).fit(rest);
        let is_source = |word: &str| {
            self.is_file(word, file)
                || word.ends_with(".c") && !word.starts_with('-') && self.directory.join(word).is_file()
        };
        let mut is_value = false;
        flags.retain(|word| mem::replace(&mut is_value, flags::takes_value(word)) || !is_source(word));
        Ok((cc, flags))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn flags_keep_their_meaning_outside_the_build_folder() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        fs::create_dir_all(root.join("build/gen")).unwrap();
        fs::write(root.join("k.c"), "").unwrap();
        fs::write(root.join("build/more.rsp"), "-isystem gen\n-O3").unwrap();
        let command = r#"/usr/bin/ccache gcc -DS="\"a b\"" -Igen @more.rsp -include stdio.h -MD -MTk.o -MF k.d -x c -ok.o -c ../k.c"#;
        let entry = Entry {
            directory: root.join("build"),
            file: "../k.c".into(),
            arguments: None,
            command: Some(command.into()),
        };
        let (cc, flags) = entry.compiler_and_flags(&root.join("k.c")).unwrap();
        let generated = root.join("build/gen").display().to_string();
        assert_eq!(cc, ["gcc"]);
        assert_eq!(
            flags,
            ["-DS=\"a b\"", &format!("-I{generated}"), "-isystem", &generated, "-O3", "-include", "stdio.h"]
        );

        fs::write(root.join("build/more.rsp"), "-Iabsent -I=/usr -D N=1 -fsanitize=address").unwrap();
        let (_, flags) = entry.compiler_and_flags(&root.join("k.c")).unwrap();
        assert_eq!(flags[2..6], [&format!("-I{}/build/absent", root.display()), "-I=/usr", "-DN=1", "-include"]);

        fs::write(root.join("build/more.rsp"), "@more.rsp").unwrap();
        assert!(entry.words().unwrap_err().contains("response files"));

        let command = "env A=/b ccache clang -mllvm -x86-asm-syntax=intel -fprofile-instr-generate -fcoverage-mapping";
        let (cc, flags) = Entry { command: Some(command.into()), ..entry }.compiler_and_flags(root).unwrap();
        assert_eq!([cc.join(" "), flags.join(" ")], ["env A=/b clang", "-mllvm -x86-asm-syntax=intel"]);
    }
}
