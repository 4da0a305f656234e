//! C text in, C text out: finds a file's loop nests, models them, and rewrites them as a recipe says.
//!
//! The crate starts no process and reads no clock, so it is handed a preprocessor.
//!
//! ```
//! use nestune_transform::{Fp, Isa, Program, Selection, Settings};
//!
//! let preprocess = |text: &[u8]| {
//!     let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
//!     std::fs::write(&file, text).unwrap();
//!     Ok(std::process::Command::new("cc").args(["-E", "-dD"]).arg(file.path()).output().unwrap().stdout)
//! };
//! let source = "void shift(int n, float *a) {
//!     for (int i = 1; i < n; i++)
//!         for (int j = 0; j < n - 1; j++)
//!             a[i * n + j] = a[(i - 1) * n + j + 1];
//! }";
//! let program = Program::analyse("shift.c".as_ref(), source.into(), &preprocess, &Selection::Automatic)?;
//! assert_eq!(program.regions()[0].dependences(), ["flow on a: S1 to S1, carried by i, distance (1, -1)"]);
//!
//! let settings = Settings { isa: Isa::Portable, fp: Fp::Exact };
//! assert!(program.rewrite(&"vectorize j".parse()?, settings).is_ok());
//! assert!(program.rewrite(&"interchange i j".parse()?, settings).is_err());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod ast;
mod boundary;
pub mod contract;
pub mod emit;
pub mod front;
pub mod geometry;
pub mod lower;
pub mod model;
mod normalise;
mod program;
pub mod recipe;
pub mod schedule;
pub mod target;
pub mod types;

pub use front::{Definition, DriverError, Location, Preprocessor};
pub use normalise::{Declined, Selection};
pub use program::{Error, Program, Region};
pub use recipe::{Dialect, Flags, Recipe, RegionName, Step};
pub use target::{Fp, Isa, Settings};
