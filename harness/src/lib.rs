//! Compiles, runs, verifies and times C code. It knows nothing of loops or schedules.
//!
//! A [`Compiler`] builds an instrumented program into a [`Workload`]. Stopped at one call of a region, that becomes a
//! [`Capture`], on whose data [`Variant`]s are checked and raced. `docs/measurement.md` gives the method and the
//! protocol.
//!
//! ```
//! use nestune_harness::{Cancel, Compiler, Error, Toolchain};
//!
//! let toolchain = Toolchain { cflags: "-O2".into(), defines: vec!["N=8".into()], ..Toolchain::default() };
//! let compiler = Compiler::new(&toolchain, "kernel.c".as_ref(), Cancel::default())?;
//! compiler.check(b"double a[N];")?;
//! assert!(matches!(compiler.check(b"double a[M];"), Err(Error::InvalidC(_))));
//! # Ok::<(), Error>(())
//! ```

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
