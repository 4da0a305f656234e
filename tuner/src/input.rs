//! What the user asks for.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nestune_harness::Toolchain;
use nestune_transform::{Fp, Isa};

use crate::strategy::StrategyName;

/// A file, how it is built, and what code to make for it.
#[derive(Clone, Debug)]
pub struct Input {
    pub file: PathBuf,
    /// Linked with `file`.
    pub others: Vec<PathBuf>,
    /// Empty to choose the regions automatically.
    pub functions: Vec<String>,
    pub sizes: Vec<(String, i64)>,
    /// The functions and sizes are meant for many files, so this one need not have them all.
    pub shares_options: bool,
    pub toolchain: Toolchain,
    /// `None` is exact, unless the compiler already fuses multiply-adds.
    pub fp: Option<Fp>,
    pub target: Target,
    pub resources: Resources,
}

/// What the generated code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resources {
    pub threads: u32,
    /// Bytes from the heap, for each call.
    pub most_scratch: Option<u64>,
}

impl Default for Resources {
    fn default() -> Self {
        Self { threads: 1, most_scratch: None }
    }
}

impl Input {
    /// With every option at its default.
    pub fn new(file: PathBuf) -> Self {
        Self {
            file,
            others: Vec::new(),
            functions: Vec::new(),
            sizes: Vec::new(),
            shares_options: false,
            toolchain: Toolchain { cflags: "-O2".into(), ..Toolchain::default() },
            fp: None,
            target: Target::Native,
            resources: Resources::default(),
        }
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Path> {
        [&self.file].into_iter().chain(&self.others).map(PathBuf::as_path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// The widest vector unit of this machine.
    Native,
    Isa(Isa),
}

/// How a file is searched.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// For the program's own `main`.
    pub arguments: Vec<OsString>,
    /// Wall time, everything included.
    pub budget: Duration,
    /// For the whole file, reused ones included.
    pub evaluations: Option<usize>,
    pub strategy: StrategyName,
    pub seed: u64,
    /// The folder for journals and reports.
    pub results: PathBuf,
}
