//! All that a file's result depends on, as one digest.

use std::path::PathBuf;

use nestune_harness::Compiler;

use super::{Request, Slurm, child};
use crate::analysis::{read, read_source};
use crate::fingerprint::Fingerprint;
use crate::output::{Readers, Sources};
use crate::results::circumstances;
use crate::{Error, Input, Interrupt, Tuning};

pub(super) struct Conditions {
    pub digest: Fingerprint,
    /// Who can read the file's sources.
    pub readers: Readers,
}

/// Gives [`Error::Interrupted`] if the compiler hangs.
pub(super) fn conditions(request: &Request, slurm: Option<&Slurm>, interrupt: &Interrupt) -> Result<Conditions, Error> {
    child::watched(child::time_limit(&request.tuning), interrupt, |cancel| {
        let input = request.input.clone().with_recorded_flags_unless(cancel.clone())?;
        let compiler = Compiler::new(&input.toolchain, &input.file, cancel)?;
        let source = read_source(&input.file, &compiler)?;
        let mut texts = vec![compiler.preprocess_reproducibly(&source, &input.others)?, source];
        for other in &input.others {
            texts.push(read(other)?);
        }
        let mut sources = Sources::default();
        sources.add_program(&input, &compiler, &[])?;
        // It makes no difference how the files are named, or where the journals are.
        let input =
            Input { file: PathBuf::new(), others: Vec::new(), prebuilt: Vec::new(), also_read: Vec::new(), ..input };
        let tuning = Tuning { results: PathBuf::new(), section: None, ..request.tuning.clone() };
        let nodes = slurm.map(Slurm::choice_of_nodes);
        texts.push(format!("{input:?} {tuning:?} {nodes:?} {}", circumstances(&compiler, &tuning.arguments)).into());
        Ok(Conditions { digest: Fingerprint::of(texts), readers: sources.readers() })
    })
}
