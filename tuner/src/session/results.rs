//! Where a session keeps its journal and its report.

use std::path::PathBuf;
use std::{env, fs};

use super::Session;
use crate::Error;
use crate::analysis::read;
use crate::fingerprint::Fingerprint;

pub(super) struct Results {
    pub journal: PathBuf,
    pub report: PathBuf,
}

impl Session<'_> {
    /// The names hold a digest of all that times depend on, so that a journal is reused only where it still holds.
    pub(super) fn results(&self) -> Result<Results, Error> {
        let (input, analysis) = (self.input, self.analysis);
        let nestune = env::current_exe().and_then(fs::metadata).map(|build| (build.len(), build.modified().ok())).ok();
        let conditions = [
            format!("{} {nestune:?}", env!("CARGO_PKG_VERSION")),
            nestune_harness::processor_name(),
            analysis.compiler.identity(),
            format!("{:?}", input.resources),
            format!("{} {} {:?} {:?}", analysis.settings.isa, analysis.settings.fp, input.sizes, self.tuning.arguments),
        ];
        let others = input.others.iter().map(|other| read(other)).collect::<Result<Vec<_>, _>>()?;
        let texts = [analysis.program.source()].into_iter().chain(others.iter().map(Vec::as_slice));
        let digest = Fingerprint::of(texts.chain(conditions.iter().map(String::as_bytes)));

        let stem: String = input.file.file_stem().unwrap_or_default().to_string_lossy().chars().take(48).collect();
        let path = |ending| self.tuning.results.join(format!("{stem}-{}.{ending}", digest.as_str()));
        Ok(Results { journal: path("journal.jsonl"), report: path("report.json") })
    }
}
