//! All that the searches of a region tried, in order, which its page draws.

use nestune_transform::Step;

/// What the page shows of a region at one size, and the JSON leaves out.
pub struct Story {
    /// Its place among the program's.
    pub region: usize,
    pub steps: Vec<Step>,
    pub trace: Trace,
}

/// A region's searches. Each has a scale of its own.
pub struct Trace {
    pub search: History,
    /// Its first structure is the winner of `search`, as it was.
    pub post_passes: Option<History>,
    /// The original's time, on the scale of `search`.
    pub original: f64,
    /// Whether only the first trips of the outermost loop were timed.
    pub is_shortened: bool,
}

/// One search.
pub struct History {
    /// The structures of each part of the region.
    pub parts: Vec<Vec<Structure>>,
    pub attempts: Vec<Attempt>,
    pub winner: Option<Winner>,
}

/// One arrangement of the loops, with its numbers left open.
pub struct Structure {
    pub description: String,
    pub axes: Vec<Axis>,
}

/// One number of a structure, such as a tile size.
pub struct Axis {
    pub name: String,
    /// In order. Never empty.
    pub values: Vec<u32>,
}

/// A structure, by its place in its part, and an index into each of its axes.
#[derive(Debug, PartialEq, Eq)]
pub struct Point {
    pub structure: usize,
    pub coordinates: Vec<usize>,
}

/// The winner of the search's last races.
pub struct Winner {
    /// A point for each part, or `None` where the part keeps no steps.
    pub choice: Vec<Option<Point>>,
    /// On the search's scale.
    pub time: f64,
    pub code_bytes: u64,
}

pub struct Attempt {
    /// The points on trial, each with its part. The other parts stood at their best, or had no steps.
    pub points: Vec<(usize, Point)>,
    pub outcome: AttemptOutcome,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttemptOutcome {
    /// The time of each part, on the search's scale.
    Timed {
        times: Vec<f64>,
        code_bytes: u64,
    },
    Untimed(Setback),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Setback {
    Defect,
    TooSlow,
    Pruned,
    Refused,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    ThisRun,
    Journal,
    /// It has the code of an earlier attempt, and so takes that one's outcome.
    Twin,
}

impl Attempt {
    pub(crate) fn is_evaluation(&self) -> bool {
        self.origin != Origin::Twin
            && !matches!(self.outcome, AttemptOutcome::Untimed(Setback::Pruned | Setback::Refused))
    }
}

impl History {
    /// What became of each point of one part. Of points that failed together, none is blamed.
    pub fn of_part(&self, part: usize) -> impl Iterator<Item = (&Point, Result<f64, Setback>)> {
        self.attempts.iter().filter_map(move |Attempt { points, outcome, .. }| {
            let (_, point) = points.iter().find(|(own, _)| *own == part)?;
            match outcome {
                AttemptOutcome::Timed { times, .. } => Some((point, Ok(times[part]))),
                AttemptOutcome::Untimed(setback) => (points.len() == 1).then_some((point, Err(*setback))),
            }
        })
    }

    pub(crate) fn winning_point(&self, part: usize) -> Option<&Point> {
        self.winner.as_ref()?.choice[part].as_ref()
    }
}
