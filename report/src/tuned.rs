//! The result of tuning one file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use nestune_transform::Fp;
use serde::Serialize;

use crate::json::{as_optional_text, as_text};
use crate::{Place, Refusal, Remark, Speedup};

#[derive(Debug, Serialize)]
pub struct Tuned {
    #[serde(serialize_with = "as_text")]
    pub output: PathBuf,
    /// The HTML page, unless it could not be written or the run is part of a batch.
    #[serde(serialize_with = "as_optional_text")]
    pub report: Option<PathBuf>,
    pub changed: bool,
    /// Replays the whole output.
    pub recipe: String,
    #[serde(flatten)]
    pub arithmetic: Arithmetic,
    /// How the output was checked against the original.
    pub check: String,
    /// `time`, `cachegrind` or `command`.
    pub measure: &'static str,
    /// What the output's machine code has over the input's. Measured only if there is a limit.
    pub added_code_bytes: Option<u64>,
    /// Of the searched regions together, over all their calls. Exactly 1 if nothing changed.
    pub speedup: Speedup,
    /// Of the whole process, as its user builds it. `None` with no `main`, or with a simulator.
    pub program_speedup: Option<Speedup>,
    /// Includes the reused ones.
    pub evaluations: usize,
    /// Evaluations taken from the journal.
    pub reused: usize,
    /// Variants that their machine code ruled out. They are not evaluations.
    pub pruned: usize,
    pub seconds: f64,
    pub interrupted: bool,
    /// The regions that were searched.
    pub regions: Vec<TunedRegion>,
    /// The nests that were not.
    pub declined: Vec<Refusal>,
    pub defects: Vec<Defect>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct TunedRegion {
    /// As a recipe names it.
    pub name: String,
    #[serde(flatten)]
    pub place: Place,
    /// Those that `--size` gave. A region that is tuned at several has an entry for each.
    pub sizes: BTreeMap<String, i64>,
    pub changed: bool,
    /// Has no steps if the region is unchanged.
    pub recipe: String,
    /// Of the search's winner over all the region's calls, if it came to a final comparison.
    pub speedup: Option<Speedup>,
    /// Why the region is unchanged, if it is.
    pub reason: Option<String>,
    /// What the recipe's vector loops leave scalar.
    pub remarks: Vec<Remark>,
    /// The original's typical call.
    pub original_seconds: f64,
    /// Of that call in the simulator, if there is one.
    pub original_cycles: Option<f64>,
    pub tuned_cycles: Option<f64>,
    pub evaluations: usize,
    pub stop: Stop,
    /// The variants that no other beat in both time and size, smallest first.
    pub front: Vec<FrontPoint>,
}

#[derive(Debug, Serialize)]
pub struct FrontPoint {
    /// Without the guard.
    pub code_bytes: u64,
    /// Over the fastest variant's, as the search measured it.
    pub relative_time: f64,
    pub recipe: String,
}

/// The instructions that the generated code may use.
#[derive(Debug, Serialize)]
pub struct Arithmetic {
    pub target: String,
    pub fp: String,
    /// Whether `fp` was not asked for, but follows from the compiler's flags or the source.
    pub flags_fuse: bool,
    pub threads: u32,
}

impl Arithmetic {
    /// Why the mode is not `exact`, if it was not asked for.
    pub fn reason(&self) -> Option<&'static str> {
        let reorders = self.fp == Fp::Fast.to_string();
        self.flags_fuse.then_some(match reorders {
            true => "this build already lets the compiler reorder sums",
            false => "these compiler flags already fuse multiply-adds",
        })
    }
}

/// Why a region's search ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Budget,
    Evaluations,
    Exhausted,
    Interrupted,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Budget => "the budget was spent",
            Self::Evaluations => "the evaluation limit was reached",
            Self::Exhausted => "nothing promising was left to try",
            Self::Interrupted => "it was interrupted",
        })
    }
}

/// A variant that did not build, crashed or computed a wrong value. That is always a bug in nestune or the compiler.
#[derive(Clone, Debug, Serialize)]
pub struct Defect {
    pub recipe: String,
    /// Completes "a variant ...".
    pub what: String,
}
