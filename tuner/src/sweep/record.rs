//! A sweep's journal of raw samples, and the times that follow from them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, Median};

use crate::Error;
use crate::lattice::Point;
use crate::ledger::Ledger;
use crate::search::Failure;

/// Why a point is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pass {
    /// Every point, in one pair of runs.
    Survey,
    Contenders,
    Finalists,
    /// As the survey, to see how far the two differ.
    Noise,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    /// `None` for the nest with no steps.
    pub point: Option<Point>,
    pub pass: Pass,
    pub outcome: Result<Measured, Failure>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Measured {
    /// The seconds of the point and of the reference.
    pub pairs: Vec<[f64; 2]>,
    /// Of the variant's longest loop.
    pub instructions: usize,
    pub spills: usize,
}

pub(super) struct Record {
    ledger: Ledger,
    path: PathBuf,
    /// No pairs if it failed.
    pairs: HashMap<(Option<Point>, Pass), Vec<[f64; 2]>>,
}

impl Record {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let (ledger, entries) = Ledger::open(path).map_err(|source| Error::Write { path: path.into(), source })?;
        let mut record = Self { ledger, path: path.into(), pairs: HashMap::new() };
        entries.into_iter().for_each(|entry| record.learn(entry));
        Ok(record)
    }

    pub(super) fn add(&mut self, entry: Entry) -> Result<(), Error> {
        self.ledger.append(&entry).map_err(|source| Error::Write { path: self.path.clone(), source })?;
        self.learn(entry);
        Ok(())
    }

    fn learn(&mut self, Entry { point, pass, outcome }: Entry) {
        self.pairs.entry((point, pass)).or_default().extend(outcome.into_iter().flat_map(|measured| measured.pairs));
    }

    pub(super) fn has(&self, point: &Point, pass: Pass) -> bool {
        self.pairs.contains_key(&(Some(point.clone()), pass))
    }

    pub(super) fn has_original(&self) -> bool {
        self.pairs.contains_key(&(None, Pass::Finalists))
    }

    /// `None` if it has not been tried. The survey chose it by its time, so that time gives way to any later one.
    pub(super) fn time(&self, point: &Point) -> Option<Option<f64>> {
        let ratio = |passes: &[Pass]| self.ratio(Some(point), passes);
        self.has(point, Pass::Survey)
            .then(|| ratio(&[Pass::Contenders, Pass::Finalists]).or_else(|| ratio(&[Pass::Survey])))
    }

    pub(super) fn original(&self) -> Option<f64> {
        self.ratio(None, &[Pass::Finalists])
    }

    /// Those that have a time, fastest first.
    pub(super) fn ranked(&self, points: &[Point]) -> Vec<Point> {
        ranked(points, |point| self.time(point).flatten())
    }

    pub(super) fn ranked_by_survey(&self, points: &[Point]) -> Vec<Point> {
        ranked(points, |point| self.ratio(Some(point), &[Pass::Survey]))
    }

    pub(super) fn reference_seconds(&self) -> f64 {
        median(self.pairs.values().flatten().map(|[_, reference]| *reference)).unwrap_or(0.0)
    }

    pub(super) fn noise_floor(&self, points: &[Point]) -> Option<f64> {
        let miss = |point| Some((self.ratio(Some(point), &[Pass::Noise])? / self.time(point)??).ln().abs().exp_m1());
        median(points.iter().filter_map(miss))
    }

    fn ratio(&self, point: Option<&Point>, passes: &[Pass]) -> Option<f64> {
        let pairs = passes.iter().filter_map(|&pass| self.pairs.get(&(point.cloned(), pass))).flatten();
        median(pairs.map(|[own, reference]| own / reference).filter(|ratio| ratio.is_normal()))
    }
}

fn ranked(points: &[Point], time: impl Fn(&Point) -> Option<f64>) -> Vec<Point> {
    let mut timed: Vec<_> = points.iter().filter_map(|point| Some((time(point)?, point))).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    timed.into_iter().map(|(_, point)| point.clone()).collect()
}

fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    Some(Data::new(values.collect::<Vec<_>>()).median()).filter(|median| !median.is_nan())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn drift_cancels_and_a_lucky_survey_gives_way() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sweep.jsonl");
        let points = [0, 1].map(|structure| Point { structure, coordinates: Vec::new() });
        let mut record = Record::open(&path).unwrap();
        let passes = [
            (0, Pass::Survey, [1.0, 2.0]),
            (1, Pass::Survey, [6.0, 8.0]),
            (0, Pass::Contenders, [3.0, 3.0]),
            (0, Pass::Noise, [2.5, 2.0]),
        ];
        for (at, pass, pair) in passes {
            let outcome = Ok(Measured { pairs: vec![pair], instructions: 0, spills: 0 });
            record.add(Entry { point: Some(points[at].clone()), pass, outcome }).unwrap();
        }
        let record = Record::open(&path).unwrap();
        assert_eq!(points.each_ref().map(|point| record.time(point)), [Some(Some(1.0)), Some(Some(0.75))]);
        assert!((record.noise_floor(&points).unwrap() - 0.25).abs() < 1e-9);
    }
}
