//! What the user asks for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use nestune_harness::{Caches, ObjectFile, Toolchain};
use nestune_transform::{Fp, Isa};

/// A file, how it is built, and what code to make for it.
#[derive(Clone, Debug)]
pub struct Input {
    pub file: PathBuf,
    /// Linked with `file`.
    pub others: Vec<PathBuf>,
    /// Where the toolchain's first flags are still to be taken from: see [`Self::with_recorded_flags`].
    pub compile_commands: Option<PathBuf>,
    pub prebuilt: Vec<Prebuilt>,
    /// The file that every run of the program reads in `tune` and `sweep`.
    pub standard_input: Option<PathBuf>,
    /// Further files that no output may replace, such as a recipe or the program's standard input.
    pub also_read: Vec<PathBuf>,
    /// Whether outputs may replace files that nestune did not write, or that were edited since.
    pub is_forced: bool,
    /// Empty to choose the regions automatically.
    pub functions: Vec<String>,
    pub sizes: Sizes,
    /// The functions and sizes are meant for many files, so this one need not have them all.
    pub shares_options: bool,
    pub toolchain: Toolchain,
    /// `None` is exact, unless the compiler already fuses multiply-adds.
    pub fp: Option<Fp>,
    pub target: Target,
    pub resources: Resources,
    pub space: SpaceName,
    /// `None` for this machine's.
    pub caches: Option<Caches>,
}

/// A file that is linked with the input but has other flags. Its object stands in for it among the input's others.
#[derive(Clone, Debug)]
pub struct Prebuilt {
    pub source: PathBuf,
    pub(crate) object: Arc<ObjectFile>,
}

/// Values for the integer parameters of a kernel that has no `main`.
pub type Sizes = Vec<(String, i64)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpaceName {
    Auto,
    /// Unrolling, one tile size and padding, as in Bodin et al. (1998).
    Paper,
}

/// What the generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub threads: u32,
    /// Bytes from the heap, for each call.
    pub most_scratch: Option<u64>,
    /// Whether the space must also have points with little code.
    pub is_code_scarce: bool,
}

impl Default for Resources {
    fn default() -> Self {
        Self { threads: 1, most_scratch: None, is_code_scarce: false }
    }
}

impl Input {
    /// With every option at its default.
    pub fn new(file: PathBuf) -> Self {
        Self {
            file,
            others: Vec::new(),
            compile_commands: None,
            prebuilt: Vec::new(),
            standard_input: None,
            also_read: Vec::new(),
            is_forced: false,
            functions: Vec::new(),
            sizes: Vec::new(),
            shares_options: false,
            toolchain: Toolchain { cflags: "-O2".into(), ..Toolchain::default() },
            fp: None,
            target: Target::Native,
            resources: Resources::default(),
            space: SpaceName::Auto,
            caches: None,
        }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Path> {
        let prebuilt = self.prebuilt.iter().map(|prebuilt| &prebuilt.source);
        [&self.file].into_iter().chain(&self.others).chain(prebuilt).map(PathBuf::as_path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The widest vector unit of this machine.
    Native,
    Isa(Isa),
}

/// What machine code may cost.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct CodeSize {
    pub most_bytes: Option<u64>,
    /// The search minimises the time multiplied by the size to this power.
    pub weight: f64,
}
