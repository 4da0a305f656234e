//! Every evaluation, written down as it ends, so that a killed run can resume. One JSON object a line.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Choice;
use super::evaluator::{Failure, Samples};
use crate::fingerprint::Fingerprint;

/// Lines of any other format are ignored.
const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// Of the region and its workload.
    pub subject: Fingerprint,
    pub recipe: String,
    pub choice: Choice,
    /// The parts whose point was on trial.
    pub on_trial: Vec<usize>,
    #[serde(flatten)]
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Verdict {
    Timed {
        /// The time of each part, on the scale that all of the region's entries share.
        times: Vec<f64>,
        /// The recipe that it was paired with.
        against: Option<String>,
        samples: Samples,
    },
    Failed(Failure),
}

#[derive(Serialize, Deserialize)]
struct Line<E> {
    format: u32,
    #[serde(flatten)]
    entry: E,
}

#[derive(Default)]
pub(crate) struct Journal {
    /// What earlier runs measured, in order.
    earlier: Vec<Entry>,
    /// `None` if nothing is being kept.
    file: Option<File>,
}

impl Journal {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A killed run may have left half a line, which must not spoil the next one.
        if bytes.last().is_some_and(|&last| last != b'\n') {
            file.write_all(b"\n")?;
        }
        let lines = bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        let entries = lines.filter(|line: &Line<Entry>| line.format == FORMAT).map(|line| line.entry);
        Ok(Self { earlier: entries.collect(), file: Some(file) })
    }

    pub(super) fn recall(&mut self, subject: &Fingerprint) -> Vec<Entry> {
        self.earlier.extract_if(.., |entry| entry.subject == *subject).collect()
    }

    /// After one failure, nothing more is written.
    pub(super) fn record(&mut self, entry: &Entry) -> io::Result<()> {
        let Some(mut file) = self.file.take() else { return Ok(()) };
        let line = serde_json::to_string(&Line { format: FORMAT, entry })? + "\n";
        file.write_all(line.as_bytes())?;
        self.file = Some(file);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_costs_only_itself() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/journal.jsonl");
        let samples = Samples { candidate: vec![vec![0.1 + 0.2]], reference: Vec::new() };
        let verdict = Verdict::Timed { times: vec![0.25], against: None, samples };
        let subject = Fingerprint::of(["region"]);
        let first =
            Entry { subject: subject.clone(), recipe: "first".into(), choice: vec![None], on_trial: vec![0], verdict };
        let second = Entry { recipe: "second".into(), verdict: Verdict::Failed(Failure::TooSlow), ..first.clone() };

        Journal::open(&path).unwrap().record(&first).unwrap();
        let line = fs::read_to_string(&path).unwrap();
        let foreign = line.replace("first", "foreign").replace("\"format\":1", "\"format\":0");
        fs::write(&path, [&line, &foreign, &line[..30]].concat()).unwrap();
        Journal::open(&path).unwrap().record(&second).unwrap();

        let mut journal = Journal::open(&path).unwrap();
        assert_eq!(journal.recall(&Fingerprint::of(["another region"])), []);
        assert_eq!(journal.recall(&subject), [first, second]);
    }
}
