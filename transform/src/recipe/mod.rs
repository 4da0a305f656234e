//! Recipes: what to do to each region, as data with one text form.

mod assumption;
mod coordinate;
mod parse;
mod size_range;
mod stamp;

use std::fmt;

pub(crate) use crate::flags::Effect;
pub use crate::flags::{Dialect, Flags, FlagsError};
use crate::settings::{Fp, Isa, Settings};
pub use assumption::{Assumption, assumptions_in};
pub use coordinate::{Coordinate, LARGEST_FACTOR as LARGEST_COORDINATE_FACTOR};
pub use parse::{MOST_THREADS, RecipeError};
pub use size_range::SizeRange;
pub use stamp::Stamp;

const VERSION: &str = "v1";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Recipe {
    pub isa: Option<Isa>,
    pub fp: Option<Fp>,
    /// The steps for each region. A section without a name is for the file's only region.
    pub sections: Vec<(Option<RegionName>, Vec<Step>)>,
    /// Functions that get compiler settings of their own.
    pub functions: Vec<(String, Flags)>,
    /// The C files whose functions the regions may inline, by their paths from this file's folder.
    pub other_files: Vec<String>,
    /// The functions that other files have inlined.
    pub exports: Vec<String>,
}

/// A region's name: `gemm` is the first region of that function, and `gemm#2` the second.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RegionName {
    pub function: String,
    pub ordinal: usize,
}

/// A loop's name: `i` is a loop of the source, `i.1` the first loop over its tiles, and `i@S2` the one around a
/// statement.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LoopName {
    pub counter: String,
    /// The tiling level: zero for the source's loop.
    pub level: u32,
    /// The index, from zero, of a statement inside the loop.
    pub around: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Makes the names in later steps mean the loops around this statement, counted from zero.
    At(usize),
    Interchange(LoopName, LoopName),
    Order(Vec<LoopName>),
    Tile(Vec<(LoopName, u32)>),
    Block {
        name: String,
        size: u32,
        /// The loop in whose body the blocks go. With none, they go around the whole nests.
        inside: Option<LoopName>,
        /// The length of the ring on which the iterations lie, if the last is a neighbour of the first.
        period: Option<u32>,
        coordinates: Vec<Coordinate>,
    },
    /// Makes one loop of neighbours. Each is named by one of its statements, with its shift or its one iteration.
    Fuse(Vec<Coordinate>),
    /// Keeps an intermediate array in as small a buffer as the order allows, and leaves its own memory alone.
    Fold(String),
    /// Works on a copy of an array of structs that has each member's values next to each other.
    Deinterleave(String),
    Distribute(LoopName),
    /// Puts some statements of one body in this order. They are counted from zero.
    Sequence(Vec<usize>),
    Skew {
        skewed: LoopName,
        by: LoopName,
        factor: i32,
    },
    Unroll(LoopName, u32),
    Jam(LoopName, u32),
    /// With no number of lanes, the widest type that the arithmetic needs fills a register.
    Vectorize(LoopName, Option<u32>),
    /// Lets each loop that searches skip a vector of iterations at a time.
    VectorizeSearches,
    Split(LoopName),
    /// Peels a vector loop until its stores are aligned.
    Align(LoopName),
    Parallel(LoopName, u32),
    /// The most bytes that the region may take from the heap.
    Scratch(u64),
    /// Runs the original for calls with fewer iterations than this.
    Least(u64),
    /// Runs the original for calls in which the named size is below this value.
    LeastSize(String, i64),
    /// Runs the original if the source's condition would run its loops less often than this percentage.
    Dense(u32),
    /// Keeps the region's results bit-exact, whatever the floating-point mode.
    Exact,
    /// Under `fp fast`, computes some functions of libm in vectors, within a stated error.
    Approximate,
    /// Gives each vector loop a second version, for when the integers that it multiplies by have at most this magnitude.
    Factors(u32),
    /// Lets the compiler vectorize the loops that are left scalar.
    Autovectorize,
    /// Settings for the function that the region becomes.
    Optimize(Flags),
    /// Prefetches what a loop will touch this many iterations later.
    Prefetch(LoopName, u32),
    Pack {
        array: String,
        before: LoopName,
        along: Option<LoopName>,
    },
    Pad(String, u32),
    /// Restricts the steps up to the next `When` to calls of these sizes.
    When(SizeRange),
    /// Makes its section's steps apply to a model of only the calls that it describes.
    Assume(Assumption),
    /// Requires that the region still has this stamp.
    Source(Stamp),
}

impl LoopName {
    pub fn of(counter: &str) -> Self {
        Self { counter: counter.into(), level: 0, around: None }
    }
}

impl Recipe {
    pub fn new(settings: Settings, sections: Vec<(RegionName, Vec<Step>)>) -> Self {
        let sections = sections.into_iter().map(|(name, steps)| (Some(name), steps)).collect();
        Self { isa: Some(settings.isa), fp: Some(settings.fp), sections, ..Self::default() }
    }

    /// Whether it leaves its file as it is.
    pub fn is_empty(&self) -> bool {
        self.sections.is_empty() && self.functions.is_empty() && self.exports.is_empty()
    }

    pub fn is_stamped(&self) -> bool {
        self.sections.iter().flat_map(|(_, steps)| steps).any(Step::is_stamp)
    }
}

