//! Reports as self-contained HTML pages.

use std::io::{self, Write};
use std::path::PathBuf;

use crate::{Refusal, Speedup};

/// One file of a batch.
pub struct Entry {
    /// Relative to the batch's folder.
    pub name: String,
    pub ending: Ending,
}

pub enum Ending {
    /// `section` is the file that [`crate::Tuning::section`] named.
    Tuned {
        changed: bool,
        speedup: Speedup,
        evaluations: usize,
        seconds: f64,
        section: PathBuf,
    },
    NothingToTune {
        message: String,
        declined: Vec<Refusal>,
    },
    Failed {
        message: String,
    },
    NotStarted,
}

/// `entries` may be walked several times, and only one is held at a time.
pub fn write_batch<I: Iterator<Item = Entry>>(
    _out: &mut dyn Write,
    _title: &str,
    _entries: impl Fn() -> I,
) -> io::Result<()> {
    Ok(())
}
