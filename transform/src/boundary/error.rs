//! Why the code around a region, or a function's own settings, cannot be written.

use crate::codegen;
use crate::front::{JoinError, Location, PlacementError};
use crate::print::list;
use crate::recipe::Flags;
use crate::schedule::ScheduleError;

/// Why no guard could make a region safe.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GuardError {
    #[error("the target does not have 64-bit pointers and `long`")]
    NotLp64,
    #[error("rows of `{0}` could share memory, and its subscripts have no known range to test")]
    UntestableRows(String),
    #[error("`{array}` could overlap `{other}`, and its subscripts have no known range to test")]
    UntestableOverlap { array: String, other: String },
    #[error("the `register` variable `{0}` may have no value yet")]
    UnsetRegister(String),
}

/// Why a region's steps cannot be made into versions.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VersionError {
    #[error("there is no size `{name}`; the sizes are {}", list(.known))]
    UnknownSize { name: String, known: Vec<String> },
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
}

/// Why the C for a recipe or a trial cannot be written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BoundaryError {
    #[error("{location}: {cause}")]
    Codegen { location: Location, cause: Box<codegen::Error> },
    #[error("{0}: `dense` needs a condition around loops that can be tested before they run")]
    NothingToSample(Location),
    #[error("the file defines no function `{0}`")]
    UnknownFunction(String),
    #[error("the file cannot share code with others: {0}")]
    NoIdentity(#[from] JoinError),
    /// The function that holds a region can have no support code.
    #[error(transparent)]
    RegionPlacement(#[from] PlacementError),
    /// A function that the recipe gives settings can have no support code.
    #[error("{location}: {cause}, so it can take no settings")]
    FunctionPlacement { location: Location, cause: Box<PlacementError> },
    #[error("{location}: `{function}` starts in the middle of a macro, so it can take no settings")]
    StartsInMacro { location: Location, function: String },
    #[error(
        "{location}: `{function}` cannot take `{flags}`: `main`, an inline definition and a function with a computed \
         `goto` have no second copy, and its own attributes and `inline` come first"
    )]
    UnfitFlags { location: Location, function: String, flags: Flags },
}
