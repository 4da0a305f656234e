//! Where journals and reports are kept.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use nestune_harness::{Compiler, file_named_by};
use serde::Serialize;

use crate::analysis::{Analysis, read};
use crate::fingerprint::Fingerprint;
use crate::output::Destination;
use crate::report::{Event, to_json};
use crate::{Error, Input};

/// The names hold a digest of all that times depend on, so that a journal is reused only where it still holds.
pub(crate) struct Results {
    folder: PathBuf,
    stem: String,
}

impl Results {
    /// `options` are the command's own that change what is measured.
    pub(crate) fn new(
        analysis: &Analysis,
        input: &Input,
        arguments: &[OsString],
        options: &str,
        folder: &Path,
    ) -> Result<Self, Error> {
        let Analysis { compiler, program, settings, caches, .. } = analysis;
        let conditions = [
            circumstances(compiler, arguments),
            format!("{settings:?} {caches:?} {:?} {:?} {options}", input.resources, input.space),
            format!(
                "{:?} {:?}",
                input.sizes,
                input.standard_input.as_deref().and_then(|it| Fingerprint::of_file(it).ok())
            ),
        ];
        let mut texts =
            vec![program.source().to_vec(), compiler.preprocess_reproducibly(program.source(), &input.others)?];
        texts.extend(input.others.iter().map(|other| read(other)).collect::<Result<Vec<_>, _>>()?);
        let digest = Fingerprint::of(texts.iter().map(Vec::as_slice).chain(conditions.iter().map(String::as_bytes)));
        Ok(Self::named(&input.file, &digest, folder))
    }

    pub(crate) fn named(file: &Path, digest: &Fingerprint, folder: &Path) -> Self {
        let name: String = file.file_stem().unwrap_or_default().to_string_lossy().chars().take(48).collect();
        Self { folder: folder.into(), stem: format!("{name}-{}", digest.as_str()) }
    }

    pub(crate) fn path(&self, ending: &str) -> PathBuf {
        self.folder.join(format!("{}.{ending}", self.stem))
    }
}

/// The output is written by now, so a failure is only a warning.
pub(crate) fn keep_report(file: &Destination, report: &impl Serialize, listener: &dyn Fn(Event)) {
    if let Err(error) = file.write(to_json(report).unwrap_or_default().as_bytes()) {
        listener(Event::Warning(&error.to_string()));
    }
}

/// This build of nestune, the processor that programs run on, their runner, the compiler and the program's arguments.
pub(crate) fn circumstances(compiler: &Compiler, arguments: &[OsString]) -> String {
    // The length tells builds of one version apart. A date would also tell copies apart.
    let build = (env!("CARGO_PKG_VERSION"), env::current_exe().and_then(fs::metadata).ok().map(|file| file.len()));
    let arguments: Vec<_> = arguments.iter().map(with_its_file).collect();
    // A runner that cannot be reached is reported by whatever has to run something.
    let processor = compiler.processor().ok().flatten().map(|processor| &processor.name);
    format!("{build:?} {processor:?} {:?} {} {arguments:?}", compiler.runner(), compiler.identity())
}

fn with_its_file(argument: &OsString) -> (&OsString, Option<Fingerprint>) {
    (argument, file_named_by(argument).and_then(|(_, path)| Fingerprint::of_file(path).ok()))
}
