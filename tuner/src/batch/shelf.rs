//! An output that may no longer match its source must leave the output folder. It waits beside its record, so that a
//! mistyped command costs no finished work.

use std::fs;
use std::path::Path;

use super::record::Record;
use crate::Error;
use crate::analysis::read;
use crate::output::Destination;

const SHELVED_RECORD: &str = "shelved";
const SHELVED_OUTPUT: &str = "shelved-output";

/// Whether there was an output to take: one that the record vouches for.
pub(super) fn put_away(record_path: &Path, output: &Path) -> Result<bool, Error> {
    let Some(record) = Record::read(record_path).filter(|record| record.vouches_for(output)) else { return Ok(false) };
    Destination::of_our_own(&record_path.with_extension(SHELVED_OUTPUT))?.write(&read(output)?)?;
    record.write(&record_path.with_extension(SHELVED_RECORD))?;
    fs::remove_file(output).map_err(|source| Error::Write { path: output.into(), source })?;
    Ok(true)
}

/// Whether there was a result to bring back.
pub(super) fn bring_back(record_path: &Path, output: &Path, holds: impl Fn(&Record) -> bool) -> Result<bool, Error> {
    let shelved = record_path.with_extension(SHELVED_OUTPUT);
    let record = Record::read(&record_path.with_extension(SHELVED_RECORD));
    let Some(record) = record.filter(|record| holds(record) && record.vouches_for(&shelved)) else { return Ok(false) };
    Destination::of_our_own(output)?.write(&read(&shelved)?)?;
    record.write(record_path).map(|()| true)
}

/// Once a newer result has taken over the page's section.
pub(super) fn clear(record_path: &Path) {
    for ending in [SHELVED_RECORD, SHELVED_OUTPUT] {
        let _seldom_there = fs::remove_file(record_path.with_extension(ending));
    }
}
