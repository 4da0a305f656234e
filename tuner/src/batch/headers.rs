//! Lets the tuned files find their headers in the output folder, as the originals do in theirs.

use std::ffi::OsStr;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Instant;
use std::{fs, io};

use nestune_harness::Compiler;

use super::{Batch, BatchFile, child};
use crate::analysis::read_source;
use crate::{Error, Input, Interrupt, Tuning};

/// For the headers under the batch's folder. Links, since a copy would go stale and would defeat `#pragma once`.
pub(super) fn link(
    batch: &Batch,
    file: &BatchFile,
    input: Input,
    tuning: &Tuning,
    interrupt: &Interrupt,
) -> Result<(), Error> {
    let limit = child::time_limit(tuning);
    child::watched(limit, interrupt, |cancel| {
        let input = Input { others: Vec::new(), ..input }.with_recorded_flags_unless(cancel.clone())?;
        let compiler = Compiler::new(&input.toolchain, &input.file, cancel.clone())?;
        let source = read_source(&input.file, &compiler)?;
        let object = compiler.object(&source, nestune_harness::CompileMode::Normal, Instant::now() + limit)?;
        let headers = object.map_or(Ok(Vec::new()), |object| object.headers())?;
        // A C file that is included may get an output of its own there.
        for header in headers.iter().filter(|header| header.extension() != Some(OsStr::new("c"))) {
            link_one(batch, header).map_err(|source| Error::Write { path: batch.out_folder.into(), source })?;
        }
        let there = Compiler::new(&input.toolchain, &file.output, cancel)?.preprocess_reproducibly(&source, &[]);
        if there.ok() == Some(compiler.preprocess_reproducibly(&source, &[])?) {
            return Ok(());
        }
        Err(Error::OtherHeaders { output: file.output.clone(), folder: file.input.with_file_name("") })
    })
}

fn link_one(batch: &Batch, header: &Path) -> io::Result<()> {
    let (Some(folder), Some(name)) = (header.parent(), header.file_name()) else { return Ok(()) };
    let folder = Path::new(".").join(folder).canonicalize()?;
    let Ok(relative) = folder.strip_prefix(batch.folder.canonicalize()?) else { return Ok(()) };
    let twin = batch.out_folder.join(relative);
    if twin.join(name).symlink_metadata().is_ok() {
        return Ok(());
    }
    fs::create_dir_all(&twin)?;
    symlink(pathdiff::diff_paths(&folder, twin.canonicalize()?).unwrap_or(folder).join(name), twin.join(name))
}
