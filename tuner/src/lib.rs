//! Searches for the fastest recipe, and carries out each of nestune's commands. It prints nothing.
//!
//! ```
//! use nestune_tuner::{Input, explain};
//!
//! let explanation = explain(&Input::new("../kernels/matmul.c".into()))?;
//! assert_eq!(explanation.regions[0].name, "matmul");
//! # Ok::<(), nestune_tuner::Error>(())
//! ```

mod analysis;
mod apply;
mod batch;
mod compare;
mod deep_stack;
mod error;
mod explain;
mod fingerprint;
mod input;
mod interrupt;
pub mod lattice;
pub mod models;
mod output;
mod report;
mod search;
mod session;
mod space;
pub mod strategy;
mod variants;

pub use analysis::Arithmetic;
pub use apply::{Applied, apply};
pub use batch::{BatchFile, batch_files};
pub use compare::{Comparison, compare};
pub use error::Error;
pub use explain::{CacheGeometry, Explanation, ModelProposal, RegionExplanation, StructureExplanation, explain};
pub use input::{Input, Resources, Target, Tuning};
pub use interrupt::Interrupt;
pub use output::default_output;
pub use report::{Defect, Event, Place, Refusal, Speedup, Stop, Tuned, TunedRegion, to_json};
pub use session::tune;
pub use variants::{Variant, Variants, variants};
