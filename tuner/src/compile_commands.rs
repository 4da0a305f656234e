//! Takes a file's compiler and flags from a JSON compilation database, as CMake, Meson and Bear write.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nestune_harness::{self as harness, Cancel, Compiler, Object, Purpose, Toolchain};
use same_file::is_same_file;
use serde::Deserialize;

use crate::analysis::read;
use crate::{Error, Input, Interrupt};

const BUILD_LIMIT: Duration = Duration::from_secs(300);
/// Response files may name each other.
const MOST_RESPONSE_FILES: usize = 100;
/// They would fill their caches with variants.
const LAUNCHERS: [&str; 4] = ["ccache", "sccache", "distcc", "icecc"];
/// These say what the command writes, and nestune has to choose that.
const DROPPED: [&str; 9] = ["-c", "-S", "-M", "-MM", "-MD", "-MMD", "-MP", "-MG", "--"];
const DROPPED_WITH_VALUE: [&str; 6] = ["-o", "-x", "-MF", "-MT", "-MQ", "-MJ"];
const DROPPED_PREFIXES: [&str; 3] = ["-Wp,-M", "-save-temps", "-fdiagnostics-color"];
/// Each is followed by a path, which may be from the command's own folder.
const WITH_PATH: [&str; 15] = [
    "-I",
    "-iquote",
    "-isystem",
    "-idirafter",
    "-isysroot",
    "-include",
    "-imacros",
    "--sysroot=",
    "--sysroot",
    "--gcc-toolchain=",
    "-specs=",
    "--specs=",
    "-fprofile-use=",
    "-B",
    "-L",
];

/// A file that is linked with the input but has other flags. Its object stands in for it among the input's others.
#[derive(Clone, Debug)]
pub struct Prebuilt {
    pub source: PathBuf,
    _object: Arc<Object>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

struct Database {
    path: PathBuf,
    entries: Vec<Entry>,
}

impl Input {
    /// The database's flags go before the toolchain's own, and its compiler is used unless the toolchain names one.
    pub fn with_recorded_flags(self, interrupt: &Interrupt) -> Result<Self, Error> {
        self.with_recorded_flags_unless(interrupt.cancel())
    }

    pub(crate) fn with_recorded_flags_unless(mut self, cancel: Cancel) -> Result<Self, Error> {
        let Some(path) = self.compile_commands.take() else { return Ok(self) };
        let database = Database::read(&path)?;
        read(&self.file)?;
        let Some(toolchain) = database.toolchain(&self.file, &self.toolchain)? else {
            return Err(Error::NotInBuild { file: self.file, database: database.path });
        };
        for other in self.others.iter_mut().filter(|other| other.extension() == Some(OsStr::new("c"))) {
            let differs = |own: &Toolchain| (&own.cc, &own.cflags) != (&toolchain.cc, &toolchain.cflags);
            let Some(own) = database.toolchain(other, &self.toolchain)?.filter(differs) else { continue };
            let compiler = Compiler::new(&own, other, cancel.clone())?;
            let object = compiler.object(&read(other)?, Purpose::Running, Instant::now() + BUILD_LIMIT)?;
            let object = object.map_err(|failure| harness::Error::Build(format!("{} {failure}", other.display())))?;
            self.prebuilt.push(Prebuilt { source: std::mem::replace(other, object.path()), _object: object.into() });
        }
        Ok(Self { toolchain, ..self })
    }
}

impl Database {
    /// `path` is the file, or its folder.
    fn read(path: &Path) -> Result<Self, Error> {
        let path = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
        let malformed =
            |error: serde_json::Error| Error::CompileCommands { path: path.clone(), cause: error.to_string() };
        let mut entries: Vec<Entry> = serde_json::from_slice(&read(&path)?).map_err(malformed)?;
        for entry in &mut entries {
            entry.directory = path.with_file_name("").join(&entry.directory);
        }
        Ok(Self { path, entries })
    }

    /// From the first command that compiles the file.
    fn toolchain(&self, file: &Path, given: &Toolchain) -> Result<Option<Toolchain>, Error> {
        let Some(entry) = self.entries.iter().find(|entry| entry.is_file(&entry.file, file)) else { return Ok(None) };
        let toolchain = || {
            let (cc, flags) = entry.compiler_and_flags(file)?;
            let quoted =
                |words: &[String]| shlex::try_join(words.iter().map(String::as_str)).or(Err("has a null byte"));
            let cflags = format!("{} {}", quoted(&flags)?, given.cflags);
            Ok(Toolchain { cc: Some(given.cc.clone().unwrap_or(quoted(&[cc])?)), cflags, ..given.clone() })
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

    fn compiler_and_flags(&self, file: &Path) -> Result<(String, Vec<String>), String> {
        let is_launcher = |word: &String| LAUNCHERS.contains(&word.rsplit('/').next().unwrap_or_default());
        let mut words = self.words()?.into_iter().skip_while(is_launcher);
        let cc = words.next().ok_or("is empty")?;
        let mut flags = Vec::new();
        while let Some(word) = words.next() {
            let starts = |prefix: &&str| word.starts_with(prefix);
            if DROPPED_WITH_VALUE.contains(&&*word) {
                words.next();
            } else if WITH_PATH.contains(&&*word) {
                flags.push(word);
                flags.extend(words.next().map(|path| self.rebased(&path)));
            } else if let Some(flag) = WITH_PATH.into_iter().find(starts) {
                flags.push(format!("{flag}{}", self.rebased(&word[flag.len()..])));
            } else if !(DROPPED.contains(&&*word)
                || DROPPED_WITH_VALUE.iter().chain(&DROPPED_PREFIXES).any(starts)
                || self.is_file(&word, file)
                || word.ends_with(".c") && !word.starts_with('-') && self.directory.join(&word).is_file())
            {
                flags.push(word);
            }
        }
        Ok((if cc.contains('/') { self.rebased(&cc) } else { cc }, flags))
    }

    /// What is not in the command's folder is left for the compiler to search for.
    fn rebased(&self, path: &str) -> String {
        let rebased = self.directory.join(path);
        if rebased.exists() { rebased.to_string_lossy().into() } else { path.into() }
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
        assert_eq!(cc, "gcc");
        assert_eq!(
            flags,
            ["-DS=\"a b\"", &format!("-I{generated}"), "-isystem", &generated, "-O3", "-include", "stdio.h"]
        );

        fs::write(root.join("build/more.rsp"), "@more.rsp").unwrap();
        assert!(entry.words().unwrap_err().contains("response files"));
    }
}
