//! One file's tuning, with all that another machine needs to carry it out.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::child::{self, Finished};
use super::record::{self, Origin, Outcome, Record, digest};
use super::{BatchFile, Request, shelf};
use crate::fingerprint::Fingerprint;
use crate::{Error, Interrupt};

/// Paths are strings of the system, which JSON can hold whatever their bytes.
#[derive(Serialize, Deserialize)]
pub(super) struct Task {
    attempt: u64,
    name: OsString,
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
            name: file.name.clone().into(),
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
        let is_intact = |record: &Record| record.output.is_none() || record.vouches_for(self.output.as_ref());
        self.earlier().is_some_and(|record| self.is_answered_by(&record) && is_intact(&record))
    }

    /// Whether an earlier run has done it, and its output has now been put back.
    pub(super) fn recover(&self) -> Result<bool, Error> {
        shelf::bring_back(self.record.as_ref(), self.output.as_ref(), |record| self.is_answered_by(record))
    }

    fn is_answered_by(&self, record: &Record) -> bool {
        record.is_final && record.origin == self.origin()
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
        Record::new(self.attempt, self.name.clone(), origin, report)
    }

    pub(super) fn fail(&self, cause: &str) -> Result<(), Error> {
        self.conclude(Record::new(self.attempt, self.name.clone(), self.origin(), record::failure(cause)))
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
        if record.is_tuned() {
            record.output = digest(self.output.as_ref());
            shelf::clear(self.record.as_ref());
        } else {
            shelf::put_away(self.record.as_ref(), self.output.as_ref())?;
        }
        record.write(self.record.as_ref())
    }

    fn origin(&self) -> Origin {
        Origin { conditions: self.conditions.clone(), source: digest(self.input.as_ref()) }
    }

    fn earlier(&self) -> Option<Record> {
        Record::read(self.record.as_ref())
    }
}
