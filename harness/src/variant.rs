//! A compiled variant, and what its machine code shows.

use std::path::Path;
use std::sync::Arc;

use object::{Object, ObjectSection};

use crate::build_folder::{BuildFolder, read};
use crate::{Error, InnerLoop};

/// A shared object that exports `nestune_trial`.
#[derive(Clone, Debug)]
pub struct Variant {
    pub(crate) build: Arc<BuildFolder>,
    pub assembly: String,
    /// The bytes of the variant's instructions and constants.
    pub code_bytes: u64,
}

impl Variant {
    pub(crate) fn read(build: BuildFolder) -> Result<Self, Error> {
        let assembly = String::from_utf8_lossy(&read(&build.assembly())?).into_owned();
        Ok(Self { assembly, code_bytes: code_bytes(&build.output())?, build: build.into() })
    }

    pub fn longest_loop(&self) -> InnerLoop {
        InnerLoop::longest(&self.assembly)
    }
}

/// The bytes of instructions and constants in an object file.
pub(crate) fn code_bytes(path: &Path) -> Result<u64, Error> {
    let bytes = read(path)?;
    let file = object::File::parse(&*bytes);
    let file = file.map_err(|error| Error::Build(format!("the compiler's output cannot be read: {error}")))?;
    let is_code = |name: &str| name.starts_with(".text") || name.starts_with(".rodata");
    Ok(file.sections().filter(|section| section.name().is_ok_and(is_code)).map(|section| section.size()).sum())
}
