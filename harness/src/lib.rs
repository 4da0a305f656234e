#![doc = include_str!("../README.md")]

mod agreement;
mod assembly;
mod built;
mod capture;
mod channel;
mod compiler;
mod error;
mod executable;
mod machine;
mod process;
mod protocol;
mod race;
mod runner;
mod simulator;
mod stacks;
mod statistics;
mod stopped;
mod transcript;
mod variant;
mod workload;

pub use agreement::Agreement;
pub use assembly::InnerLoop;
pub use capture::Capture;
pub use compiler::{Compiler, Counts, Extra, Object, Purpose, Toolchain};
pub use error::{Error, Failure};
pub use executable::{Executable, Launch, Run};
pub use machine::{Cache, Caches, Processor, VectorUnit, processor_name};
pub use process::Cancel;
pub use race::{Samples, Terms};
pub use runner::file_named_by;
pub use simulator::{Extent, Simulator};
pub use stacks::{Frame, RawStacks, Stack};
pub use statistics::Speedup;
pub use transcript::Transcript;
pub use variant::Variant;
pub use workload::{Call, Profile, RegionProfile, Workload};
