//! Builds a whole program a file at a time, so that only what changes is compiled again.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::{Path, PathBuf};
use std::time::Instant;

use object::{Object as _, ObjectSection, ObjectSymbol, SymbolKind};

use super::{BUILD_LIMIT, Compiler, DEBUG_INFO_FLAGS, MOST_DIAGNOSTIC_BYTES};
use crate::build_folder::{BuildFolder, read};
use crate::error::CompileFailure;
use crate::{Error, Failure};

/// Enough to count all of a file's warnings.
const MOST_WARNING_BYTES: usize = 16 << 20;
/// Flags that let counts carry over between builds: counts find their function by its number and not its line, and
/// `-O3` does not inline more before they are taken.
const PROFILE_FLAGS: [&str; 4] =
    ["--param=profile-func-internal-id=1", "--param=early-inlining-insns=6", "-fno-lto", "-w"];

#[derive(Clone, Copy)]
pub enum CompileMode<'a> {
    /// The code that the user's command gives.
    Normal,
    /// gcc's code with branch counters.
    BranchCounters,
    /// gcc's assembly, with each block's count in a comment. It cannot be linked.
    Listing(&'a BranchCounts),
}

/// The `.gcda` file that a run with branch counters wrote for one object.
#[derive(Debug)]
pub struct BranchCounts(Vec<u8>);

#[derive(Debug)]
pub struct ObjectFile {
    build: BuildFolder,
    /// The warnings under `-Wall` and `-Wextra`. Each ends in its option, as in `[-Wunused]`, if it has one.
    warnings: Vec<String>,
}

impl ObjectFile {
    pub fn path(&self) -> PathBuf {
        self.file("o")
    }

    pub fn has_warnings(&self) -> bool {
        !self.warnings.is_empty()
    }

    /// A warning of a kind that this object has more of than `original` has.
    pub fn new_warning(&self, original: &Self) -> Option<&str> {
        fn kind(warning: &str) -> Option<&str> {
            warning.rsplit_once("[-W").map(|(_, option)| option)
        }
        let mut surplus = HashMap::<_, isize>::new();
        self.warnings.iter().for_each(|warning| *surplus.entry(kind(warning)).or_default() += 1);
        original.warnings.iter().for_each(|warning| *surplus.entry(kind(warning)).or_default() -= 1);
        self.warnings.iter().map(String::as_str).find(|warning| surplus[&kind(warning)] > 0)
    }

    /// Reads and removes the object's branch counts, so that the next run counts from zero.
    pub fn take_counts(&self) -> Option<BranchCounts> {
        let counts = fs::read(self.file("gcda")).ok()?;
        fs::remove_file(self.file("gcda")).ok().map(|()| BranchCounts(counts))
    }

    pub fn listing(&self) -> Result<String, Error> {
        self.text("s")
    }

    /// The headers that the object's source included, other than the system's.
    pub fn headers(&self) -> Result<Vec<PathBuf>, Error> {
        Ok(prerequisites(&self.text("d")?, &self.build))
    }

    /// A digest of a function's machine code, with its clones and split parts. `None` if the object has no code under
    /// that name.
    pub fn code_digest(&self, function: &str) -> Option<u64> {
        let bytes = fs::read(self.path()).ok()?;
        let (file, mut hasher) = (object::File::parse(&*bytes).ok()?, None);
        for symbol in file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text) {
            if symbol.name().is_ok_and(|name| name.split('.').next() == Some(function)) {
                let section = file.section_by_index(symbol.section_index()?).ok()?;
                hasher
                    .get_or_insert_with(DefaultHasher::new)
                    .write(section.data_range(symbol.address(), symbol.size()).ok()??);
            }
        }
        hasher.map(|hasher| hasher.finish())
    }

    fn file(&self, extension: &str) -> PathBuf {
        self.build.output().with_extension(extension)
    }

    fn text(&self, extension: &str) -> Result<String, Error> {
        Ok(String::from_utf8_lossy(&read(&self.file(extension))?).into_owned())
    }
}

impl Compiler {
    /// The same compiler, for another file of the program.
    pub fn for_source(&self, source: &Path) -> Self {
        Self { source: source.into(), ..self.clone() }
    }

    /// A source file's name in its object, and so in a profile. `=` is replaced, since gcc would cut the name there.
    pub fn compiled_name(source: &Path) -> PathBuf {
        source.to_string_lossy().replace('=', "_").into()
    }

