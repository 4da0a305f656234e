//! One file's tuning, with all that another machine needs to carry it out.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::child::{self, Finished};
use super::record::{self, Origin, Outcome, Record};
use super::{BatchFile, Request};
use crate::fingerprint::Fingerprint;
use crate::{Error, Interrupt};

/// Paths are strings of the system, which JSON can hold whatever their bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    attempt: u64,
    input: OsString,
    output: OsString,
    pub record: OsString,
    arguments: Vec<OsString>,
    conditions: Option<Fingerprint>,
    pub limit: Duration,
}

impl Task {
    pub(super) fn new(file: &BatchFile, request: Request, record: &Path, conditions: Option<Fingerprint>) -> Self {
        Self {
            attempt: rand::random(),
            input: file.input.clone().into(),
            output: file.output.clone().into(),
            record: record.into(),
            limit: child::time_limit(&request.tuning),
            arguments: request.arguments,
            conditions,
        }
    }

    /// Whether an earlier run has done it, and its output is still there.
    pub(super) fn is_done(&self) -> bool {
        let is_intact = |record: &Record| record.output.is_none() || record.output == digest(&self.output);
        self.earlier().is_some_and(|record| record.is_final && record.origin == self.origin() && is_intact(&record))
    }

    /// Whether this very task has left its record.
    pub(super) fn has_ended(&self) -> bool {
        self.earlier().is_some_and(|record| record.attempt == self.attempt)
    }

    pub(super) fn is_same_work_as(&self, other: &Self) -> bool {
        (&self.record, &self.conditions) == (&other.record, &other.conditions)
    }

    pub(super) fn attempt(&self, interrupt: &Interrupt) -> Record {
        let origin = self.origin();
        let report = match child::run(&self.arguments, self.limit, interrupt) {
            Ok(finished) => self.report(finished),
            Err(error) => record::failure(&format!("cannot start nestune for it: {error}")),
        };
        Record::new(self.attempt, origin, report)
    }

    pub(super) fn fail(&self, cause: &str) -> Result<(), Error> {
        self.conclude(Record::new(self.attempt, self.origin(), record::failure(cause)))
    }

    fn report(&self, Finished { status, printed, overran }: Finished) -> Map<String, Value> {
        let report = serde_json::from_slice(&printed).ok().filter(|report| Outcome::of(report).is_some());
        match report {
            Some(report) if status.success() || !overran => report,
            _ if overran => record::failure(&format!("it hangs, and was stopped after {} s", self.limit.as_secs())),
            _ => record::failure(&format!("its run of nestune ended abruptly, with {status}")),
        }
    }

    pub(super) fn conclude(&self, mut record: Record) -> Result<(), Error> {
        let present = digest(&self.output);
        let ours = self.earlier().filter(|earlier| present.is_some() && earlier.output == present);
        match (Outcome::of(&record.report), ours) {
            (Some(Outcome::Tuned { .. }), _) => record.output = present,
            (_, Some(earlier)) if earlier.origin.source == record.origin.source => record.output = present,
            // It would pass for a tuned copy of what the source is now.
            (_, Some(_)) => fs::remove_file(&self.output)
                .map_err(|source| Error::Write { path: self.output.clone().into(), source })?,
            (_, None) => {}
        }
        record.write(self.record.as_ref())
    }

    fn origin(&self) -> Origin {
        Origin { conditions: self.conditions.clone(), source: digest(&self.input) }
    }

    fn earlier(&self) -> Option<Record> {
        Record::read(self.record.as_ref())
    }
}

fn digest(file: &OsString) -> Option<Fingerprint> {
    Path::new(file).is_file().then(|| Fingerprint::of_file(file.as_ref()).ok())?
}
