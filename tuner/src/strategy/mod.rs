//! Strategies choose the points to measure. They see no C, no compiler and no clock.

mod queue;

use std::fmt;
use std::str::FromStr;

use crate::lattice::{Point, Structure};

pub use queue::Queue;

/// The source of all chance in a search; the same seed gives the same draws on every platform.
pub type Rng = rand_chacha::ChaCha8Rng;

/// What became of a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Its time, in any unit that is the same for all points.
    Timed(f64),
    /// It has no time: it was refused, or it did not run properly.
    Failed,
}

pub trait Strategy: Send {
    /// The next point worth measuring, never the same one twice. May be called again before the answer is told.
    /// `None` means that nothing is left, unless an answer still owed opens more.
    fn ask(&mut self, rng: &mut Rng) -> Option<Point>;

    /// A resumed search also tells of points that were not asked for. They are then never asked for.
    fn tell(&mut self, point: &Point, outcome: Outcome);
}

/// The strategies that can be chosen by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum StrategyName {
    #[default]
    Queue,
}

impl StrategyName {
    /// A fresh search of `structures`, which are listed with the most promising first.
    pub fn start(self, structures: &[Structure]) -> Box<dyn Strategy> {
        match self {
            Self::Queue => Box::new(Queue::new(structures)),
        }
    }
}

impl FromStr for StrategyName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name {
            "queue" => Ok(Self::Queue),
            _ => Err("the only strategy is `queue`"),
        }
    }
}

impl fmt::Display for StrategyName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Queue => f.write_str("queue"),
        }
    }
}
