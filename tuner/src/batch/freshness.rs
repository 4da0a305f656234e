//! All that a file's result depends on, as one digest.

use std::path::PathBuf;

use nestune_harness::Compiler;

use super::{Request, Slurm, child};
use crate::analysis::read;
use crate::fingerprint::Fingerprint;
use crate::results::circumstances;
use crate::{Error, Input, Interrupt, Tuning};

/// Gives [`Error::Interrupted`] if the compiler hangs.
pub(super) fn conditions(
    request: &Request,
    slurm: Option<&Slurm>,
    interrupt: &Interrupt,
) -> Result<Fingerprint, Error> {
    child::watched(child::time_limit(&request.tuning), interrupt, |cancel| {
        let input = request.input.clone().with_recorded_flags_unless(cancel.clone())?;
        let source = read(&input.file)?;
        let compiler = Compiler::new(&input.toolchain, &input.file, cancel)?;
        let mut texts = vec![compiler.with_headers(&source, &input.others)?, source];
        for other in &input.others {
            texts.push(read(other)?);
        }
        // It makes no difference how the files are named, or where the journals are.
        let input = Input { file: PathBuf::new(), others: Vec::new(), prebuilt: Vec::new(), ..input };
        let tuning = Tuning { results: PathBuf::new(), section: None, ..request.tuning.clone() };
        let nodes = slurm.map(Slurm::choice_of_nodes);
        texts.push(format!("{input:?} {tuning:?} {nodes:?} {}", circumstances(&compiler, &tuning.arguments)).into());
        Ok(Fingerprint::of(texts))
    })
}