    /// The headers that `text` includes in place of the source file, other than the system's.
    pub fn headers(&self, text: &[u8]) -> Result<Vec<PathBuf>, Error> {
        let build = BuildFolder::new(text)?;
        let mut command = self.compile_command(&build);
        command.args(["-w", "-MM"]);
        let rule = self.run(command, &build, BUILD_LIMIT)?.map_err(|why| Error::InvalidC(why.to_string()))?;
        Ok(prerequisites(&String::from_utf8_lossy(&rule), &build))
    }

    /// Compiles `text` in place of the source file, and under its name.
    pub fn object(
        &self,
        text: &[u8],
        mode: CompileMode,
        deadline: Instant,
    ) -> Result<Result<ObjectFile, Failure>, Error> {
        let mut object = ObjectFile { build: BuildFolder::new(text)?, warnings: Vec::new() };
        let (mut command, mut renaming) = (self.compile_command(&object.build), OsString::from("-ffile-prefix-map="));
        renaming.extend([
            object.build.input().as_os_str(),
            "=".as_ref(),
            Self::compiled_name(&self.source).as_os_str(),
        ]);
        command.arg(renaming);
        let unmirrored =
            |root: &Path| OsString::from_iter(["-ffile-prefix-map=".as_ref(), root.as_os_str(), "=".as_ref()]);
        command.args(self.mirror.as_ref().map(|mirror| unmirrored(mirror.root())));
        // The program may print when it was built.
        command.env("SOURCE_DATE_EPOCH", "0").env("LC_ALL", "C");
        match mode {
            CompileMode::Normal => {
                command
                    .args(DEBUG_INFO_FLAGS)
                    .args(["-Wall", "-Wextra", "-Wno-error", "-MMD", "-MF"])
                    .arg(object.file("d"));
                command.args(["-c", "-o"]).arg(object.path())
            }
            CompileMode::BranchCounters => {
                command.args(PROFILE_FLAGS).args(["-fprofile-arcs", "-c", "-o"]).arg(object.path())
            }
            CompileMode::Listing(BranchCounts(counts)) => {
                fs::write(object.file("gcda"), counts).map_err(Error::io("write to the temporary folder"))?;
                command.args(PROFILE_FLAGS).args(["-fbranch-probabilities", "-fprofile-correction"]);
                command.args(["-Wno-coverage-mismatch", "-g0", "-dA", "-S", "-o"]).arg(object.file("s"))
            }
        };
        let limit = deadline.saturating_duration_since(Instant::now());
        Ok(match self.run_with_diagnostics(command, &object.build, limit, MOST_WARNING_BYTES)? {
            Ok((_, diagnostics)) => {
                object.warnings =
                    diagnostics.lines().filter_map(|line| Some(line.split_once("warning: ")?.1.into())).collect();
                self.unreplaced_header(&object)?.map_or(Ok(object), |header| {
                    Err(Failure::Build(format!(
                        "{} is included by its full path, so no copy can stand in",
                        header.display()
                    )))
                })
            }
            Err(CompileFailure::TimedOut(_)) => Err(Failure::TimedOut),
            Err(CompileFailure::Diagnostics(text)) => {
                let from_error = text.split_inclusive('\n').skip_while(|line| !line.contains("error"));
                let from_error: String = from_error.flat_map(str::chars).take(MOST_DIAGNOSTIC_BYTES).collect();
                Err(Failure::Build(if from_error.is_empty() { text } else { from_error }))
            }
        })
    }

    /// A header that was to be replaced, but whose original text the object included.
    fn unreplaced_header(&self, object: &ObjectFile) -> Result<Option<PathBuf>, Error> {
        let Some(mirror) = self.mirror.as_ref().filter(|_| object.file("d").exists()) else { return Ok(None) };
        let mut included = object.headers()?.into_iter().filter_map(|header| header.canonicalize().ok());
        Ok(included.find(|header| mirror.replaced.contains(header)))
    }
}

/// The prerequisites of a `make` rule, without the source in `build`.
fn prerequisites(rule: &str, build: &BuildFolder) -> Vec<PathBuf> {
    let rule = rule.replace("\\\n", " ").replace('\'', "\\'").replace("$$", "$");
    let words = shlex::split(&rule).unwrap_or_default().into_iter().skip(1).map(PathBuf::from);
    words.filter(|path| !path.starts_with(build.folder()) && path.is_file()).collect()
}
