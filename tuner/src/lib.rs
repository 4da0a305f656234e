#![doc = include_str!("../README.md")]

mod analysis;
mod apply;
pub mod batch;
mod bind;
mod compare;
mod compile_commands;
mod deep_stack;
mod defines;
mod error;
mod explain;
mod explore;
mod fingerprint;
mod input;
mod interrupt;
mod landscape;
mod output;
mod page;
mod project;
mod report;
mod results;
mod search;
mod session;
mod space;
mod subject;
mod trials;
mod tuning;
mod variants;
mod versioned;

pub use apply::{Applied, apply};
pub use bind::{Bound, bind};
pub use compare::{Comparison, Rival, compare};
pub use error::Error;
pub use explain::{
    CacheGeometry, Explanation, GeneratedExplanation, ModelProposal, RegionExplanation, StructureExplanation, explain,
};
pub use explore::estimator::Weights;
pub use explore::train::{Round, Trained, Training, train};
pub use explore::{
    Evaluation, Explored, ExploredFile, ExploredFunction, Exploring, Node, Provenance, Survey, Tree, explore,
};
pub use input::{CodeSize, Input, Resources, Sizes, SpaceName, Target};
pub use interrupt::Interrupt;
pub use landscape::prices::{Priced, prices};
pub use landscape::replay::{Gap, Replayed, Replaying, replay};
pub use landscape::sweep::{Sweeping, Swept, sweep};
pub use landscape::{About, Landscape, TimedCall};
pub use output::{Outputs, write_man_pages};
pub use project::{Configuration, Running, Units};
pub use report::{
    Arithmetic, ChangedFile, Defect, Event, FrontPoint, FunctionTime, Outcome, Place, Refusal, Remark, Speedup, Stop,
    Tuned, TunedProject, TunedRegion, to_json,
};
pub use search::lattice;
pub use search::strategy::{Method, StrategyName};
pub use session::{tune, tune_project};
pub use space::models;
pub use tuning::{Measure, Tuning};
pub use variants::{Variant, Variants, variants};
