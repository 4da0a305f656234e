//! A sweep's journal of raw samples, and the times that follow from them.
//!
//! A neighbour on the same physical core slows a loop that is short of issue slots far more than one that waits on a
//! sum, so a ratio taken in a slow spell is wrong. A point's time is therefore its shortest run, over the reference's
//! shortest in the groups that it ran in. The reference has more runs, so a point that is not measured again tends to
//! be recorded too slow, by up to 15% on a noisy machine.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use statrs::statistics::{Data, Median};

use crate::Error;
use crate::search::Failure;
use crate::search::lattice::Point;
use crate::search::ledger::Ledger;

/// No disturbance makes a good point take this many times as long as the fastest.
const HOPELESS: f64 = 3.0;
/// A run this short can be outlasted by one interruption.
const BRIEF_SECONDS: f64 = 0.01;

/// Why a point is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Pass {
    /// Every point, until its time has settled.
    Survey,
    Contenders,
    Finalists,
    /// As the survey, to see how far the two differ.
    Noise,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SweepEntry {
    /// `None` for the nest with no steps.
    pub point: Option<Point>,
    pub pass: Pass,
    pub outcome: Result<Measured, Failure>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Measured {
    /// The seconds of the point and of the reference.
    pub pairs: Vec<[f64; 2]>,
    /// The reference's shortest run among those of all the points measured together.
    pub level: f64,
    /// Of the variant's longest loop.
    pub instructions: usize,
    pub spills: usize,
}

pub(super) struct Record {
    ledger: Ledger,
    path: PathBuf,
    /// The point's shortest run, and the level. Empty if it failed.
    shortest: HashMap<(Option<Point>, Pass), Vec<[f64; 2]>>,
    /// Those that were wrong or crashed in any pass. They have no time.
    defective: HashSet<Option<Point>>,
    /// Of every entry, in rising order.
    levels: Vec<f64>,
}

impl Record {
    pub(super) fn open(path: &Path) -> Result<Self, Error> {
        let (ledger, entries) = Ledger::open(path).map_err(|source| Error::Write { path: path.into(), source })?;
        let mut record =
            Self { ledger, path: path.into(), shortest: HashMap::new(), defective: HashSet::new(), levels: Vec::new() };
        entries.into_iter().for_each(|entry| record.learn(entry));
        Ok(record)
    }

    pub(super) fn add(&mut self, entry: SweepEntry) -> Result<(), Error> {
        self.ledger.append(&entry).map_err(|source| Error::Write { path: self.path.clone(), source })?;
        self.learn(entry);
        Ok(())
    }

    fn learn(&mut self, SweepEntry { point, pass, outcome }: SweepEntry) {
        self.defective.extend(matches!(outcome, Err(Failure::Defect(_))).then(|| point.clone()));
        let shortest = self.shortest.entry((point, pass)).or_default();
        if let Ok(Measured { pairs, level, .. }) = outcome {
            shortest.push([least(pairs.iter().map(|[own, _]| *own)), level]);
            self.levels.insert(self.levels.partition_point(|&other| other < level), level);
        }
    }

    pub(super) fn has(&self, point: &Point, pass: Pass) -> bool {
        self.shortest.contains_key(&(Some(point.clone()), pass))
    }

    pub(super) fn has_original(&self) -> bool {
        self.shortest.contains_key(&(None, Pass::Finalists))
    }

    /// `None` if it has not been tried.
    pub(super) fn time(&self, point: &Point) -> Option<Option<f64>> {
        self.has(point, Pass::Survey)
            .then(|| self.ratio(Some(point), &[Pass::Survey, Pass::Contenders, Pass::Finalists]))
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

    /// What the reference takes when nothing disturbs it, as far as that has been seen.
    pub(super) fn calm_seconds(&self) -> Option<f64> {
        self.levels.get(self.levels.len() / 4).copied()
    }

    /// A point that takes longer needs no precise time, and its runs are the dearest.
    pub(super) fn hopeless_seconds(&self) -> f64 {
        HOPELESS * least(self.shortest.values().flatten().map(|[own, _]| *own)).max(BRIEF_SECONDS)
    }

    /// Those whose times matter, the last first. The others had one run, and would overstate the noise.
    pub(super) fn hopeful(&self, points: &[Point]) -> Vec<Point> {
        let hopeless = self.hopeless_seconds();
        let is_hopeful = |point: &&Point| {
            let survey = self.shortest.get(&(Some((*point).clone()), Pass::Survey));
            survey.into_iter().flatten().any(|[own, _]| *own <= hopeless)
        };
        points.iter().rev().filter(is_hopeful).cloned().collect()
    }

    pub(super) fn noise_floor(&self, points: &[Point]) -> Option<f64> {
        let miss =
            |point: &Point| Some((self.ratio(Some(point), &[Pass::Noise])? / self.time(point)??).ln().abs().exp_m1());
        median(self.hopeful(points).iter().filter_map(miss))
    }

    /// A disturbance only ever adds time, and not to both sides alike, so each side's shortest run counts.
    fn ratio(&self, point: Option<&Point>, passes: &[Pass]) -> Option<f64> {
        let entries = || passes.iter().filter_map(|&pass| self.shortest.get(&(point.cloned(), pass))).flatten();
        let [own, level] = [0, 1].map(|side| least(entries().map(|entry| entry[side])));
        Some(own / level).filter(|ratio| ratio.is_normal() && !self.defective.contains(&point.cloned()))
    }
}

pub(super) fn least(seconds: impl Iterator<Item = f64>) -> f64 {
    seconds.fold(f64::INFINITY, f64::min)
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
    fn drift_cancels_and_disturbed_runs_do_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("sweep.jsonl");
        let points = [0, 1].map(|structure| Point { structure, coordinates: Vec::new() });
        let mut record = Record::open(&path).unwrap();
        for (at, pass, runs, level) in [
            (0, Pass::Survey, [2.0, 9.0], 4.0),
            (0, Pass::Contenders, [7.0, 3.0], 2.0),
            (0, Pass::Noise, [2.5, 2.6], 2.0),
            (1, Pass::Survey, [6.0, 6.5], 8.0),
        ] {
            let outcome = Ok(Measured { pairs: runs.map(|own| [own, 9.0]).into(), level, instructions: 0, spills: 0 });
            record.add(SweepEntry { point: Some(points[at].clone()), pass, outcome }).unwrap();
        }
        let mut record = Record::open(&path).unwrap();
        assert_eq!(points.each_ref().map(|point| record.time(point)), [Some(Some(1.0)), Some(Some(0.75))]);
        assert!((record.noise_floor(&points).unwrap() - 0.25).abs() < 1e-9);

        let outcome = Err(Failure::Defect("crashed".into()));
        record.add(SweepEntry { point: Some(points[1].clone()), pass: Pass::Finalists, outcome }).unwrap();
        assert_eq!(record.ranked(&points), points[..1]);
    }
}
