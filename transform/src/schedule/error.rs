//! Why steps give no schedule, in the user's names. Statements are counted from zero, and shown from `S1`.

use std::fmt;

use super::steps::{DEEPEST_NEST, MOST_COPIES};
use crate::model::DependenceKind;
use crate::print::list;
use crate::recipe::Step;

/// Why a list of steps is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error("`{step}` does not apply: {cause}")]
    NotApplicable { step: Box<Step>, cause: StepError },
    /// The order is illegal after `step` and after every later step.
    #[error("`{step}` is illegal: {cause}")]
    Illegal { step: Box<Step>, cause: LegalityError },
    /// The check fails on the source's own order, so there is no step to blame.
    #[error(transparent)]
    SourceOrder(LegalityError),
}

/// Why a step does not fit the tree of loops.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StepError {
    #[error("its statements must be different ones in the body of one loop")]
    NotOneBody,
    #[error("the last statement is S{count}")]
    PastLastStatement { count: usize },
    #[error("there is no statement S{}", .0 + 1)]
    UnknownStatement(usize),
    #[error("there is no loop `{name}` here; the loops are {}", list(.known))]
    UnknownLoop { name: String, known: Vec<String> },
    #[error("there is no array `{name}`; the arrays are {}", list(.known))]
    UnknownArray { name: String, known: Vec<String> },
    /// `statements` has one statement from each loop that the name could mean.
    #[error("several loops have that name; first choose with one of {}", at_clauses(.statements))]
    AmbiguousLoop { statements: Vec<usize> },
    #[error("these loops are not one inside another")]
    NotNested,
    #[error("it names a loop twice")]
    RepeatedLoop,
    /// A `when` clause is among the steps of one version.
    #[error("it chooses between whole lists of steps")]
    VersionClause,
    #[error("it sets a parameter that is already set")]
    FlagAlreadySet,
    #[error("`{by}` must be outside `{skewed}`")]
    SkewByInnerLoop { skewed: String, by: String },
    #[error("`modulo` needs one loop, such as a time loop, around all its statements")]
    NoTimeLoop,
    #[error("the loop is unrolled already")]
    AlreadyUnrolled,
    #[error("`{before}` has no such read of `{array}`")]
    NothingToPack { before: String, array: String },
    #[error("`{0}` has no rows to pad")]
    NothingToPad(String),
    #[error(
        "`{0}` is no intermediate array: it must be private to the region, which must write each element before reading it, and have the same sizes in each run that shares its memory"
    )]
    NotIntermediate(String),
    #[error("the elements of `{0}` are next to each other already, or are reached through a table")]
    NotInterleaved(String),
    #[error("these are not loops and statements of one body")]
    NotNeighbours,
    #[error("each coordinate must be one loop and a shift, or else one iteration; at least one must be a loop")]
    NotShift,
    #[error("loops must be fused before they are changed in another way")]
    FusedAfterChange,
    #[error("S{} has no such affine subscript of `{array}`", .statement + 1)]
    NoSuchSubscript { statement: usize, array: String },
    #[error("there is a loop `{0}` already")]
    LoopNameTaken(String),
    #[error("it names no statement")]
    EmptyBlock,
    #[error("S{} is in the same nest, and needs a coordinate too", .0 + 1)]
    MissingCoordinate(usize),
    #[error("the nest would be over {DEEPEST_NEST} loops deep")]
    TooDeep,
    #[error("S{} would be written over {most} times", .statement + 1, most = MOST_COPIES)]
    TooManyCopies { statement: usize },
    #[error("the loop bounds could overflow")]
    BoundsOverflow,
    #[error("one vectorized loop would be inside another")]
    NestedVectorLoops,
    #[error("one parallel loop would be inside another")]
    NestedParallelLoops,
    #[error("a parallel loop, and those around it, cannot be unrolled, jammed or vectorized; tile it first")]
    UnrolledParallelLoop,
    #[error("packing would happen inside a jammed or vectorized loop")]
    PackInLockstep,
}

fn at_clauses(statements: &[usize]) -> String {
    list(statements.iter().map(|statement| format!("`at S{}`", statement + 1)))
}

/// Why the legality check does not accept an order.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LegalityError {
    #[error("{0}; that order would be lost")]
    Reverses(Box<Witness>),
    #[error("{0}; the first would not run in the block of the second")]
    NotRecomputed(Box<Witness>),
    #[error("S{} would run in several blocks, so `{array}` must be folded, and used only in those", .statement + 1)]
    SharedStore { statement: usize, array: String },
    #[error("it is too complex to prove legal")]
    TooComplex,
}

/// A pair of dependent iterations that would run in the wrong order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Witness {
    pub(super) kind: DependenceKind,
    pub(super) source: AccessInstance,
    pub(super) sink: AccessInstance,
}

/// One iteration of a statement and the element that it touches, in the user's words.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct AccessInstance {
    pub iteration: String,
    pub element: String,
}

impl fmt::Display for Witness {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { kind, source, sink } = self;
        let (first, second) = match kind {
            DependenceKind::Flow => ("writes", "reads"),
            DependenceKind::Anti => ("reads", "overwrites"),
            DependenceKind::Output => ("writes", "overwrites"),
        };
        write!(formatter, "{} {first} {}, ", source.iteration, source.element)?;
        write!(formatter, "which {} then {second} as {}", sink.iteration, sink.element)
    }
}