impl Step {
    pub(crate) fn is_stamp(&self) -> bool {
        matches!(self, Self::Source(_))
    }
}

/// Whether a path can stand in a recipe: as one word that is safe in a C comment and in an `#include`.
pub fn is_path_word(path: &str) -> bool {
    path.chars().all(|letter| letter.is_alphanumeric() || "_.+-/".contains(letter))
        && !path.starts_with('/')
        && !path.contains("//")
}

/// An array's name as recipes spell it: one word that is safe in a C comment.
pub fn array_word(name: &str) -> String {
    name.replace("->", ".").chars().filter(|&c| c.is_alphanumeric() || "_.$".contains(c)).collect()
}

impl fmt::Display for Recipe {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(VERSION)?;
        self.isa.iter().try_for_each(|isa| write!(formatter, "; target {isa}"))?;
        self.fp.iter().try_for_each(|fp| write!(formatter, "; fp {fp}"))?;
        self.other_files.iter().try_for_each(|path| write!(formatter, "; with {path}"))?;
        self.exports.iter().try_for_each(|name| write!(formatter, "; export {name}"))?;
        self.functions.iter().try_for_each(|(name, flags)| write!(formatter, "; compile {name} {flags}"))?;
        for (name, steps) in &self.sections {
            name.iter().try_for_each(|name| write!(formatter, "; in {name}"))?;
            steps.iter().try_for_each(|step| write!(formatter, "; {step}"))?;
        }
        Ok(())
    }
}

impl fmt::Display for RegionName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.ordinal {
            1 => formatter.write_str(&self.function),
            ordinal => write!(formatter, "{}#{ordinal}", self.function),
        }
    }
}

impl fmt::Display for LoopName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.counter)?;
        if self.level > 0 {
            write!(formatter, ".{}", self.level)?;
        }
        self.around.iter().try_for_each(|statement| write!(formatter, "@S{}", statement + 1))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::At(statement) => write!(formatter, "at S{}", statement + 1),
            Self::Interchange(first, second) => write!(formatter, "interchange {first} {second}"),
            Self::Order(names) => {
                formatter.write_str("order")?;
                names.iter().try_for_each(|name| write!(formatter, " {name}"))
            }
            Self::Tile(sizes) => {
                formatter.write_str("tile")?;
                sizes.iter().try_for_each(|(name, size)| write!(formatter, " {name}={size}"))
            }
            Self::Fuse(coordinates) => {
                formatter.write_str("fuse")?;
                coordinates.iter().try_for_each(|coordinate| write!(formatter, " {coordinate}"))
            }
            Self::Fold(array) => write!(formatter, "fold {array}"),
            Self::Deinterleave(array) => write!(formatter, "deinterleave {array}"),
            Self::Block { name, size, inside, period, coordinates } => {
                write!(formatter, "block {name}={size}")?;
                inside.iter().try_for_each(|outer| write!(formatter, " inside {outer}"))?;
                period.iter().try_for_each(|period| write!(formatter, " modulo {period}"))?;
                coordinates.iter().try_for_each(|coordinate| write!(formatter, " {coordinate}"))
            }
            Self::Parallel(name, threads) => write!(formatter, "parallel {name} {threads}"),
            Self::Scratch(bytes) => write!(formatter, "scratch {bytes}"),
            Self::Least(iterations) => write!(formatter, "least {iterations}"),
            Self::LeastSize(size, value) => write!(formatter, "least {size}={value}"),
            Self::Dense(percent) => write!(formatter, "dense {percent}"),
            Self::Approximate => formatter.write_str("approximate"),
            Self::Factors(limit) => write!(formatter, "factors {limit}"),
            Self::Exact => formatter.write_str("exact"),
            Self::Autovectorize => formatter.write_str("autovectorize"),
            Self::Optimize(flags) => write!(formatter, "optimize {flags}"),
            Self::Prefetch(name, distance) => write!(formatter, "prefetch {name} {distance}"),
            Self::Align(name) => write!(formatter, "align {name}"),
            Self::Split(name) => write!(formatter, "split {name}"),
            Self::Sequence(statements) => {
                formatter.write_str("sequence")?;
                statements.iter().try_for_each(|statement| write!(formatter, " S{}", statement + 1))
            }
            Self::Distribute(name) => write!(formatter, "distribute {name}"),
            Self::Skew { skewed, by, factor } => write!(formatter, "skew {skewed} {by} {factor}"),
            Self::Unroll(name, factor) => write!(formatter, "unroll {name} {factor}"),
            Self::Jam(name, factor) => write!(formatter, "jam {name} {factor}"),
            Self::Vectorize(name, None) => write!(formatter, "vectorize {name}"),
            Self::Vectorize(name, Some(lanes)) => write!(formatter, "vectorize {name} {lanes}"),
            Self::VectorizeSearches => formatter.write_str("search"),
            Self::Pack { array, before, along } => {
                write!(formatter, "pack {array} before {before}")?;
                along.iter().try_for_each(|name| write!(formatter, " along {name}"))
            }
            Self::Pad(array, elements) => write!(formatter, "pad {array} {elements}"),
            Self::When(range) => write!(formatter, "when {range}"),
            Self::Assume(assumption) => write!(formatter, "assume {assumption}"),
            Self::Source(stamp) => write!(formatter, "source {stamp}"),
        }
    }
}
