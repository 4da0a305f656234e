//! The groups of options that commands share.

mod exploration;
mod search;
mod source;

pub use exploration::{ExploreOptions, TrainOptions};
pub use search::{Search, Strategy, SweepOptions, TuneOptions};
pub use source::Source;
