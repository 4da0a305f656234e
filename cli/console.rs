//! The two output streams: results on the standard one, everything else on standard error.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use nestune_tuner::Error;
use serde::Serialize;

use crate::failure::{Failure, Status};

#[derive(Clone, Copy)]
pub struct Console {
    pub json: bool,
}

impl Console {
    /// Prints a command's result: `report` as JSON, or else `lines`.
    pub fn result(self, report: &impl Serialize, lines: &[String]) -> Result<(), Failure> {
        if self.json { output(&json(report)?) } else { self.text(lines) }
    }

    /// Prints part of a result that the JSON object will hold too.
    pub fn text(self, lines: &[String]) -> Result<(), Failure> {
        if self.json { Ok(()) } else { output(&lines.join("\n")) }
    }

    /// Prints a result that is too large to hold.
    pub fn file(self, path: &Path) -> Result<(), Failure> {
        self.bytes(&mut File::open(path).map_err(|source| Error::Read { path: path.into(), source })?)
    }

    pub fn bytes(self, bytes: &mut impl Read) -> Result<(), Failure> {
        printed(io::copy(bytes, &mut io::stdout()).map(drop))
    }

    pub fn fail(self, failure: &Failure) -> Status {
        complain(failure);
        if self.json {
            // The failure has been told once, and the status will tell it again.
            let _ = self.result(failure, &[]);
        }
        failure.status
    }
}

fn complain(failure: &Failure) {
    failure.declined.iter().for_each(diagnostic);
    let label = if failure.status == Status::NothingToTune { "note" } else { "error" };
    diagnostic(format_args!("{label}: {}", failure.message));
}

pub fn diagnostic(line: impl Display) {
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "{line}");
}

fn json(report: &impl Serialize) -> Result<String, Failure> {
    nestune_tuner::to_json(report).map_err(|error| Failure::new(Status::Failed, format!("cannot make JSON: {error}")))
}

fn output(text: &str) -> Result<(), Failure> {
    printed(writeln!(io::stdout(), "{text}"))
}

fn printed(result: io::Result<()>) -> Result<(), Failure> {
    match result {
        // A reader that has seen enough, such as `head`, is no failure.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(Status::Failed, format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}
