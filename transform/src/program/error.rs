//! Why a file cannot be analysed, a region is declined, or a recipe cannot be applied.

use super::DEPENDENCE_QUERY_BUDGET;
use crate::boundary::{BoundaryError, GuardError, VersionError};
use crate::codegen;
use crate::front::{BuildCheckError, DriverError, FrontError, Location};
use crate::print::list;
use crate::recipe::RegionName;
use crate::schedule::ScheduleError;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Front(#[from] FrontError),
    #[error("the file defines no function `{name}`{}", choices("it has", .known))]
    UnknownFunction { name: String, known: Vec<String> },
    #[error(transparent)]
    Driver(#[from] DriverError),
    #[error(transparent)]
    Recipe(#[from] RewriteError),
    #[error("{place}: the source has changed since the recipe was made: {cause}\n  help: {help}")]
    Stale { place: String, cause: String, help: &'static str },
}

/// Why a recipe does not fit a file, or would change its meaning.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RewriteError {
    #[error("the recipe must start with `in REGION`{}", region_choices(.known))]
    RegionNotNamed { known: Vec<String> },
    #[error("there is no region `{name}`{}{causes}", region_choices(.known))]
    UnknownRegion { name: RegionName, known: Vec<String>, causes: String },
    #[error("`{0}` and `{1}` share code, so a recipe can have only one of them")]
    OverlappingRegions(RegionName, RegionName),
    #[error("{0}")]
    Assumption(String),
    #[error("a loop that OpenMP shares can have only one set of `assume` clauses")]
    SeveralModelsOfSharedLoop,
    #[error("a function cannot be exported: {0}")]
    NotExportable(String),
    #[error("there is no region {0}")]
    UnknownRegionNumber(usize),
    #[error(transparent)]
    Schedule(#[from] ScheduleError),
    #[error(transparent)]
    Version(#[from] VersionError),
    #[error(transparent)]
    Codegen(#[from] codegen::Error),
    #[error(transparent)]
    Boundary(#[from] BoundaryError),
    #[error("{location}: {cause}")]
    InRegion { location: Location, cause: Box<RewriteError> },
    /// A recipe that tuning made is refused although the source is the same, so the build may have changed.
    #[error("{0}\n  help: if macros, types or flags have changed since the recipe was made, run `nestune tune` again")]
    BuildMayDiffer(Box<RewriteError>),
}

impl RewriteError {
    pub(super) fn in_region(location: &Location, cause: impl Into<Self>) -> Self {
        Self::InRegion { location: location.clone(), cause: Box::new(cause.into()) }
    }
}

/// Why loops that have a model are declined all the same.
#[derive(Debug, thiserror::Error)]
pub(super) enum RegionError {
    #[error("{0} comes from outside this file, which other files may include without it")]
    IncludersPragma(String),
    #[error(transparent)]
    BuildChecks(#[from] BuildCheckError),
    #[error(transparent)]
    Guard(#[from] GuardError),
    #[error("its dependences take more than the limit of {DEPENDENCE_QUERY_BUDGET} integer tests")]
    DependencesTooComplex,
}

pub(super) fn region_choices(known: &[String]) -> String {
    choices("the regions are", known)
}

fn choices(lead: &str, known: &[String]) -> String {
    const MOST: usize = 12;
    let more = if known.len() > MOST { ", ..." } else { "" };
    let names = list(known.iter().take(MOST).map(|name| format!("`{name}`")));
    if known.is_empty() { String::new() } else { format!(" ({lead} {names}{more})") }
}
