//! A whole program as its authors build it: its units, its profile, its hot functions, and builds with changes to them.
//! `tune` and `explore` propose the changes, and both judge and confirm them here.

mod baseline;
mod build;
mod configuration;
pub(crate) mod confirm;
mod hot;
mod link;
mod other_files;
pub(crate) mod owners;
mod program;
mod recording;
mod running;
mod source_index;
mod timer;

pub(crate) use baseline::{Baseline, Objects, SourceFile};
pub(crate) use build::Build;
pub use build::Units;
pub use configuration::Configuration;
pub(crate) use configuration::RECIPES;
pub(crate) use hot::{HotFunction, HotRegion, Section};
pub(crate) use program::{Choice, Project};
pub use running::Running;
pub(crate) use source_index::directives;
pub(crate) use timer::{Costs, Timer, USUAL_RUNS};

/// Which command a project is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Task {
    /// Only the C files change, and the program must print the same in every run.
    Explore,
    /// Headers change too, and the program may end with any status and print times.
    Tune,
}
